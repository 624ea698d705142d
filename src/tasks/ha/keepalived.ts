import { API_PORT } from '../../cluster/settings/endpoint.js';
import type { OurVrrp } from '../../cluster/virtual-ip.js';
import { ASK_ETCD } from '../../facts/kubectl.js';
import { MANAGED_NOTE } from '../../resources/file.js';
import { renderTemplate } from '../../resources/template.js';
import { sh, type Script } from '../../ssh/script.js';

// SELinux lets keepalived run scripts unconfined from this folder, and from no other.
export const API_CHECK = '/usr/libexec/keepalived/provision-api-ready';
export const QUORUM_CHECK = '/usr/libexec/keepalived/provision-etcd-quorum';

interface Vrrp extends Pick<OurVrrp, 'virtualIp' | 'peers'> {
  readonly nic: string;
  readonly address: string;
}

/**
 * A host that fails a check is in keepalived's FAULT state, so it cannot hold the address. Priorities only break ties:
 * with `nopreempt` a host that comes back leaves the address, and every connection to it, where it is. The holder keeps
 * announcing the address, which brings back the clients of a host that has held it by mistake.
 */
export function keepalivedConfig(vrrp: Vrrp): string {
  const rank = vrrp.peers.filter((peer) => peer < vrrp.address).length;
  const priority = Math.min(10 + rank * 10, 254);
  const routerId = Number(vrrp.virtualIp.split('.')[3]) || 255;
  const checks = { apiCheck: API_CHECK, quorumCheck: QUORUM_CHECK };
  return renderTemplate('keepalived.conf.ejs', { ...vrrp, ...checks, priority, routerId });
}

const PKI = '/etc/kubernetes/pki';
const identity = sh`--cert ${PKI}/apiserver-kubelet-client.crt --key ${PKI}/apiserver-kubelet-client.key`;

/** It logs in as the API server does to kubelets, so it also works where anonymous requests are turned off. */
export const curlApi: Script = sh`curl --silent --fail --noproxy '*' --cacert ${PKI}/ca.crt ${identity}`;

function checkScript(shell: string, { source }: Script): string {
  return `#!${shell}\n# ${MANAGED_NOTE}\n${source}\n`;
}

export function apiCheck(address: string): string {
  return checkScript('/bin/sh', sh`exec ${curlApi} --output /dev/null ${`https://${address}:${API_PORT}/readyz`}`);
}

/**
 * A host that is cut off misses the holder's adverts, and would take the address long before its API server is found
 * unready. Its etcd member notices sooner. The holder alone sits out an election, so that none costs it the address.
 */
export function quorumCheck(virtualIp: string): string {
  return checkScript(
    '/bin/bash',
    sh`${ASK_ETCD}
waited=0
while ask_etcd; [ "$etcd" = leaderless ]; do
  [ $waited -lt 4 ] && [ -n "$(ip -o -4 address show to ${virtualIp})" ] || exit 1
  waited=$((waited + 1))
  sleep 1
done`,
  );
}
