# Flannel under the names and selector of its documented manifest, cut down to what it needs to run.
apiVersion: v1
kind: Namespace
metadata: { name: kube-flannel }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: flannel, namespace: kube-flannel }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: flannel }
rules:
  - { apiGroups: [''], resources: [pods], verbs: [get] }
  - { apiGroups: [''], resources: [nodes], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: [nodes/status], verbs: [patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: flannel }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flannel }
subjects: [{ kind: ServiceAccount, name: flannel, namespace: kube-flannel }]
---
apiVersion: v1
kind: ConfigMap
metadata: { name: kube-flannel-cfg, namespace: kube-flannel }
data:
  net-conf.json: '{ "Network": "@POD_CIDR@", "Backend": { "Type": "vxlan" } }'
  cni-conf.json: |
    { "name": "cbr0", "cniVersion": "0.3.1", "plugins": [
      { "type": "flannel", "delegate": { "hairpinMode": true, "isDefaultGateway": true } },
      { "type": "portmap", "capabilities": { "portMappings": true } } ] }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: kube-flannel-ds, namespace: kube-flannel }
spec:
  selector: { matchLabels: { app: flannel } }
  template:
    metadata: { labels: { app: flannel, tier: node } }
    spec:
      hostNetwork: true
      serviceAccountName: flannel
      tolerations: [{ operator: Exists, effect: NoSchedule }]
      initContainers:
        - name: install-cni-plugin
          image: ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3
          command: [cp, -f, /flannel, /opt/cni/bin/flannel]
          volumeMounts: [{ name: cni-plugin, mountPath: /opt/cni/bin }]
        - name: install-cni
          image: ghcr.io/flannel-io/flannel:v0.28.9
          command: [/opt/bin/install-conf, /etc/kube-flannel/cni-conf.json, /etc/cni/net.d/10-flannel.conflist]
          volumeMounts:
            - { name: cni, mountPath: /etc/cni/net.d }
            - { name: flannel-cfg, mountPath: /etc/kube-flannel }
      containers:
        - name: kube-flannel
          image: ghcr.io/flannel-io/flannel:v0.28.9
          command: [/opt/bin/flanneld, --ip-masq, --kube-subnet-mgr, --healthz-port=8081]
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
          securityContext: { capabilities: { add: [NET_ADMIN, NET_RAW] } }
          readinessProbe: { httpGet: { path: /readyz, port: 8081 }, periodSeconds: 2 }
          volumeMounts:
            - { name: run, mountPath: /run/flannel }
            - { name: flannel-cfg, mountPath: /etc/kube-flannel }
      volumes:
        - { name: run, hostPath: { path: /run/flannel } }
        - { name: cni-plugin, hostPath: { path: /opt/cni/bin } }
        - { name: cni, hostPath: { path: /etc/cni/net.d } }
        - { name: flannel-cfg, configMap: { name: kube-flannel-cfg } }
