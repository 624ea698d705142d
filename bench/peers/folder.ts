import { appendFile, copyFile, cp, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Host } from '../../lab/host/host.js';
import { checkout, statePath } from '../../lab/paths.js';
import { flannelSettings } from '../../src/cluster/networks/flannel/index.js';
import { networkPolicySettings } from '../../src/cluster/settings/network-policy.js';
import { loadInventory } from '../../src/inventory/load.js';
import { renderTemplate } from '../../src/resources/template.js';
import { dashboardSettings } from '../../src/tasks/addons/dashboard/index.js';
import { DEFAULT_IMAGE } from '../../src/tasks/db2/settings.js';
import { sections } from '../../src/tasks/features.js';

export const peersFolder = (...parts: string[]): string => statePath('bench', 'peers', ...parts);

/** Writes what the peers need to reach these hosts. Each wipe gives a host new keys, so it is called after one. */
export async function introduce(hosts: Host[]): Promise<void> {
  await mkdir(peersFolder(), { recursive: true });
  for (const source of ['peers', 'fleet'])
    await cp(join(checkout, 'bench', source), peersFolder(), { recursive: true });
  await copyFile(statePath('id_ed25519'), peersFolder('key'));
  const each = (line: (host: Host) => string): string => hosts.map(line).join('');
  const login = `User lab\nIdentityFile ${peersFolder('key')}\nUserKnownHostsFile ${peersFolder('known_hosts')}\n`;
  const files = {
    known_hosts: each((host) => host.knownHosts),
    ssh_config: login + each(({ name, address }) => `Host ${name}\nHostName ${address}\n`),
    hosts: `${each(({ name, address }) => `${address} ${name}\n`)}${hosts[0]?.address} api.lab.internal\n`,
    'inventory.ini': each(({ name, address }) => `${name} ansible_host=${address}\n`),
  };
  for (const [name, text] of Object.entries(files)) await writeFile(peersFolder(name), text);
}

/** Gives the peers the roles and the add-ons' objects of one of the product's inventories. */
export async function mirrorCluster(file: string): Promise<void> {
  const inventory = await loadInventory(file, { sections });
  const group = (name: string, role: string): string[] => [
    `[${name}]`,
    ...inventory.hosts.filter(({ roles }) => roles.some((own) => own === role)).map((host) => host.name),
  ];
  const dashboard = inventory.get(dashboardSettings);
  const lines = [
    ...group('control_plane', 'control-plane'),
    ...group('workers', 'worker'),
    ...group('db2', 'db2'),
    ...['[all:vars]', `full=${dashboard ? 'True' : 'False'}`, `db2_image=${DEFAULT_IMAGE}`, ''],
  ];
  await appendFile(peersFolder('inventory.ini'), lines.join('\n'));
  const flannel = { ...inventory.get(flannelSettings), podCidr: '10.244.0.0/16' };
  const network = [
    renderTemplate('addons/flannel.yaml.ejs', flannel),
    renderTemplate('addons/network-policy.yaml.ejs', { ...inventory.get(networkPolicySettings) }),
  ];
  await writeFile(peersFolder('network.yml'), network.join('\n---\n'));
  if (dashboard) await writeFile(peersFolder('dashboard.yml'), renderTemplate('addons/dashboard.yaml.ejs', dashboard));
}
