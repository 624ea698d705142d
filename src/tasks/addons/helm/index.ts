import { bundleOf } from '../../../bundle/settings.js';
import { clusterToCompare } from '../../../cluster/api-needed.js';
import { lackedBy } from '../../../cluster/bundled/lacks.js';
import type { Artifact, Feature, StatusItem } from '../../../cluster/feature.js';
import { collect, controlPlanes, liveCluster, requireCluster } from '../../../cluster/live.js';
import { lacksNetwork } from '../../../cluster/networks/index.js';
import { clusterView, ownedBy, type ClusterView } from '../../../cluster/objects/live.js';
import { namesOf, type Manifest } from '../../../cluster/objects/object.js';
import { kubernetesObjects } from '../../../cluster/objects/resource.js';
import { sourceArtifacts } from '../../../cluster/objects/sources.js';
import { clusterTest } from '../../../cluster/proof.js';
import { rolloutStatus } from '../../../cluster/rollout/verdict.js';
import { rolloutChange } from '../../../cluster/rollout/wait.js';
import { isRolledOut, isWorkload } from '../../../cluster/rollout/workload.js';
import { hasCluster } from '../../../cluster/settings/kubernetes.js';
import type { CheckContext, FleetReader } from '../../../engine/context.js';
import { StepError } from '../../../engine/errors.js';
import { skip, task, type Change, type Resource, type Task, type Write } from '../../../engine/task.js';
import type { Inventory } from '../../../inventory/model.js';
import { consentTo, quietly } from '../../../resources/compose.js';
import { uninstall, upgrade } from './commands.js';
import { inspect, valuesDiff, whatChanged } from './difference.js';
import { chartOf, dataHoldersOf, installedReleases, objectsOf, type Installed } from './installed.js';
import { asksRegistry, imagesLacked, lacksOf, releaseImages, rendered } from './offline.js';
import { archiveFor, helmInstalled, helmLackedBy } from './program.js';
import { helmSettings, isLocal, isOci, labelOf, programSettings } from './settings.js';
import { descriptionOf, loadReleases, type Wanted } from './wanted.js';

/** It is found with the add-ons' objects, so a cluster that never had a release from provision is not searched for any. */
const MARKER: Manifest = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'provision-helm', namespace: 'kube-system' },
};

const marker = (objects: Manifest[]): Resource =>
  quietly('note whether provision has Helm releases', kubernetesObjects({ name: 'helm', objects, prune: true }));

async function installation(wanted: Wanted): Promise<Write> {
  const { chart, repo, version } = wanted;
  const summary = `install the release ${labelOf(wanted)} of ${[chart, version, repo && `from ${repo}`].filter(Boolean).join(' ')}`;
  return { summary, diff: await valuesDiff(wanted), apply: (host) => upgrade(host, wanted) };
}

async function releaseChanges(
  context: CheckContext,
  view: ClusterView,
  wanted: Wanted,
  installed?: Installed,
): Promise<Change[]> {
  if (!installed) return [await installation(wanted)];
  const { status, description } = installed.info;
  const { live, drift } = await inspect(context, view.via, installed);
  const bundle = await bundleOf(context);
  const reasons = [
    status !== 'deployed' && `revision ${installed.version} is ${status}`,
    status === 'deployed' && description !== descriptionOf(wanted) && whatChanged(wanted, installed),
    drift?.text,
    bundle && asksRegistry(bundle, objectsOf(installed)) && 'its pods would ask a registry at each start',
  ].filter(Boolean);
  if (reasons.length === 0) {
    const pending = live.filter(isWorkload).filter((workload) => !isRolledOut(workload));
    return pending.length > 0 ? [rolloutChange(pending)] : [];
  }
  const label = labelOf(wanted);
  // As for other objects, a database is not restarted unasked. Only Helm's render could tell whether it will be.
  const stateful = live.filter(({ kind }) => kind === 'StatefulSet');
  return [
    ...(installed.isOurs ? [] : [consentTo('adopt', `take over the release ${label}, and replace its values`)]),
    ...(stateful.length > 0
      ? [consentTo('restart', `let Helm restart the pods of ${namesOf(stateful)}, if they change`)]
      : []),
    {
      summary: `upgrade the release ${label}: ${reasons.join('; ')}`,
      diff: (await valuesDiff(wanted, installed)) + (drift?.diff ?? '') || undefined,
      apply: (host) => upgrade(host, wanted, installed),
    },
  ];
}

function removal(release: Installed): Change {
  const holders = dataHoldersOf(release);
  const loss = holders.length > 0 ? `, with ${namesOf(holders)} and all that is in it` : '';
  return {
    summary: `uninstall the release ${labelOf(release)}${loss}`,
    risk: 'remove',
    apply: (host) => uninstall(host, release),
  };
}

/** Refuses with all that the bundle lacks for Helm to run, and for the releases that are to change. */
async function requireBundled(
  context: CheckContext,
  changing: readonly Wanted[],
  view?: ClusterView,
  installed: readonly Installed[] = [],
): Promise<void> {
  const bundle = await bundleOf(context);
  if (!bundle) return;
  const [program, ofReleases] = await Promise.all([
    helmLackedBy(bundle, context, view?.via ?? context.host),
    collect(changing, async (one) => {
      const objects = view && (await rendered(context, bundle, view, one));
      return objects ? imagesLacked(bundle, objects, among(installed, one)) : lacksOf(bundle, one);
    }),
  ]);
  if (program.length + ofReleases.length > 0) throw lackedBy(bundle, [...program, ...ofReleases]);
}

