#!/bin/bash
# A host's power supply: runs it until it is shut down or killed, and again whenever it reboots.
# It has a mount namespace of its own, so the root file system is unmounted when it ends.
# Usage: supervise.sh RUNC_ROOT NAME, in the host's folder
set -eu

# "volatile" skips fsync, which keeps etcd quick on a busy disk. Such a mount needs a fresh work folder.
rm -rf work
mkdir work
mount -t overlay overlay -o "lowerdir=$(<layers),upperdir=$PWD/upper,workdir=$PWD/work,volatile" rootfs

cat <>kmsg >/dev/null &
trap 'kill $!' EXIT

rebooted=129
status=$rebooted
while [ $status = $rebooted ]; do
  status=0
  runc --root "$1" run --no-new-keyring "$2" || status=$?
done
