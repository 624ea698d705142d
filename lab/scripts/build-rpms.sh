#!/bin/bash
# Usage: build-rpms.sh SOURCE OUTPUT KEY [RPMBUILD OPTION...]
set -euo pipefail
source=$1 output=$2 key=$3
shift 3
. "$(dirname "$0")/use-signing-key.sh"

# The files come ready-made from elsewhere: no stripping, no dependency scan, and the quickest compression.
rpmbuild -bb "$source/package.spec" "$@" \
  -D "_topdir $output/work" -D "_dbpath $output/work/db" -D "_sourcedir $source" -D "_rpmdir $output" \
  -D '_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
  -D '_buildshell /bin/bash' -D '__os_install_post %{nil}' -D 'debug_package %{nil}' -D '_build_id_links none' \
  -D '__requires_exclude_from .*' -D '__provides_exclude_from .*' -D '_binary_payload w1.zstdio'
rpmsign -D "__gpg $(command -v gpg)" -D '_gpg_name provision lab' -D "_dbpath $output/work/db" --addsign "$output"/*.rpm
