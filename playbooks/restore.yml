# What `provision restore` does. A wiped control plane first goes through cluster.yml, as far as its `endpoint` play.

- name: restore-check
  hosts: control-plane
  once: true
  tasks: [restore-check, adoption]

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

- name: restore-nodes
  hosts: kubernetes
  needs: [restore-data]
  tasks: [restore-kubelet, node-answers]

- name: restore-access
  hosts: control-plane
  tasks: [user-kubeconfig]
