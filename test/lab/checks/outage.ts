import { expect } from 'vitest';
import type { LabHost } from '../support/index.js';

/** A node asks the API at `address` each second. A request may meet the moment at which the address moves, so each gets a few seconds. */
export async function withoutOutage(node: LabHost, address: string, action: () => Promise<unknown>) {
  const identity = '/etc/kubernetes/pki/apiserver-kubelet-client';
  // A worker has no such key, so it can watch only a cluster that answers anyone.
  const login =
    (await node.run(`test -e ${identity}.key`)).code === 0 ? `--cert ${identity}.crt --key ${identity}.key` : '';
  const ask = `curl -fsk -m 3 --retry 3 --retry-delay 1 --retry-all-errors ${login} https://${address}:6443/readyz`;
  await node.sh(
    `systemd-run --unit ask -p RuntimeMaxSec=1800 sh -c 'while sleep 1; do ${ask} || printf failed; echo; done >/root/answers'`,
  );
  await action();
  expect(await node.sh('systemctl stop ask; sort -u /root/answers')).toBe('ok');
}
