# What `provision reset` does. Packages, host settings and Db2 stay.

- name: adoption
  hosts: kubernetes
  once: true
  tasks: [adoption]

- name: ownership
  hosts: kubernetes
  needs: [adoption]
  tasks: [ownership]

# `--no-snapshot` leaves this out.
- name: snapshot
  hosts: kubernetes
  after: [ownership]
  once: true
  tasks: [last-snapshot]

# `clean-up` stands for each feature's clean-up task. They run while the control planes still know the cluster's
# address ranges and its CA.
- name: access
  hosts: kubernetes
  needs: [snapshot]
  tasks: [clean-up]

- name: workers
  hosts: worker,!control-plane
  tasks: [kubeadm-reset, reset-network]

# Last, so that after an interruption they still tell whose the other nodes are.
- name: control-planes
  hosts: control-plane
  after: [access, workers]
  tasks: [kubeadm-reset, reset-network]
