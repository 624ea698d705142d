// Looks at hosts with their own commands, so that no test takes the product's word for their state.
import { connect } from 'node:net';
import { expect } from 'vitest';
import type { LabHost } from './hosts.js';
import type { Result } from './process.js';

const MARK = '/run/test-mark';

export function expectOk({ code, output }: Result) {
  expect(code, output).toBe(0);
}

export async function markTime(host: LabHost) {
  await host.sh(`touch ${MARK}`);
}

/** What was written, made or removed since `markTime`, logs and caches aside. */
export function changedFilesSince(host: LabHost) {
  return host.sh(`find /etc /usr/local /opt /root /home /var/lib -xdev '(' -newer ${MARK} -o ! -type d -cnewer ${MARK} ')' \
    -not -path '/var/lib/rpm*' -not -path '/var/lib/apt/lists*' \
    -not -path '/var/lib/systemd*' -not -path '/var/lib/wtmpdb*' -not -path '/var/lib/lastlog*'`);
}

/** The pods of the network test are left out, as they may outlive their run by a moment. */
const RUNNING_CONTAINERS = `
  probes=$(ctr -n k8s.io containers list -q 'labels."io.kubernetes.pod.name"~=^provision-verify-')
  for space in k8s.io moby; do ctr -n $space tasks list; done | tr -s ' ' | grep -vF "\${probes:-none}" | sort`;

export function runningContainers(host: LabHost) {
  return host.sh(RUNNING_CONTAINERS);
}

/** It differs once any service or container of the host has been restarted. */
export function runningSince(host: LabHost) {
  return host.sh(`systemctl show -p Id,InvocationID containerd docker kubelet firewalld${RUNNING_CONTAINERS}`);
}

export async function readyNodes(controlPlane: LabHost) {
  const rows = (await controlPlane.kubectl('get nodes --no-headers')).split('\n').map((row) => row.split(/\s+/));
  return rows.filter(([, status]) => status === 'Ready').map(([name]) => name);
}

/** Whether a port takes a connection from the test, which is no peer of the cluster. */
export function answersOn(address: string, port: number) {
  return new Promise<boolean>((resolve) => {
    const socket = connect({ host: address, port, timeout: 3000 });
    const end = (answered: boolean) => () => {
      socket.destroy();
      resolve(answered);
    };
    socket.on('connect', end(true)).on('error', end(false)).on('timeout', end(false));
  });
}
