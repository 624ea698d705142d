#!/bin/bash
# Usage: make-signing-key.sh FOLDER
set -euo pipefail
GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
gpg --batch --passphrase '' --quick-gen-key 'provision lab' rsa2048 sign never
gpg --armor --export >"$1/key.asc"
(umask 077 && gpg --armor --export-secret-keys >"$1/secret.asc")
