import { withoutUndefined } from '../../inventory/data.js';
import { InputError } from '../../inventory/errors.js';
import { version as versionSchema } from '../../inventory/values.js';
import { warningLine } from '../../report/problems.js';
import { DEFAULT_VERSION, minorOf, OLDEST_MINOR } from '../../tasks/kubernetes/versions.js';
import { kernelVerdict } from '../../tasks/os/kernel-gates.js';
import { fromFlag, type Dialog } from './dialog.js';
import { labelOf, type ClusterChoices, type DraftHost } from './draft.js';
import { freeRanges } from './network.js';

/** Why some node cannot run a version. */
function obstacle(nodes: readonly DraftHost[], version: string): string | undefined {
  for (const { profile, ...node } of nodes) {
    const verdict =
      profile && kernelVerdict({ release: profile.kernel.release, cgroupVersion: profile.cgroupVersion }, version);
    if (verdict && !verdict.fits) return `${labelOf(node)}: ${verdict.problem}`;
  }
  return undefined;
}

/** The minors that every node can run, from the default down. */
export function fittingVersions(nodes: readonly DraftHost[]): string[] {
  const newest = minorOf(DEFAULT_VERSION);
  const minors = Array.from({ length: newest - OLDEST_MINOR + 1 }, (_, index) => `1.${newest - index}`);
  return minors.filter((version) => !obstacle(nodes, version));
}

export async function chooseCluster(
  dialog: Dialog,
  nodes: readonly DraftHost[],
  flag: string | undefined,
  imported: ClusterChoices = {},
): Promise<ClusterChoices> {
  const asked = fromFlag('--kubernetes-version', versionSchema.optional(), flag);
  const problem = asked && obstacle(nodes, asked);
  if (problem) throw new InputError(problem);
  const member = nodes.find(({ profile }) => profile?.inCluster);
  if (member) {
    dialog.say(
      `${labelOf(member)} is in a cluster already, so the inventory leaves its version and ranges as they are.`,
    );
    return { version: asked };
  }

  const unfit = imported.version && obstacle(nodes, imported.version);
  if (unfit) dialog.say(warningLine(unfit));
  const offered = new Set([...(imported.version && !unfit ? [imported.version] : []), ...fittingVersions(nodes)]);
  const [first = `1.${OLDEST_MINOR}`, ...older] = offered;
  const choice = (value: string): { name: string; value: string } => ({ name: value, value });
  const version =
    asked ??
    (await dialog.pick('Kubernetes version (every node can run these):', [choice(first), ...older.map(choice)]));
  return { ...freeRanges(nodes), ...withoutUndefined(imported), version };
}
