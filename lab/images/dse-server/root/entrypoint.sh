#!/bin/bash
# Stand-in for DataStax Enterprise. It reads the same variables and flags, keeps its state in /var/lib/cassandra, finds
# its ring through SEEDS on port 7000, and only then opens 9042. It speaks no CQL: that port names the ring and the node.
set -euo pipefail
. /usr/lib/stand-in.sh

[ "${DS_LICENSE-}" = accept ] || die 'set DS_LICENSE=accept to accept the licence'
shift 3
for flag; do [[ $flag == -[sgk] ]] || die "unknown option: $flag"; done
export CLUSTER_NAME=${CLUSTER_NAME-Test Cluster} OWN_ADDRESS=$(hostname -i) PEERS=/var/lib/cassandra/peers
[[ "$CLUSTER_NAME${DC-}${RACK-}${SEEDS-}" != *[/\&\\]* ]] || die 'sed cannot take / & or \ in a setting'
[[ ${JVM_EXTRA_OPTS-} =~ -Xms[0-9]+[mMgG].*-Xmx[0-9]+[mMgG] ]] || die "without -Xms and -Xmx the heap is a quarter of the node's memory"
for folder in cassandra spark dsefs; do [ -w /var/lib/$folder ] || die "/var/lib/$folder is not writable by $(id -u)"; done
echo "workloads: ${*:-none}"

mkdir -p $PEERS
echo "$OWN_ADDRESS" >"$PEERS/$HOSTNAME"
socat TCP-LISTEN:7000,fork,reuseaddr EXEC:'/gossip answer' &

seeds=${SEEDS:-$OWN_ADDRESS}
for try in {1..60}; do
  for seed in ${seeds//,/ }; do /gossip call "$seed" && break 2; done
  [ "$try" -lt 60 ] || die "unable to gossip with any of the seeds: $seeds"
  sleep 1
done
for peer in $(cat $PEERS/*); do /gossip call "$peer" || true; done

socat TCP-LISTEN:9042,fork,reuseaddr SYSTEM:'echo $CLUSTER_NAME $HOSTNAME' &
stay
