# What `provision up` does. Each host works down this page at its own pace, and waits for
# other hosts only where a play says `after`.

- name: preflight
  hosts: kubernetes,db2
  tags: [always]
  tasks: [preflight]

- name: adoption
  hosts: kubernetes
  once: true
  tags: [always]
  tasks: [adoption]

- name: os
  hosts: kubernetes,db2
  tasks: [hosts-file, repositories, os-update]

- name: node
  hosts: kubernetes
  tasks: [hostname, selinux, bridge-netfilter, swap, firewall]

- name: runtime
  hosts: kubernetes,db2
  tasks: [packages, containerd, docker]

- name: kubernetes
  hosts: kubernetes
  tasks: [kubelet]

- name: first-control-plane
  hosts: control-plane
  tasks: [kubeadm-init]

- name: workers
  hosts: worker,!control-plane
  after: [first-control-plane]
  tasks: [kubeadm-join]

- name: membership
  hosts: kubernetes
  tasks: [node-settings]

- name: access
  hosts: control-plane
  tasks: [user-kubeconfig]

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
