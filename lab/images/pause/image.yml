# Stand-in: with -P, catatonit reaps orphans and ends on SIGTERM, as pause does. kubeadm supplies the names.
layers: [busybox]
programs: { packages: [catatonit], copy: [/usr/bin/catatonit] }
config: { Entrypoint: [/pause], User: '65535:65535' }
