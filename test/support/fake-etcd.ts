// What a stand-in host's etcd member says of itself. A host's `etcd.view` changes that.
import type { FakeHost } from './fake-cluster.js';

const hasMember = ({ membership, etcd }: FakeHost) => membership.controlPlane && etcd !== false;
const REFUSED = { problem: 'curl: (7) Failed to connect' };

function peerOf({ name, address, etcd }: FakeHost) {
  const { learner, ...own } = { name, address, ...(etcd || {}) };
  return { name: own.name, address: own.address, voting: !learner };
}

export function etcdView(host: FakeHost, all: FakeHost[]) {
  if (!host.cluster || !host.membership.controlPlane) return undefined;
  if (host.etcd === false || (host.etcd?.healthy === false && !host.etcd.view)) return REFUSED;
  const members = all.filter((peer) => peer.cluster === host.cluster && hasMember(peer)).map(peerOf);
  const usual = { clusterId: 'c1', members, serves: true, alarm: undefined, fenced: false };
  return { value: { address: peerOf(host).address, ...usual, ...host.etcd?.view } };
}

export function etcdViewAt(address: string, all: FakeHost[]) {
  const host = all.find((one) => peerOf(one).address === address);
  return (host && etcdView(host, all)) ?? REFUSED;
}
