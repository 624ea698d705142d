# Stand-in for MetalLB's metallb-native.yaml, for when no copy of it is at hand. It has the same kinds of parts under
# the same names: definitions, a webhook that must answer, a controller, and speakers that wait for its Secret.
apiVersion: v1
kind: Namespace
metadata: { name: metallb-system, labels: { pod-security.kubernetes.io/enforce: privileged } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: ipaddresspools.metallb.io }
spec:
  group: metallb.io
  names: { kind: IPAddressPool, plural: ipaddresspools }
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: { type: object, properties: { addresses: { type: array, items: { type: string } } } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: l2advertisements.metallb.io }
spec:
  group: metallb.io
  names: { kind: L2Advertisement, plural: l2advertisements }
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: { type: object, properties: { ipAddressPools: { type: array, items: { type: string } } } }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: metallb, namespace: metallb-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: metallb-stand-in }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
subjects: [{ kind: ServiceAccount, name: metallb, namespace: metallb-system }]
---
apiVersion: v1
kind: Service
metadata: { name: metallb-webhook-service, namespace: metallb-system }
spec:
  selector: { component: controller }
  ports: [{ port: 443, targetPort: 9443 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: controller, namespace: metallb-system }
spec:
  selector: { matchLabels: { component: controller } }
  template:
    metadata: { labels: { component: controller } }
    spec:
      serviceAccountName: metallb
      containers:
        - name: controller
          image: quay.io/metallb/controller:v0.16.1
          env:
            - { name: METALLB_ML_SECRET_NAME, value: memberlist }
            - { name: METALLB_DEPLOYMENT, value: controller }
          readinessProbe: { httpGet: { path: /readyz, port: 17472 }, periodSeconds: 2, timeoutSeconds: 5 }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: speaker, namespace: metallb-system }
spec:
  selector: { matchLabels: { component: speaker } }
  template:
    metadata: { labels: { component: speaker } }
    spec:
      hostNetwork: true
      serviceAccountName: metallb
      tolerations: [{ key: node-role.kubernetes.io/control-plane, effect: NoSchedule }]
      containers:
        - name: speaker
          image: quay.io/metallb/speaker:v0.16.1
          env:
            - { name: METALLB_NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            - { name: METALLB_HOST, valueFrom: { fieldRef: { fieldPath: status.hostIP } } }
            - { name: METALLB_ML_SECRET_KEY_PATH, value: /etc/ml_secret_key }
          volumeMounts: [{ name: memberlist, mountPath: /etc/ml_secret_key }]
      volumes: [{ name: memberlist, secret: { secretName: memberlist } }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: metallb-webhook-configuration }
webhooks:
  - name: pools.metallb.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig: { service: { name: metallb-webhook-service, namespace: metallb-system } }
    rules:
      - apiGroups: [metallb.io]
        apiVersions: [v1beta1]
        operations: [CREATE, UPDATE]
        resources: [ipaddresspools, l2advertisements]
