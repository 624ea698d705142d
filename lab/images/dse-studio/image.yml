# Stand-in: see root/entrypoint.sh.
names: [docker.io/datastax/dse-studio:6.8.32]
layers: [busybox]
config: { Entrypoint: [/entrypoint.sh], User: '997:997' }
