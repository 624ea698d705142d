# Sourced with $key set. The keyring is private to the caller, so that its agent can end with it.
GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
gpg --batch --quiet --import "$key/secret.asc"
