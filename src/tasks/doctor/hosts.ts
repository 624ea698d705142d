import { isIP } from 'node:net';
import { isProvisioned } from '../../cluster/addresses.js';
import { provisionCommand, type Finding, type HostExamination } from '../../cluster/diagnosis.js';
import { isOurName } from '../../cluster/endpoint.js';
import { splitEndpoint } from '../../cluster/settings/endpoint.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { failureOf } from '../../engine/errors.js';
import { membership } from '../../facts/kubeadm.js';
import { localAddresses, resolvedAddress } from '../../facts/network.js';
import { unitState } from '../../facts/units.js';
import { isNode, type Host } from '../../inventory/model.js';

/** The control planes count whatever `--limit` says, as the cause of a node's fault may lie on them. */
export function examinedHosts({ inventory, selected }: FleetReader): Host[] {
  const names = new Set(selected.map(({ name }) => name));
  const forNodes = selected.some(isNode);
  return inventory.hosts.filter(({ name, roles }) => names.has(name) || (forNodes && roles.includes('control-plane')));
}

export async function loginFault(fleet: FleetReader, host: Host): Promise<Finding[]> {
  try {
    await fleet.on(host).loginUser();
    return [];
  } catch (error) {
    const { message, hint = 'Check that the host is on, and that its network and sshd work.' } = failureOf(error);
    return [{ area: 'host', host: host.name, summary: 'the host is out of reach', evidence: [message], advice: hint }];
  }
}

/** False for a host that `up` has yet to begin with. */
export async function isSetUp({ read }: Pick<HostReader, 'host' | 'read'>): Promise<boolean> {
  const [{ touched }, { exists }] = await Promise.all([read(membership), read(unitState('containerd.service'))]);
  return touched || exists;
}

export const hostSetUp: HostExamination = {
  subject: "the host's setup",
  on: isProvisioned,
  async examine({ host, read, inventory }) {
    const [setUp, own, addresses] = await Promise.all([
      isSetUp({ host, read }),
      read(membership),
      read(localAddresses),
    ]);
    const about = { area: 'host', host: host.name } as const;
    if (!setUp) {
      const evidence = ['containerd is not installed, and kubeadm has left no files'];
      const command = provisionCommand(inventory, 'up');
      return [{ ...about, summary: 'the host is not set up', evidence, advice: '`provision up` sets it up.', command }];
    }
    if (!own.joined || addresses.some(({ address }) => address === host.address)) return [];
    return [
      {
        ...about,
        summary: `the host does not have its address ${host.address}`,
        evidence: [`it has ${addresses.map(({ nic, address }) => `${address} on ${nic}`).join(', ')}`],
        advice:
          'Give the host that address again, as a node cannot change it. If the inventory is wrong, correct that.',
      },
    ];
  },
};

export const apiName: HostExamination = {
  subject: "the API's name",
  on: isNode,
  async examine({ host, read, inventory }) {
    const { joined, server } = await read(membership);
    const name = joined && server && splitEndpoint(server).name;
    if (!name || isIP(name) || (await read(resolvedAddress(name)))) return [];
    const cure = isOurName(name)
      ? {
          advice: '`provision up` puts the name back into /etc/hosts.',
          command: provisionCommand(inventory, 'up', '--limit', host.name),
        }
      : { advice: 'Add the name to your DNS, or mend the resolvers in /etc/resolv.conf.' };
    const evidence = [`the node's kubeconfig names https://${server}, and the host finds no address for it`];
    return [{ area: 'path', host: host.name, summary: `the API's name ${name} does not resolve`, evidence, ...cure }];
  },
};

export function drainedHost({ inventory }: FleetReader, { name }: Host): Finding {
  return {
    area: 'host',
    host: name,
    summary: 'the host is drained, so its faults are left out',
    advice: 'Bring it back once its repair is done.',
    command: provisionCommand(inventory, 'uncordon', name),
    warning: true,
  };
}
