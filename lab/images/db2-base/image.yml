# Stand-in for the EL images that Db2 is installed on: see root/usr/bin/yum.
names: [quay.io/centos/centos:7, quay.io/rockylinux/rockylinux:8]
layers: [busybox, tools, accounts]
config: { Cmd: [/bin/bash] }
