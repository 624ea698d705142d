# Real: the busybox of Debian.
names: [docker.io/library/busybox:1.37.0]
layers: [busybox]
config: { Cmd: [sh] }
