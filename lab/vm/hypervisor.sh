#!/bin/bash
# The first process of the namespaces that hold libvirt, its dnsmasq and QEMU. When it ends, the kernel removes them all.
# Usage: hypervisor.sh FOLDER RESOLV_CONF
set -eu
folder=$1 resolver=$2

# libvirt gets folders of its own, and finds none of the machine's daemons, cgroups or KVM.
mount -t tmpfs -o mode=755 tmpfs /run
for path in /etc/libvirt /var/{lib,log,cache}/libvirt; do
  mkdir -p "$folder$path"
  mount --bind "$folder$path" "$path"
done
umount --lazy /sys
mount -t sysfs sysfs /sys
if [ -e /dev/kvm ]; then mount --bind /dev/null /dev/kvm; fi

# Under systemd-resolved, this is a link into the /run that is now hidden.
if [ ! -e /etc/resolv.conf ]; then install -D /dev/null "$(readlink -m /etc/resolv.conf)"; fi
mount --bind "$resolver" /etc/resolv.conf

echo 'auth_unix_rw = "none"' >/etc/libvirt/libvirtd.conf
cat >/etc/libvirt/qemu.conf <<CONF
user = "root"
group = "root"
dynamic_ownership = 0
security_driver = "none"
namespaces = []
cgroup_controllers = []
stdio_handler = "file"
CONF

libvirtd &
# Waiting also reaps the orphans that this process inherits.
wait
