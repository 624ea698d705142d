# What `provision verify` does. Each test cleans up after itself.

- name: db2
  hosts: db2
  tasks: [verify-db2]

- name: api-servers
  hosts: control-plane
  tasks: [verify-audit, verify-pod-security, verify-oidc]

- name: hardening
  hosts: kubernetes
  tasks: [verify-hardening]

- name: cluster
  hosts: kubernetes
  once: true
  tasks:
    [
      verify-pod-network,
      verify-service,
      verify-dns,
      verify-encryption,
      verify-flannel,
      verify-network-policy,
      verify-metallb,
      verify-storage,
      verify-metrics,
      verify-ingress,
      verify-dashboard,
      verify-headlamp,
      verify-dse,
      verify-helm,
      verify-manifests,
    ]
