#!/bin/bash
# Usage: build-repo.sh OUTPUT KEY FOLDER_OF_RPMS...
set -euo pipefail
output=$1 key=$2
shift 2
. "$(dirname "$0")/use-signing-key.sh"

mkdir "$output/Packages"
for folder; do ln "$folder"/*.rpm "$output/Packages/"; done
createrepo_c --no-database "$output"
gpg --armor --detach-sign "$output/repodata/repomd.xml"
cp "$key/key.asc" "$output/repodata/repomd.xml.key"
