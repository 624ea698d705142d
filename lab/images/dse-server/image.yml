# Stand-in: see root/entrypoint.sh.
names: [docker.io/datastax/dse-server:6.9.18]
layers: [busybox, tools]
config: { Entrypoint: [/entrypoint.sh, dse, cassandra, -f], User: '999:999' }
