# What `provision restore` does. A wiped control plane first goes through cluster.yml, as far as its `endpoint` play.

- name: restore-check
  hosts: control-plane
  once: true
  tasks: [restore-check, adoption]

- name: restore-images
  hosts: kubernetes
  needs: [restore-check]
  tasks: [restore-images]

# While the cluster still runs. If this fails anywhere, nothing is stopped.
- name: restore-prepare
  hosts: control-plane
  needs: [restore-check]
  tasks: [restore-prepare]

- name: restore-stop
  hosts: control-plane
  needs: [restore-prepare]
  tasks: [restore-stop]

- name: restore-data
  hosts: control-plane
  needs: [restore-stop]
  tasks: [restore-data]

- name: restore-api
  hosts: control-plane
  needs: [restore-data]
  once: true
  tasks: [restore-api]

- name: restore-nodes
  hosts: kubernetes
  needs: [restore-data, restore-api]
  tasks: [restore-kubelet, node-answers]

- name: restore-access
  hosts: control-plane
  tasks: [user-kubeconfig, file-modes]
