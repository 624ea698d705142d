#!/bin/sh
# Becomes COMMAND, in the lab's network and with its name server. Files and processes stay the machine's.
# Usage: enter.sh LAB_PID STATE COMMAND...
set -e
pid=$1 state=$2
shift 2
export NODE_EXTRA_CA_CERTS="$state/ca.crt" CURL_CA_BUNDLE="$state/ca.crt"
exec nsenter --target "$pid" --net unshare --mount --propagation slave \
  sh -c 'mount --bind "$0/resolv.conf" /etc/resolv.conf && exec "$@"' "$state" "$@"
