#!/bin/bash
# Runs a script of this folder as root of a stack of layers, in a mount namespace of its own. What it changes there is
# left in OUTPUT/layer. It finds this folder at /mnt/build, and OUTPUT at /mnt/output.
# Usage: in-layers.sh LAYER:LAYER... OUTPUT SCRIPT
set -euo pipefail
layers=$1 output=$2 script=$3
root=$output/root
umask 022

mkdir "$output/layer" "$output/work" "$root"
mount -t overlay overlay -o "lowerdir=$layers,upperdir=$output/layer,workdir=$output/work,volatile" "$root"
mount -t proc -o ro proc "$root/proc"
mount -t tmpfs tmpfs "$root/mnt"
mkdir "$root"/mnt/{build,output}
mount --bind -o ro "$(dirname "$0")" "$root/mnt/build"
mount --bind "$output" "$root/mnt/output"
env -i PATH=/usr/sbin:/usr/bin "$(command -v chroot)" "$root" bash -euo pipefail "/mnt/build/$script"
