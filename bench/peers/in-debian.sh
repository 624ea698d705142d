#!/bin/bash
# Runs a command in Debian 13, whatever this machine is. Its caller gives it mount and PID namespaces of its own.
# Usage: in-debian.sh LAYERS SCRATCH SHARED_FOLDER COMMAND...
set -euo pipefail
layers=$1 scratch=$2 shared=$3 root=$2/root
shift 3

# What Python compiles stays in the upper layer, as it would on a real controller.
mkdir -p "$scratch"/{upper,work,root}
mount -t overlay overlay -o "lowerdir=$layers,upperdir=$scratch/upper,workdir=$scratch/work" "$root"
mkdir -p "$root$shared"
mount --bind "$shared" "$root$shared"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
exec chroot "$root" env --chdir="$PWD" "$@"
