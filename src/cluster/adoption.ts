import type { FleetReader, HostReader } from '../engine/context.js';
import { Refusal } from '../engine/errors.js';
import type { Guard, Resource } from '../engine/task.js';
import { membership, OWNER_FILE } from '../facts/kubeadm.js';
import { file } from '../resources/file.js';
import { requireOwnName, statedName } from './cluster-name.js';
import { controlPlanes } from './live.js';
import { clusterSpec, isInherited } from './spec.js';

/** Asks for consent before the first change to a cluster that provision did not build, and records that consent. */
export const clusterIsOurs: Guard = async (context) => {
  const [{ origin, version, caHash }] = await Promise.all([clusterSpec(context), context.once(requireOneCluster)]);
  await requireOwnName(context);
  if (origin !== 'foreign') return [];
  const planes = await controlPlanes(context);
  const members = planes.filter(({ membership }) => membership?.controlPlane && membership.caHash === caHash);
  if (members.length === 0 || members.some(({ membership }) => membership?.origin)) return [];
  const record = ownerFile('adopted', statedName(context.inventory));
  return [
    {
      summary: `adopt the Kubernetes ${version} cluster on ${members.map(({ host }) => host.name).join(', ')}`,
      risk: 'adopt',
      apply: ({ converge }) => Promise.all(members.map(({ host }) => converge([record], host))),
    },
  ];
};

/** Tasks ask whichever control plane answers, so with two clusters among them not even `--limit` keeps to one. */
async function requireOneCluster(fleet: FleetReader): Promise<void> {
  const planes = await controlPlanes(fleet);
  const [first, ...rest] = planes.filter(({ membership }) => membership?.controlPlane && membership.caHash);
  const other = rest.find(({ membership }) => membership?.caHash !== first?.membership?.caHash);
  if (!first || !other) return;
  throw new Refusal(`${other.host.name} is a control plane of another cluster than ${first.host.name}`, {
    hint: 'An inventory holds one cluster. Take out the control planes of the other.',
  });
}

export function ownerFile(origin: 'built' | 'adopted', name?: string): Resource {
  return file({ path: OWNER_FILE, content: `${JSON.stringify({ version: 1, origin, name })}\n` });
}

/** Whether this host is a member of a cluster that someone else built, so that its own settings are kept. */
export async function keepsExistingSettings(context: FleetReader & HostReader): Promise<boolean> {
  const [spec, own] = await Promise.all([clusterSpec(context), context.read(membership)]);
  return isInherited(spec) && own.joined && own.origin !== 'built';
}
