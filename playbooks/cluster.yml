# What `provision up` does. Each host works down this page at its own pace, and waits for
# other hosts only where a play says `after`.

- name: preflight
  hosts: kubernetes,db2
  tags: [always]
  tasks: [preflight]

- name: certificates
  hosts: kubernetes
  tasks: [certificate-expiry]

- name: adoption
  hosts: kubernetes
  once: true
  tags: [always]
  tasks: [adoption]

- name: expired
  hosts: kubernetes
  tags: [certificates]
  tasks: [expired-certificates]

- name: cordons
  hosts: worker,!control-plane
  after: [adoption]
  tags: [upgrade, settings]
  tasks: [leftover-cordon]

- name: sources
  hosts: kubernetes,db2
  after: [adoption, cordons]
  tasks: [hosts-file, proxy, trusted-ca, old-repositories, repositories, registry-mirrors]

- name: registry-logins
  hosts: db2
  tags: [db2]
  tasks: [registry-logins]

- name: host-settings
  hosts: kubernetes
  tasks: [hostname, selinux, swap]

- name: os
  hosts: kubernetes,db2
  tasks: [conflicting-packages, os-update, reboot, extra-modules]

- name: host-network
  hosts: kubernetes
  tasks: [bridge-netfilter, firewall, network-manager]

- name: paths
  hosts: kubernetes
  after: [host-network]
  tasks: [node-paths]

- name: runtime
  hosts: kubernetes,db2
  tasks: [forwarding, packages, leftovers, containerd, docker]

- name: images
  hosts: kubernetes
  tasks: [bundle-images]

# Before anything that needs the API, which does not start without its keys.
- name: keys
  hosts: control-plane
  tags: [settings]
  tasks: [encryption-keys]

- name: files
  hosts: control-plane
  tags: [settings, upgrade]
  tasks: [control-plane-files]

# Before anything that needs the kubelet or the API, which a wrong setting may have taken down.
- name: recover-settings
  hosts: kubernetes
  tags: [settings]
  tasks: [recover-settings]

- name: kubernetes
  hosts: kubernetes
  tasks: [prefetch-images, time-sync, kubelet]

- name: approver
  hosts: control-plane
  tags: [settings, addons, metrics]
  tasks: [kubelet-approver]

- name: keepalived
  hosts: control-plane
  tasks: [split-guard, virtual-ip]

- name: endpoint
  hosts: kubernetes
  after: [keepalived]
  tasks: [api-endpoint]

# Before anything writes to the API.
- name: etcd
  hosts: control-plane
  once: true
  tasks: [etcd-space]

- name: first-control-plane
  hosts: control-plane
  tasks: [kubeadm-init]

# Before the settings, as an API server that checks the kubelets' certificates reaches no kubelet without one.
- name: serving
  hosts: kubernetes
  tags: [settings, addons, metrics]
  tasks: [kubelet-serving]

# Before the joins, so that a new node starts with the new settings.
- name: settings
  hosts: control-plane
  after: [first-control-plane, serving]
  once: true
  tasks: [decrypt-secrets, cluster-settings]

- name: control-planes
  hosts: control-plane
  after: [settings]
  serial: 1
  tasks: [control-plane-join]

- name: workers
  hosts: worker,!control-plane
  after: [settings]
  tasks: [kubeadm-join]

- name: control-plane-settings
  hosts: control-plane
  after: [control-planes]
  serial: 1
  tags: [settings]
  tasks: [control-plane-settings]

- name: kubelet-settings
  hosts: kubernetes
  after: [control-plane-settings]
  tags: [settings]
  tasks: [kubelet-settings]

- name: signed-kubelets
  hosts: kubernetes
  tags: [settings, addons, metrics]
  tasks: [kubelet-certificate]

- name: old-files
  hosts: control-plane
  tags: [settings]
  tasks: [old-control-plane-files]

- name: etcd-owner
  hosts: control-plane
  tags: [settings]
  tasks: [etcd-owner]

- name: membership
  hosts: kubernetes
  tasks: [node-settings, file-modes]

# A node that joined while some peers did not admit it takes no pods until they do.
- name: admission
  hosts: kubernetes
  after: [host-network, workers, control-planes]
  once: true
  tags: [firewall]
  tasks: [node-admission]

- name: access
  hosts: control-plane
  tasks: [user-kubeconfig]

- name: addon-hosts
  hosts: kubernetes
  tasks:
    - flannel-checksum
    - { task: metallb-firewall, tags: [addons, metallb] }
    - { task: storage-folder, tags: [addons, storage] }
    - { task: dse-volumes, tags: [addons, dse] }

- name: network
  hosts: control-plane
  once: true
  tasks: [flannel, own-network, helm-network]

# Before the wait for Ready nodes, so that a broken cluster does not keep Db2 down.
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

# Once the nodes are Ready, as an admission webhook may have a say in each Secret.
- name: encryption
  hosts: control-plane
  after: [control-plane-settings, ready]
  once: true
  tags: [settings]
  tasks: [encrypt-secrets]

- name: upgrade-images
  hosts: kubernetes
  tags: [upgrade]
  tasks: [upgrade-images]

# Every API server before any kubelet, as a kubelet must never be the newer one.
- name: upgrade
  hosts: kubernetes
  after: [ready, encryption, upgrade-images]
  once: true
  tasks: [upgrade-check, upgrade-snapshot]

- name: upgrade-etcd-members
  hosts: control-plane
  needs: [upgrade]
  serial: 1
  tags: [upgrade]
  tasks: [upgrade-etcd]

- name: upgrade-control-planes
  hosts: control-plane
  needs: [upgrade]
  after: [upgrade-etcd-members]
  serial: 1
  tags: [upgrade]
  tasks: [upgrade-kubeadm, upgrade-control-plane]

# Before the first drain, so that a node is out only for its restart.
- name: upgrade-downloads
  hosts: kubernetes
  after: [upgrade-control-planes]
  tags: [upgrade]
  tasks: [upgrade-downloads]

- name: upgrade-their-kubelets
  hosts: control-plane
  after: [upgrade-control-planes, upgrade-downloads]
  serial: 1
  tags: [upgrade]
  tasks: [upgrade-kubelet]

- name: upgrade-workers
  hosts: worker,!control-plane
  after: [upgrade-their-kubelets]
  rolling: true
  tags: [upgrade]
  tasks: [upgrade-worker]

# After the upgrade, which renews them too.
- name: renewal
  hosts: kubernetes
  after: [encryption, upgrade-workers]
  tags: [certificates]
  tasks: [due-certificates]

- name: renewal-timer
  hosts: control-plane
  tags: [certificates]
  tasks: [certificate-timer]

- name: snapshots
  hosts: control-plane
  after: [encryption]
  tasks: [scheduled-snapshots]

- name: addons
  hosts: control-plane
  after: [ready, upgrade-workers, renewal]
  once: true
  tasks: [cluster-dns, network-policy, metallb, storage, metrics, ingress, dashboard, headlamp, dse, helm, manifests]

- name: tidy
  hosts: kubernetes,db2
  after: [addons]
  tasks: [bundle-leftovers]

# It runs only while a node has changes that were not tested, whatever tags made them.
- name: proof
  hosts: kubernetes
  needs: [network, addons]
  once: true
  tags: [always]
  tasks: [network-proof]
