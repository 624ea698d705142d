# Stand-in: see root/entrypoint.
names: [icr.io/db2_community/db2:12.1.5.0, icr.io/db2_community/db2:11.5.9.0]
layers: [busybox, tools, accounts]
config: { Entrypoint: [/entrypoint], ExposedPorts: { 50000/tcp: {} }, Volumes: { /database: {} } }
