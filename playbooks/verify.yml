# What `provision verify` does. Each test cleans up after itself.

- name: db2
  hosts: db2
  tasks: [verify-db2]

- name: cluster
  hosts: kubernetes
  once: true
  tasks:
    [
      verify-pod-network,
      verify-service,
      verify-dns,
      verify-flannel,
      verify-metallb,
      verify-dashboard,
      verify-headlamp,
      verify-dse,
      verify-manifests,
    ]
