#!/bin/bash
# Copies files and folders out of Debian, with the libraries that they load. Runs in a mount namespace of its own.
# Usage: copy-programs.sh TREE[:TREE...] OUTPUT PATH...
set -euo pipefail
trees=$1 output=$2
shift 2
umask 022

scratch=$(dirname "$output")/scratch
mkdir -p "$scratch"/{empty/output,root}
mount -t overlay overlay -o "lowerdir=$scratch/empty:$trees" "$scratch/root"
mount --bind "$output" "$scratch/root/output"
mount --bind /dev/null "$scratch/root/dev/null"

chroot "$scratch/root" bash -eu -s "$@" <<'EOF'
cp -RL --preserve=mode --parents "$@" /output
# Images keep everything under /usr: their /lib is a link.
find -L "$@" -type f -exec ldd {} \; 2>/dev/null | grep -o '/lib[^ ]* (' | sed 's|^|/usr|; s| ($||' | sort -u |
  xargs --no-run-if-empty cp -L --parents -t /output
EOF
