# Stand-in: see root/usr/bin/local-path-provisioner.
names: [docker.io/rancher/local-path-provisioner:v0.0.37]
layers: [busybox, tools]
config: { Env: [TMPDIR=/dev/shm] }
