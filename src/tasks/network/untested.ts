// A note on a node that it has changed since the network last passed its test. It is written before the change, so a
// run that fails or is stopped leaves the test to the next. It can only ask for a test, and never stands for one.
import { dirname } from 'node:path/posix';
import { podNetwork } from '../../cluster/networks/index.js';
import { resourcesOf } from '../../engine/check.js';
import type { ApplyContext, FleetReader, HostReader, HostWriter } from '../../engine/context.js';
import { task, type Change, type Resource, type Task } from '../../engine/task.js';
import { fileText } from '../../facts/files.js';
import { membership } from '../../facts/kubeadm.js';
import { linesOf } from '../../facts/text.js';
import { isNode, type Inventory } from '../../inventory/model.js';
import { withChangeOptions } from '../../resources/compose.js';
import { file } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';

const NOTE = '/var/lib/provision/network-untested';

export interface Untested {
  /** It has not been tested since it joined. */
  readonly isNew: boolean;
  /** What the last test found. */
  readonly failure: string | undefined;
}

export async function untested({ read }: HostReader): Promise<Untested | undefined> {
  const text = await read(fileText(NOTE));
  if (text === undefined) return undefined;
  const [state, ...failures] = linesOf(text);
  return { isNew: state === 'new', failure: failures.at(-1) };
}

/** A full disk must not block its own repair, so a note that cannot be written fails nothing. */
export async function noteUntested(host: HostWriter, state: 'new' | 'changed', failure?: string): Promise<void> {
  await host.attempt(sh`
    mkdir -p ${dirname(NOTE)} && { [ -s ${NOTE} ] || echo ${state} >${NOTE}; }
    ${failure === undefined ? [] : sh`sed -i '2,$d' ${NOTE} && printf '%s\n' ${failure} >>${NOTE}`}`);
}

export async function noteTested({ run }: HostWriter): Promise<void> {
  await run(sh`rm -f ${NOTE}`);
}

export const resetNote: Task = task('reset-network-proof', 'Forget that a test of the network is due', () =>
  withChangeOptions({ risk: 'remove' }, file({ path: NOTE, content: null })),
);

/** Whether this run ends with the test, and the hosts that it has changed. */
export const thisRun = (): { proves: boolean; changed: Set<string> } => ({ proves: false, changed: new Set() });

/** The tasks of `up` that touch neither a node nor the network. A task that is not listed is taken to. */
const APART =
  /^(adoption|leftover-cordon|user-kubeconfig|node-settings|node-admission|file-modes|encryption-keys|(en|de)crypt-secrets|rotate-key|db2|bundle-.*|upgrade-(images|downloads)|registry-logins|(old-)?control-plane-files|etcd-owner|kubelet-approver|storage(-folder)?|metrics|ingress|dashboard|headlamp|dse(-.*)?|certificate-timer|.*-snapshots?)$/;

function touchesNetwork(id: string, inventory: Inventory): boolean {
  return id === 'manifests' || id === 'helm' ? !podNetwork(inventory) : !APART.test(id);
}

async function noteChange(context: ApplyContext): Promise<void> {
  const { changed } = context.once(thisRun);
  if (changed.has(context.host.name)) return;
  changed.add(context.host.name);
  const { joined, controlPlane } = await context.read(membership);
  await noteUntested(context, joined || controlPlane ? 'changed' : 'new');
}

/** The same task, whose changes to a node make the test of the network due. */
export function withProofDue(original: Task): Task {
  const applies = ({ once, inventory }: FleetReader): boolean =>
    once(thisRun).proves && touchesNetwork(original.id, inventory);
  return {
    ...original,
    async resources(context) {
      if (!isNode(context.host) || !applies(context)) return original.resources(context);
      const resources = await resourcesOf({ ...original, guards: [] }, context);
      const noted = (change: Change): Change => ({
        ...change,
        async apply(turn) {
          if (!change.passive) await noteChange(turn);
          return change.apply(turn);
        },
      });
      const noting =
        (resource: Resource): Resource =>
        async (reader) =>
          (await resource(reader)).map(noted);
      return 'skip' in resources ? resources : resources.map(noting);
    },
  };
}
