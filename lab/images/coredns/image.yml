# Real, but CoreDNS 1.8 under every tag. kubeadm supplies the names.
layers: [busybox]
config: { Entrypoint: [/coredns] }
