# Stand-in for the EL images that Db2 is installed on: see root/usr/bin/yum.
names: [quay.io/centos/centos:7, quay.io/rockylinux/rockylinux:8, quay.io/rockylinux/rockylinux:9]
layers: [busybox, tools, accounts]
programs: { copy: [/usr/bin/ldd] }
config: { Cmd: [/bin/bash] }
