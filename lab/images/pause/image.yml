# Stand-in: with -P, catatonit reaps orphans and ends on SIGTERM, as pause does. kubeadm supplies the names.
programs: { packages: [catatonit], copy: [/usr/bin/catatonit] }
config: { Entrypoint: [/usr/bin/catatonit, -P], User: '65535:65535' }