function among(installed: readonly Installed[], wanted: Wanted): Installed | undefined {
  return installed.find((found) => labelOf(found) === labelOf(wanted));
}

/** Without `prune`, other releases are left as they are. */
function releases(wanted: readonly Wanted[], prune: boolean): Resource {
  const resource: Resource = async (context) => {
    const [view] = await Promise.all([clusterView(context), clusterToCompare(context)]);
    if (!view) {
      const apply: Change['apply'] = async (turn) => {
        await requireCluster(turn);
        await turn.converge([resource]);
      };
      const isNew = !(await controlPlanes(context)).some(({ membership }) => membership?.controlPlane);
      if (!isNew)
        return [{ summary: 'check the releases once the API server answers', passive: true, deferred: true, apply }];
      await requireBundled(context, wanted);
      return collect(wanted, async (one) => [{ ...(await installation(one)), deferred: true, apply }]);
    }
    const installed = await installedReleases(context, view.via, wanted);
    const changesOf = await Promise.all(wanted.map((one) => releaseChanges(context, view, one, among(installed, one))));
    const changes = [
      // An old release may hold an object or a port that a new one needs.
      ...installed.filter((one) => prune && !wanted.some((other) => labelOf(other) === labelOf(one))).map(removal),
      ...changesOf.flat(),
    ];
    const writes = (some: readonly Change[] = []): boolean => some.some(({ passive }) => !passive);
    if (!writes(changes)) return changes;
    const changing = wanted.filter((_, index) => writes(changesOf[index]));
    await requireBundled(context, changing, view, installed);
    return [...(await helmInstalled(context, view.via)), ...changes];
  };
  return resource;
}

const prepare: Task['prepare'] = async (fleet) => void (await fleet.once(loadReleases));

const helmTask = task('helm', 'Install the Helm releases', async (context) => {
  const [view, wanted] = await Promise.all([
    clusterView(context),
    context.once(loadReleases),
    clusterToCompare(context),
  ]);
  if (wanted.length > 0) return [marker([MARKER]), releases(wanted, true)];
  return ownedBy('helm', view).length > 0 ? [releases([], true), marker([])] : skip('addons.helm lists no release');
});

/** The pod network must come before the other add-ons, whose pods need it. */
const networkTask = task('helm-network', "Install your pod network's Helm release", async (context) => {
  const networks = (await context.once(loadReleases)).filter(({ podNetwork }) => podNetwork);
  if (networks.length === 0 || !lacksNetwork(context.inventory, await liveCluster(context))) return [];
  return [marker([MARKER]), releases(networks, false)];
});

async function healthOf(
  fleet: FleetReader,
  view: ClusterView,
  release: Installed | undefined,
): Promise<Pick<StatusItem, 'state' | 'detail'>> {
  if (!release) return { state: 'failed', detail: 'not installed' };
  const about = `${chartOf(release)}, revision ${release.version}`;
  if (release.info.status !== 'deployed') return { state: 'failed', detail: `${about}, is ${release.info.status}` };
  const { state, detail } = await rolloutStatus(
    fleet,
    view,
    objectsOf(release).filter(({ kind }) => kind !== 'Job'),
  );
  return { state, detail: `${about}; ${detail}` };
}

async function status(fleet: FleetReader): Promise<StatusItem[]> {
  const [view, wanted] = [await clusterView(fleet), fleet.inventory.get(helmSettings)];
  if (!view || wanted.length + ownedBy('helm', view).length === 0) return [];
  const installed = new Map((await installedReleases(fleet, view.via, wanted)).map((one) => [labelOf(one), one]));
  const names = wanted.map(labelOf);
  const detail = 'no longer in the inventory; `provision up` uninstalls it';
  return collect([...new Set([...names, ...installed.keys()])], async (name): Promise<StatusItem[]> => [
    {
      kind: 'release',
      name,
      ...(names.includes(name) ? await healthOf(fleet, view, installed.get(name)) : { state: 'warning', detail }),
    },
  ]);
}

const verifyTask = task('verify-helm', 'Test the Helm releases', ({ inventory }) => {
  if (inventory.get(helmSettings).length === 0) return skip('addons.helm lists no release');
  return clusterTest('each release is deployed, its objects are there and its pods are ready', async (context) => {
    const faults = (await status(context)).flatMap(({ name, state, detail }) =>
      state === 'failed' ? `${name}: ${detail}` : [],
    );
    if (faults.length > 0)
      throw new StepError(faults.join('; '), { hint: '`provision up` repairs it, or tells why it cannot.' });
  });
});

function artifacts(inventory: Inventory): Artifact[] {
  const wanted = hasCluster(inventory) ? inventory.get(helmSettings) : [];
  const program = wanted.length > 0 && archiveFor(inventory, 'x86_64');
  const note = '`helm template` shows the images of the chart';
  return [
    ...(program ? sourceArtifacts(program).map((one) => ({ ...one, note: 'unless a control plane has Helm 4' })) : []),
    ...wanted.flatMap((release): Artifact[] => {
      const { chart, repo, version } = release;
      const name = isLocal(release) || isOci(chart) ? chart : `${repo?.replace(/\/$/, '')}/${chart}`;
      return [{ kind: 'chart', name: version ? `${name}:${version}` : name, note }];
    }),
  ];
}

export const helm: Feature = {
  sections: [helmSettings, programSettings],
  tasks: [
    { ...networkTask, prepare },
    { ...helmTask, prepare },
    { ...verifyTask, guards: [] },
  ],
  status,
  nodeImages: releaseImages,
  artifacts,
  readFiles: (inventory) => loadReleases({ inventory }).then(() => []),
};
