mv usr/lib/cni/flannel flannel
