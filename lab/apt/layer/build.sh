#!/bin/bash
# Records, as an overlay layer, the changes that make a base a minimal server. Runs in namespaces of its own.
# Usage: build.sh BASE OUTPUT KEY REPOSITORY OS_ID PACKAGES
set -euo pipefail
base=$1 output=$2 key=$3 repository=$4 id=$5 packages=$6
here=$(dirname "$0") root=$output/root
umask 022

mkdir "$output/layer" "$output/work" "$root"
mount -t overlay overlay -o "lowerdir=$base,upperdir=$output/layer,workdir=$output/work" "$root"
mount -t proc -o ro proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"
mount -t tmpfs tmpfs "$root/run"
mount --bind -o ro "$repository" "$root/mnt"

copy() { tar --owner=0 --group=0 --mode=go-w,a+rX -c "$@" | tar -C "$root" --no-overwrite-dir -x; }
copy -C "$here/root" .
copy -C "$here/../../os/root" usr/libexec/lab-boot etc/systemd etc/sudoers.d etc/locale.conf
GNUPGHOME=$root/tmp gpg --dearmor <"$key/key.asc" >"$root/tmp/key.gpg"
env -i PATH=/usr/sbin:/usr/bin "$(command -v chroot)" "$root" bash -euo pipefail -c "$(<"$here/install.sh")" - "$id" $packages
