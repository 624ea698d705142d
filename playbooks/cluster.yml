# What `provision up` does. Each host works down this page at its own pace, and waits for
# other hosts only where a play says `after`.

- name: preflight
  hosts: all
  tags: [always]
  tasks: [preflight]

- name: os
  hosts: kubernetes,db2
  tasks: [hosts-file, repositories, os-update]

- name: node
  hosts: kubernetes
  tasks: [hostname, selinux, bridge-netfilter, swap, firewall]

- name: runtime
  hosts: kubernetes,db2
  tasks: [runtime-packages, containerd, docker]

- name: kubernetes
  hosts: kubernetes
  tasks: [kubernetes-packages, kubelet]

- name: first-control-plane
  hosts: control-plane
  tasks: [kubeadm-init]

- name: control-planes
  hosts: control-plane
  after: [first-control-plane]
  serial: 1
  tasks: [control-plane-join]

- name: workers
  hosts: worker,!control-plane
  after: [first-control-plane]
  tasks: [kubeadm-join]

- name: membership
  hosts: kubernetes
  tasks: [node-settings, user-kubeconfig]

- name: network
  hosts: control-plane
  once: true
  tasks: [flannel]

- name: db2
  hosts: db2
  tasks: [db2]

- name: ready
  hosts: kubernetes
  after: [network]
  tasks: [node-ready]

- name: addons
  hosts: control-plane
  after: [ready]
  once: true
  tasks: [cluster-dns, dashboard]
