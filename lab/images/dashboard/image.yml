# Stand-in: see root/dashboard.
names: [docker.io/kubernetesui/dashboard:v2.7.0]
layers: [busybox, tools]
config: { Entrypoint: [/dashboard], ExposedPorts: { 8443/tcp: {} } }
