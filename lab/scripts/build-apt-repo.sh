#!/bin/bash
# Usage: build-apt-repo.sh OUTPUT KEY SUITE COMPONENTS RELEASE_FIELDS FOLDER_OF_DEBS...
set -euo pipefail
output=$1 key=$2 suite=$3 components=$4 fields=$5
shift 5
. "$(dirname "$0")/use-signing-key.sh"
cd "$output"

# The pool lies within the suite, as in Docker's repository, so that each suite can be served by itself.
top=dists/$suite pool=dists/$suite/pool/${components%% *}/amd64 index=dists/$suite/${components%% *}/binary-amd64
if [ "$suite" = / ]; then top=. pool=amd64 index=.; fi
mkdir -p "$pool"
for component in $components; do install -D -m 644 /dev/null "$top/$component/binary-amd64/Packages"; done
# apt puts the epoch in the name of a file that it downloads, and archives leave it out.
for folder; do
  for deb in "$folder"/*.deb; do
    name=${deb##*/}
    ln "$deb" "$pool/${name/_*%3a/_}"
  done
done

apt-ftparchive --no-md5 --no-sha1 --no-sha512 packages "$pool" >"$index/Packages"
find . -name Packages -exec gzip --keep {} +
sums=$(apt-ftparchive --no-md5 --no-sha1 --no-sha512 release "$top")
echo "$fields$sums" >"$top/Release"
gpg --clearsign --output "$top/InRelease" "$top/Release"
gpg --armor --detach-sign --output "$top/Release.gpg" "$top/Release"
cp "$key/key.asc" Release.key
