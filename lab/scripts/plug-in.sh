#!/bin/bash
# A runc hook: cables a starting host to the bridge. The host's state comes as JSON on stdin.
# Usage: plug-in.sh PORT MAC ADDRESS/PREFIX GATEWAY
set -euo pipefail
port=$1 mac=$2 address=$3 gateway=$4
pid=$(grep -oP '"pid":\K\d+')

# The kernel may not yet have removed the cable of the last boot.
ip link delete "$port" 2>/dev/null || true
ip link add "$port" type veth peer name eth0 address "$mac" netns "$pid"
ip link set "$port" master lab0 up
nsenter --target "$pid" --net ip -batch - <<EOF
link set lo up
address add $address dev eth0
link set eth0 up
route add default via $gateway
EOF
