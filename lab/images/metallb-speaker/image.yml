# Stand-in: see root/speaker.
names: [quay.io/metallb/speaker:v0.16.1]
layers: [busybox, tools]
programs: { copy: [/usr/bin/perl] }
config: { Entrypoint: [/speaker], Env: [TMPDIR=/dev/shm] }
