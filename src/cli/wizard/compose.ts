import { dirname, resolve } from 'node:path';
import { describeProblem, InputError } from '../../inventory/errors.js';
import { parseInventory } from '../../inventory/load.js';
import { isNode, ROLES, type Role } from '../../inventory/model.js';
import { releaseOf } from '../../platform/index.js';
import { allSections } from '../../playbook/section.js';
import { styled } from '../../report/lines.js';
import { warningLine } from '../../report/problems.js';
import { chooseCluster } from './cluster.js';
import type { Dialog } from './dialog.js';
import { labelOf, type Draft, type DraftHost, type Found } from './draft.js';
import type { InitFlags } from './flags.js';
import { chooseName } from './name.js';
import { chooseNetwork } from './network.js';
import { References } from './references.js';
import { renderInventory } from './render.js';
import { chooseAddons, chooseDb2 } from './workloads.js';

/** What kubeadm asks of a control plane. */
const CONTROL_PLANE_NEEDS = { cpus: 2, memoryMb: 1700 };

/** If no host has a role yet, proposes the first that is large enough as control plane, and the others as workers. */
export function proposeRoles(hosts: readonly DraftHost[]): void {
  if (hosts.some(({ roles }) => roles.length > 0)) return;
  const supported = hosts.filter(({ profile }) => !profile || releaseOf(profile.os));
  const { cpus, memoryMb } = CONTROL_PLANE_NEEDS;
  const large = supported.find(({ profile }) => profile && profile.cpus >= cpus && profile.memoryMb >= memoryMb);
  for (const host of supported) host.roles = [host === (large ?? supported[0]) ? 'control-plane' : 'worker'];
}

async function chooseRoles(dialog: Dialog, hosts: readonly DraftHost[]): Promise<void> {
  const choices = hosts.map((host) => ({ name: labelOf(host), value: host }));
  const having = (role: Role): DraftHost[] => hosts.filter(({ roles }) => roles.includes(role));
  const ask = (question: string, proposal: readonly DraftHost[]): Promise<readonly DraftHost[]> =>
    dialog.pickMany(question, choices, proposal);

  const planes = await ask('Control planes (one, or three to survive a failure):', having('control-plane'));
  const noCluster = dialog.interactive && planes.length === 0;
  if (noCluster) dialog.say(styled('dim', 'With no control plane there is no cluster.'));
  // A host that was proposed as a control plane and turned down is proposed as a worker.
  const hasBothRoles = ({ roles }: DraftHost): boolean => roles.includes('worker') && roles.includes('control-plane');
  const proposedWorkers = hosts.filter((host) => (planes.includes(host) ? hasBothRoles(host) : isNode(host)));
  const worker = noCluster ? [] : await ask('Workers:', proposedWorkers);
  const chosen = { 'control-plane': planes, worker, db2: await ask('Db2 servers, if any:', having('db2')) };
  for (const host of hosts) host.roles = ROLES.filter((role) => chosen[role].includes(host));
}

async function chooseSettings(dialog: Dialog, flags: InitFlags, found: Found, file: string): Promise<Draft> {
  const { hosts } = found;
  if (!flags.controlPlane && !flags.worker && !flags.db2) await chooseRoles(dialog, hosts);
  await chooseNetwork(dialog, hosts, flags.nodeNetwork);
  const nodes = hosts.filter(isNode);
  const cluster = nodes.length > 0 ? await chooseCluster(dialog, nodes, flags, found.cluster) : undefined;
  const name = await chooseName(dialog, flags, nodes, file);
  const addons = nodes.length > 0 ? await chooseAddons(dialog, flags, found) : undefined;
  const db2 = hosts.some(({ roles }) => roles.includes('db2')) ? await chooseDb2(dialog, flags) : undefined;
  if (!db2) for (const host of hosts) host.roles = host.roles.filter((role) => role !== 'db2');
  return { ...found, name, cluster, addons, db2 };
}

/** Asks what the hosts are for, until the answers make an inventory that the loader accepts. */
export async function composeInventory(
  dialog: Dialog,
  flags: InitFlags,
  found: Found,
  file: string,
): Promise<{ text: string; references: References }> {
  proposeRoles(found.hosts);
  for (;;) {
    try {
      const references = new References();
      const text = renderInventory(
        await chooseSettings(dialog, flags, found, file),
        dirname(resolve(file)),
        references,
      );
      if (dialog.interactive)
        dialog.say('', ...text.split('\n').map((line) => styled(line.startsWith('#') ? 'dim' : 'cyan', line)));
      const { warnings } = await parseInventory(text, file, { sections: allSections });
      dialog.say(...warnings.map((warning) => warningLine(describeProblem(warning))));
      if (await dialog.confirm(`Write this to ${file}?`, true)) return { text, references };
    } catch (error) {
      if (!(error instanceof InputError) || !dialog.interactive) throw error;
      dialog.say(...error.problems.map(({ message }) => styled('red', message)));
    }
    if (!(await dialog.confirm('Change the answers?', true))) throw new InputError('nothing was written');
  }
}
