# Real, but etcd 3.5 under every tag. kubeadm supplies the names.
layers: [busybox]
programs: { packages: [etcd-server, etcd-client], copy: [/usr/bin/etcd, /usr/bin/etcdctl, /usr/bin/etcdutl] }
config: { Cmd: [/usr/local/bin/etcd] }
