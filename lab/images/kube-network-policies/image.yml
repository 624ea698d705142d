# Stand-in: see root/usr/bin/netpol.
names: [registry.k8s.io/networking/kube-network-policies:v1.1.0]
layers: [busybox, network, tools]
config: { Cmd: [/bin/netpol] }
