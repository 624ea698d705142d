# Stand-in: see root/opt/bin/flanneld.
names: [ghcr.io/flannel-io/flannel:v0.28.9]
layers: [busybox, network, tools]
config: { Entrypoint: [/opt/bin/flanneld] }
