#!/bin/bash
# Usage: link-libraries.sh DB2_FOLDER OS_RELEASE_FILE
# Db2 brings some libraries once for each OS. Its installer links them on RHEL, but not on Rocky or AlmaLinux.
set -euo pipefail
shopt -s nullglob
product=$1
major=$(sed -n 's/^VERSION_ID="\?\([0-9]*\).*/\1/p' "$2")

cd "$product"
for library in lib64/awssdk/RHEL/"$major".*/*.so*; do
  [ -e "lib64/${library##*/}" ] || ln -sf "${library#lib64/}" lib64/
done

# ldd fails for a file that is no binary, so only its output is judged.
hash ldd
report=$(LD_LIBRARY_PATH=$product/lib64:$product/lib64/gskit_db2:$product/lib64/gskit ldd adm/db2start 2>&1 || true)
if grep 'not found' <<<"$report"; then
  echo 'db2start lacks these libraries. Give a db2.baseImage that has them.'
  exit 1
fi
