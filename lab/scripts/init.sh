#!/bin/bash
# The first process of the lab's own PID, mount and network namespaces. When it ends, the kernel removes them all.
# Usage: init.sh STATE GATEWAY/PREFIX NODE
set -eu
state=$1 address=$2 node=$3

# No interface leads out of here, and nothing is forwarded.
echo 0 >/proc/sys/net/ipv4/ip_forward
ip link set lo up
ip link add lab0 address 02:00:00:00:00:01 type bridge
ip address add "$address" dev lab0
ip link set lab0 up
# Hosts filter their own traffic; the bridge between them must not.
echo 0 >/proc/sys/net/bridge/bridge-nf-call-iptables

dnsmasq --keep-in-foreground --conf-file=/dev/null --pid-file= --user=root --log-facility=- \
  --no-resolv --no-hosts --local=/#/ --hostsdir="$state/names" &
"$node" "$state/server.mjs" "$state" &

# Waiting also reaps the orphans that this process inherits.
sleep infinity &
wait
