# Who did what, and when. No request's body is logged but those that change access rules, so no Secret reaches the log.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    resources:
      - { group: '', resources: [secrets, configmaps, serviceaccounts/token] }
  - level: Request
    verbs: [create, update, patch, delete, deletecollection]
    resources:
      - { group: rbac.authorization.k8s.io }
  # The cluster's own heartbeat would push everything else out of the log.
  - level: None
    nonResourceURLs: ['/healthz*', '/livez*', '/readyz*', /version]
  - level: None
    users: [system:apiserver, system:kube-controller-manager, system:kube-scheduler]
    resources:
      - { group: coordination.k8s.io, resources: [leases] }
  - level: None
    userGroups: [system:nodes]
    resources:
      - { group: coordination.k8s.io, resources: [leases] }
  - level: None
    userGroups: [system:nodes]
    verbs: [get, list, watch]
  - level: None
    users: [system:apiserver, system:kube-controller-manager, system:kube-scheduler]
    verbs: [get, list, watch]
  - level: Metadata
