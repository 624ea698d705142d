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

- name: sources
  hosts: kubernetes,db2
  tasks: [hosts-file, proxy, trusted-ca, old-repositories, repositories, registry-mirrors]

- name: host-settings
  hosts: kubernetes
  tasks: [hostname, selinux, swap]

- name: os
  hosts: kubernetes,db2
  tasks: [conflicting-packages, os-update, reboot, extra-modules]

- name: host-network
  hosts: kubernetes
  tasks: [bridge-netfilter, firewall, network-manager]

- name: runtime
  hosts: kubernetes,db2
  tasks: [packages, containerd, docker]

- name: kubernetes
  hosts: kubernetes
  tasks: [time-sync, kubelet]

- name: keepalived
  hosts: control-plane
  tasks: [virtual-ip]

- name: endpoint
  hosts: kubernetes
  after: [keepalived]
  tasks: [api-endpoint]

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
  tasks: [node-settings]

- name: access
  hosts: control-plane
  tasks: [user-kubeconfig]

- name: addon-hosts
  hosts: kubernetes
  tasks: [flannel-checksum, metallb-firewall, dse-volumes]

- name: network
  hosts: control-plane
  once: true
  tasks: [flannel, own-network]

- name: db2
  hosts: db2
  tasks: [db2]

- name: ready
  hosts: kubernetes
  after: [network]
  tasks: [node-ready]

- name: old-endpoint
  hosts: control-plane
  after: [endpoint]
  tasks: [old-virtual-ip]

- name: addons
  hosts: control-plane
  after: [ready]
  once: true
  tasks: [cluster-dns, metallb, dashboard, headlamp, dse, manifests]
