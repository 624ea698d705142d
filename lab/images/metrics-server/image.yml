# Stand-in: see root/metrics-server.
names: [registry.k8s.io/metrics-server/metrics-server:v0.9.0, registry.k8s.io/metrics-server/metrics-server:v0.8.0]
layers: [busybox, tools]
config: { Entrypoint: [/metrics-server], User: '65534' }
