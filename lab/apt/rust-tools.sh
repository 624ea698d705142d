#!/bin/bash
# Fills a layer in which sudo-rs and uutils take the place of sudo and coreutils, as on Ubuntu 26.04.
# Usage: rust-tools.sh FOLDER_OF_DEBS OUTPUT
set -euo pipefail
cd "$2"
umask 022

# uutils needs the C library that it was built with, and Debian 13's programs run on that one too.
for name in sudo-rs rust-coreutils libc6; do dpkg-deb --extract "$1/$name"_*.deb .; done
rm -rf etc usr/share/{doc,man}
chmod 4755 usr/lib/cargo/bin/sudo

mkdir -p usr/sbin
ln -s ../lib/cargo/bin/sudo usr/bin/sudo
ln -s ../lib/cargo/bin/visudo usr/sbin/visudo
for program in usr/lib/cargo/bin/coreutils/*; do
  case ${program##*/} in
    cp | mv | rm) ;;
    chroot) ln -s "/$program" usr/sbin/ ;;
    *) ln -s "/$program" usr/bin/ ;;
  esac
done
