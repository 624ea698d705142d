# Real, but old: Debian 11 was the last to carry this plugin.
names: [ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3]
layers: [busybox]
programs: { suite: bullseye, packages: [containernetworking-plugins], copy: [/usr/lib/cni/flannel] }
