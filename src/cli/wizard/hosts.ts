import { isIP } from 'node:net';
import { podNetwork } from '../../cluster/networks/index.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { isDnsName } from '../../inventory/addresses.js';
import { merge, nest, type Mapping } from '../../inventory/data.js';
import { describeProblem, InputError } from '../../inventory/errors.js';
import { loadInventory } from '../../inventory/load.js';
import { NODES_GROUP, ROLES, type Role } from '../../inventory/model.js';
import { resolveSecrets } from '../../inventory/secrets.js';
import { resolvePath } from '../../inventory/text-file.js';
import { vagrantMachines } from '../../inventory/vagrant.js';
import { nonEmptyText } from '../../inventory/values.js';
import { allSections } from '../../playbook/section.js';
import { styled } from '../../report/lines.js';
import { warningLine } from '../../report/problems.js';
import type { Dialog } from './dialog.js';
import type { DraftHost, Found } from './draft.js';
import type { InitFlags } from './flags.js';
import { addHost, parseHostLine } from './host-lines.js';

type VaultPassword = (() => Promise<string>) | undefined;

async function importVagrant(folder: string): Promise<Found> {
  const vagrant = resolvePath('.', folder);
  const machines = [...(await vagrantMachines(vagrant))];
  return { vagrant, hosts: machines.map(([name, ssh]) => ({ name, ssh, roles: [], machine: { name, ssh } })) };
}

async function importAnsible(path: string, vaultPassword: VaultPassword, dialog: Dialog): Promise<Found> {
  const inventory = await loadInventory(resolvePath('.', path), { sections: allSections, vaultPassword });
  dialog.say(...inventory.warnings.map((warning) => warningLine(describeProblem(warning))));
  const { unmet = [], settings: translated = [] } = inventory.kubespray ?? {};
  const lost = unmet.flatMap(({ name, isNetwork }) => (isNetwork ? [] : name)).join(', ');
  if (lost) dialog.say(warningLine(`the new inventory has no equivalent of ${lost}, and says so at its top`));
  await resolveSecrets(inventory, ['ssh']);
  const taken = new Set<string>([...ROLES, NODES_GROUP, ...inventory.hosts.map(({ name }) => name)]);
  const hosts = inventory.hosts.map(({ name, address, discoverAddress, ssh, roles, groups, labels, taints }) => ({
    ...{ name, ssh, roles, labels, taints },
    address: discoverAddress ? undefined : address,
    groups: groups.filter((group) => !taken.has(group)),
  }));
  const { version, podCidr, serviceCidr } = inventory.get(kubernetesSettings);
  const ownNetwork = unmet.some(({ isNetwork }) => isNetwork) || !podNetwork(inventory);
  const settings = translated.reduce<unknown>((all, [path, value]) => merge(all, nest(path, value)), {}) as Mapping;
  dialog.say(
    "Hosts, groups, logins and the equivalents of Kubespray's variables are imported; other variables are not.",
  );
  return { hosts, cluster: { version, podCidr, serviceCidr }, ownNetwork, settings, lost };
}

function reportBadInput(dialog: Dialog, error: unknown): void {
  if (!(error instanceof InputError)) throw error;
  dialog.say(...error.message.split('\n').map((line) => styled('red', line)));
}

async function typedHosts(dialog: Dialog): Promise<Found> {
  dialog.say(
    'Type or paste the hosts, then an empty line. For example:',
    styled('dim', '  192.0.2.10 k8s-master    192.0.2.11-13    node[1:3].example.com    db=centos@192.0.2.20:2222'),
  );
  const hosts: DraftHost[] = [];
  for (let clean = false; !clean;) {
    clean = true;
    for (const line of await dialog.lines()) {
      try {
        for (const host of parseHostLine(line)) addHost(hosts, host);
      } catch (error) {
        reportBadInput(dialog, error);
        clean = false;
      }
    }
    if (!clean) dialog.say('The other lines are kept. Enter those again, or an empty line to go on without them.');
  }
  return { hosts };
}

async function askedHosts(dialog: Dialog, vaultPassword: VaultPassword): Promise<Found> {
  const askVault = vaultPassword ?? (() => dialog.hidden('Vault password:'));
  for (;;) {
    const reading = dialog.menu('Where are your hosts listed?', {
      'I will type or paste them': () => typedHosts(dialog),
      'In a Vagrant project': async () => importVagrant(await dialog.text('Its folder:', nonEmptyText, '.')),
      'In an Ansible inventory': async () =>
        importAnsible(await dialog.text('Its file or folder:', nonEmptyText), askVault, dialog),
    });
    const found = await reading.catch((error: unknown) => reportBadInput(dialog, error));
    if (found && found.hosts.length > 0) return found;
  }
}

/** The hosts that the flags name or import, or else those that the user gives. */
export async function findHosts(dialog: Dialog, flags: InitFlags, vaultPassword: VaultPassword): Promise<Found> {
  let found: Found = { hosts: [] };
  if (flags.fromAnsible) found = await importAnsible(flags.fromAnsible, vaultPassword, dialog);
  if (flags.fromVagrant) found = await importVagrant(flags.fromVagrant);
  const listed: [Role | undefined, readonly string[] | undefined][] = [
    [undefined, flags.host],
    ['control-plane', flags.controlPlane],
    ['worker', flags.worker],
    ['db2', flags.db2],
  ];
  for (const [role, lines = []] of listed) {
    for (const host of lines.flatMap(parseHostLine).map((parsed) => addHost(found.hosts, parsed))) {
      host.roles = ROLES.filter((known) => known === role || host.roles.includes(known));
    }
  }
  if (found.hosts.length > 0) return found;
  if (dialog.interactive) return askedHosts(dialog, vaultPassword);
  throw new InputError(
    'with no terminal to ask on, flags must name the hosts, such as: ' +
      'provision init --control-plane cp1=192.0.2.10 --worker w1=192.0.2.11 -u centos (see provision init --help)',
  );
}

/** Gives each host a valid name of its own: the one it was given, or else its hostname, or else node1, node2... */
export function nameHosts(dialog: Pick<Dialog, 'say'>, hosts: readonly DraftHost[]): void {
  const taken = new Set<string>(['all', NODES_GROUP, ...ROLES]);
  const usable = (name: string): boolean =>
    isDnsName(name) && name.length <= 61 && !isIP(name) && !/^localhost(\.|$)/.test(name);
  const hostnames = hosts.map((host) => host.profile?.kernel.hostname);
  // Hosts that the user named go first, so that they keep their names.
  for (const host of hosts.toSorted((a, b) => Number(!a.name) - Number(!b.name))) {
    const hostname = host.profile?.kernel.hostname;
    const own = hostnames.indexOf(hostname) === hostnames.lastIndexOf(hostname) ? hostname : undefined;
    const wanted = [host.name, own].map((name = '') => name.toLowerCase().replaceAll('_', '-')).find(usable);
    let name = wanted;
    for (let number = 1; name === undefined || taken.has(name); number++)
      name = wanted ? `${wanted}-${number}` : `node${number}`;
    if (host.name && host.name !== name)
      dialog.say(`${host.name} cannot be a host's name here, so it is called ${name}.`);
    host.name = name;
    taken.add(name);
  }
}
