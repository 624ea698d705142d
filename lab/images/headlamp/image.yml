# Stand-in: see root/headlamp/headlamp-server.
names: [ghcr.io/headlamp-k8s/headlamp:v0.45.0]
layers: [busybox, tools]
config: { Entrypoint: [/headlamp/headlamp-server], User: headlamp, ExposedPorts: { 4466/tcp: {} } }
