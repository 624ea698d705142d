import { clusterIsOurs } from '../../cluster/adoption.js';
import { requireSameEncryption } from '../../cluster/encryption/archives.js';
import { initialEndpoint, isOurName } from '../../cluster/endpoint.js';
import { etcdHealth } from '../../cluster/etcd/health.js';
import { isMemberOf } from '../../cluster/etcd/members.js';
import { judgedOnce } from '../../cluster/guards.js';
import { controlPlanes, readOnEach } from '../../cluster/live.js';
import { splitEndpoint } from '../../cluster/settings/endpoint.js';
import { restoredShape } from '../../cluster/spec.js';
import { minorOf } from '../../cluster/versions.js';
import type { Argument, FleetReader } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { task, type Guard } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { hostsWithRole, isNode } from '../../inventory/model.js';
import { consentTo } from '../../resources/compose.js';
import { archiveToRestore, type Archive } from './archive.js';

/** What a restore passes to its tasks. A wiped control plane gets the archive's version and address ranges. */
export function restoring(archive: Archive): Argument[] {
  const { podSubnet: podCidr, serviceSubnet: serviceCidr } = archive.config.networking ?? {};
  return [archiveToRestore.is(archive), restoredShape.is({ version: archive.kubernetesVersion, podCidr, serviceCidr })];
}

const backupBelongsHere: Guard = async (context) => {
  const archive = archiveToRestore.requiredBy(context);
  const planes = await controlPlanes(context);
  const unread = planes.flatMap(({ host, membership }) => (membership ? [] : host.name));
  if (unread.length > 0) {
    throw new Refusal(`every control plane must take the same snapshot, and ${unread.join(', ')} is out of reach`, {
      hint: 'Bring it up or, if it is lost for good, take it out of the inventory.',
    });
  }
  await Promise.all([requireSameCluster(context, archive), requireOthersOff(context)]);
  await requireSameEncryption(context, archive.config);
  for (const { host, membership } of planes) {
    const gap = minorOf(membership?.version ?? archive.kubernetesVersion) - minorOf(archive.kubernetesVersion);
    if (gap === 0 || gap === 1) continue;
    const message = `the backup is of Kubernetes ${archive.kubernetesVersion}, and ${host.name} runs ${membership?.version}`;
    const hint =
      "Use a newer backup. On hosts that `provision reset` has erased, a restore installs the backup's version.";
    throw new Refusal(message, { hint });
  }

  const bare = planes.every(({ membership }) => !membership?.controlPlane);
  const { name } = splitEndpoint(archive.config.controlPlaneEndpoint ?? '');
  if (bare && isOurName(name) && name !== initialEndpoint(context.inventory).name) {
    const message = `the backup is of the cluster at ${name}, and this inventory is named ${context.inventory.name}`;
    throw new Refusal(message, { hint: `If it is the right one, set the inventory's name to ${name.split('.')[1]}.` });
  }
  // Where a control plane still holds the cluster, the adoption task asks.
  const summary = 'adopt the cluster in the backup, which was built by other means';
  return bare && !archive.isOurs ? [consentTo('adopt', summary)] : [];
};

export const restoreCheck = task('restore-check', 'Check that the backup belongs here', () => [backupBelongsHere], []);

export const RESTORE_GUARDS: readonly Guard[] = [judgedOnce(backupBelongsHere), clusterIsOurs];

/** Members that the inventory lacks keep the old cluster, so it must not be running on them. */
async function requireOthersOff(fleet: FleetReader): Promise<void> {
  const planes = hostsWithRole(fleet.inventory, 'control-plane');
  const { members = [] } = (await etcdHealth(fleet)) ?? {};
  const others = members.filter((member) => !planes.some((host) => isMemberOf(member, host)));
  const running = others.filter(({ runs }) => runs).map(({ name }) => name);
  if (running.length > 0) {
    throw new Refusal(`the restore would split the cluster, as etcd also runs on ${running.join(', ')}`, {
      hint: 'List every control plane that runs in the inventory, or switch the others off.',
    });
  }
  if (others.length === 0) return;
  fleet.warn(
    `the restore leaves ${others.map(({ name }) => name).join(', ')} behind with the old data. ` +
      'Before you start such a host, have a restored control plane running; `provision up --allow remove` joins it again',
  );
}

async function requireSameCluster(fleet: FleetReader, { caHash }: Archive): Promise<void> {
  const nodes = await readOnEach(fleet, fleet.inventory.hosts.filter(isNode), membership);
  const names = nodes
    .filter(({ value }) => value.caHash !== undefined && value.caHash !== caHash)
    .map(({ host }) => host.name);
  if (names.length === 0) return;
  throw new Refusal(`the backup is of another cluster: its CA is not that of ${names.join(', ')}`, {
    hint: "Check the archive and the inventory. It can take this cluster's place only after `provision reset` has erased this one.",
  });
}
