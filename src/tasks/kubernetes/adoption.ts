import type { CheckContext } from '../../engine/context.js';
import { task, type Resource } from '../../engine/task.js';
import { membership, OWNER_FILE } from '../../facts/kubeadm.js';
import { change } from '../../resources/compose.js';
import { file } from '../../resources/file.js';
import { controlPlanes } from './cluster.js';
import { clusterSpec, isInherited } from './spec.js';

export function ownerFile(origin: 'built' | 'adopted'): Resource {
  return file({ path: OWNER_FILE, content: `${JSON.stringify({ version: 1, origin })}\n` });
}

/** Whether this host is a member of a cluster that someone else built, so that its own settings are kept. */
export async function isKeptAsFound(context: CheckContext): Promise<boolean> {
  const [spec, own] = await Promise.all([clusterSpec(context), context.read(membership)]);
  return isInherited(spec) && own.joined && own.origin !== 'built';
}

/** Its risk is what keeps every other step off a foreign cluster, since consent is asked before any write. */
export const adoption = task('adoption', 'Take over a cluster that was built by other means', async (context) => {
  const members = (await controlPlanes(context)).filter((plane) => plane.membership?.controlPlane);
  if (members.length === 0 || members.some((plane) => plane.membership?.origin)) return [];
  const { version } = await clusterSpec(context);
  return [
    change({
      summary: `adopt the Kubernetes ${version} cluster on ${members.map(({ host }) => host.name).join(', ')}`,
      risk: 'adopt',
      apply: ({ converge }) => Promise.all(members.map(({ host }) => converge([ownerFile('adopted')], host))),
    }),
  ];
});
