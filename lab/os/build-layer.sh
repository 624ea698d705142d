#!/bin/bash
# Records, as an overlay layer, the changes that make Debian look like EL. Runs in a mount namespace of its own.
# Usage: build-layer.sh BASE OUTPUT KEY FOLDER_OF_RPMS...
set -euo pipefail
base=$1 output=$2 key=$3
shift 3
here=$(dirname "$0") root=$output/root
umask 022

mkdir "$output/layer" "$output/work" "$root"
mount -t overlay overlay -o "lowerdir=$base,upperdir=$output/layer,workdir=$output/work" "$root"
mount -t proc -o ro proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"

tar -C "$here/root" --owner=0 --group=0 --mode=go-w,a+rX -c . | tar -C "$root" --no-overwrite-dir -x
install -D -m 644 "$key/key.asc" "$root/etc/pki/rpm-gpg/RPM-GPG-KEY-centosofficial"
for folder; do cp "$folder"/*.rpm "$root/tmp/"; done
env -i PATH=/usr/sbin:/usr/bin "$(command -v chroot)" "$root" bash -euo pipefail <"$here/dress.sh"
