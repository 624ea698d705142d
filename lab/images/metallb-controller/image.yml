# Stand-in: see root/controller.
names: [quay.io/metallb/controller:v0.16.1]
layers: [busybox, tools]
config: { Entrypoint: [/controller], Env: [TMPDIR=/dev/shm] }
