import pLimit, { type LimitFunction } from 'p-limit';
import { clusterToCompare } from '../../cluster/api-needed.js';
import { isDrainedNode } from '../../cluster/drained.js';
import { API_RETRY } from '../../cluster/kubeadm.js';
import {
  collect,
  controlPlanes,
  nodeOf,
  requireCluster,
  type ControlPlane,
  type LiveCluster,
} from '../../cluster/live.js';
import { NETWORK_IS_OFF, podNetwork } from '../../cluster/networks/index.js';
import { hasAnyNetwork } from '../../cluster/networks/presence.js';
import { clusterView, type ClusterView } from '../../cluster/objects/live.js';
import { hintFor } from '../../cluster/paths/hints.js';
import { kubeletFault } from '../../cluster/paths/kubelets.js';
import { withPodTests, type Member, type NetworkTest } from '../../cluster/paths/pod-traffic.js';
import { NODES } from '../../cluster/ports.js';
import { roundNote } from '../../cluster/rounds.js';
import { rolloutTimeout } from '../../cluster/settings/addons.js';
import type { ApplyContext, CheckContext, FleetReader } from '../../engine/context.js';
import { Blocked, ifReachable, StepError } from '../../engine/errors.js';
import { skip, task, type Task, type Wanted } from '../../engine/task.js';
import { readiness } from '../../facts/kubectl.js';
import { isNode, type Host } from '../../inventory/model.js';
import { change } from '../../resources/compose.js';
import { admittedEntries } from '../../resources/firewall.js';
import { isMember } from './node-paths.js';
import { noteTested, noteUntested, thisRun, untested } from './untested.js';

/** Routes and Service rules reach a node a little after it is Ready, and much later on a busy host. */
const PATIENCE_SECONDS = 90;
const FEWEST_TRIES = 3;
const MOST_LINES = 15;

export const networkProof: Task = {
  ...task('network-proof', 'Test the network', plan),
  prepare(fleet) {
    fleet.once(thisRun).proves = true;
    return Promise.resolve();
  },
};

async function plan(context: CheckContext): Promise<Wanted> {
  const due = await collect(context.selected.filter(isNode), async (host) => {
    const [note, member] = await Promise.all([ifReachable(untested(context.on(host))), isMember(context, host)]);
    // A host whose note could not be written counts too.
    return member && (note || context.once(thisRun).changed.has(host.name)) ? [{ host, isNew: note?.isNew }] : [];
  });
  if (due.length === 0) return [];
  const [view] = await Promise.all([clusterView(context), clusterToCompare(context)]);
  if (!view) return skip('no API server answers');
  const newHosts = due.flatMap(({ host, isNew }) => (isNew ? host : []));
  const obstacle = await obstacleTo(context, view, newHosts);
  if (obstacle) {
    context.warn(`the network was not tested, as ${obstacle}`);
    return skip(obstacle);
  }
  return change({
    summary: "test pod traffic across nodes, DNS, a Service, and the API server's way to each kubelet",
    passive: true,
    apply: prove,
  });
}

/** Tests share their pods' names, so workers that come back together are tested one after another. */
const proofQueue = (): LimitFunction => pLimit(1);

/** For `patch` and `reboot`, so that an update which breaks the network halts them at the first node. */
export const nodeProof = task('node-proof', "Test the node's network", async (context) => {
  const { host, inventory, read } = context;
  const [round, member] = await Promise.all([read(roundNote), isMember(context, host)]);
  if (!round || !member) return [];
  return change({
    summary: `test pod traffic to and from ${host.name}, DNS and a Service`,
    passive: true,
    apply: (turn) =>
      turn.once(proofQueue)(async () => {
        const view = await clusterView(turn);
        if (!view) throw new Blocked('no API server answers');
        // The control plane that runs the test takes part anyway.
        const isPeer = (other: Host): boolean => other.name !== host.name && isInService(view, other);
        const peer =
          view.via.name === host.name ? (turn.selected.find(isPeer) ?? inventory.hosts.find(isPeer)) : undefined;
        const pair = { ...turn, selected: peer ? [host, peer] : [host] };
        const obstacle = await obstacleTo(pair, view, []);
        return obstacle ? turn.warn(`the network was not tested, as ${obstacle}`) : prove(pair);
      }),
  });
});

/** Why a test could only fail, for a reason that the user has chosen. */
async function obstacleTo(
  fleet: FleetReader,
  cluster: ClusterView,
  newHosts: readonly Host[],
): Promise<string | undefined> {
  const { inventory } = fleet;
  if (!podNetwork(inventory) && !(await hasAnyNetwork(fleet, cluster))) {
    return `${NETWORK_IS_OFF} and there is no other pod network`;
  }
  const outside = inventory.hosts.filter((host) => !isSelected(fleet, host) && isInService(cluster, host));
  const joined = newHosts.filter((host) => nodeOf(cluster, host));
  // A worker beyond --limit is not asked, and is taken to filter as the new node does.
  const strangers = await collect(joined, (host) =>
    collect(outside, async (peer) => {
      const asked = peer.roles.includes('control-plane');
      const admitted = await ifReachable(admittedEntries(fleet.on(asked ? peer : host), NODES));
      return admitted && !(asked && admitted.includes(host.address)) ? [host.name] : [];
    }),
  );
  const [stranger] = strangers;
  return stranger && `nodes beyond --limit may not admit ${stranger} yet; \`provision up\` without --limit tests it`;
}

function isSelected({ selected }: FleetReader, host: Host): boolean {
  return selected.some(({ name }) => name === host.name);
}

function isInService(cluster: LiveCluster, host: Host): boolean {
  const node = isNode(host) ? nodeOf(cluster, host) : undefined;
  return node !== undefined && readiness(node) === true && !isDrainedNode(node);
}

/** The selected nodes that can take part, and under `--limit` a control plane for them to talk to. */
function participants(context: ApplyContext, cluster: LiveCluster): Promise<Member[]> {
  const hosts = context.inventory.hosts.filter(
    (host) => isNode(host) && (isSelected(context, host) || host.name === cluster.via.name),
  );
  return collect(hosts, async (host) => {
    const node = nodeOf(cluster, host);
    // The run has reported a host that is out of reach or could not join, unless tags left its steps out.
    if (!node || !(await ifReachable(context.on(host).loginUser()))) return [];
    if (readiness(node) === true) return [{ host, node: node.metadata.name }];
    context.warn(`the network was not tested on ${host.name}, as it is not Ready`);
    return [];
  });
}

async function prove(context: ApplyContext): Promise<void> {
  const [cluster, planes] = await Promise.all([requireCluster(context), controlPlanes(context)]);
  const members = await participants(context, cluster);
  const own = members.filter(({ host }) => isSelected(context, host));
  // So that a later run with --limit cannot settle the matter for all.
  const noteOnAll = (failure?: string): Promise<unknown> =>
    Promise.all(own.map(({ host }) => ifReachable(noteUntested(context.on(host), 'changed', failure))));
  await noteOnAll();

  const kubelets = kubeletTests(context, planes, members);
  const tested = new Set(members);
  const leftOut = (member: Member, reason: string): void => {
    tested.delete(member);
    context.warn(`the network was not tested on ${member.host.name}, as ${reason}`);
  };
  try {
    await throughApiRestarts(context, () =>
      withPodTests(context, cluster.via, members, leftOut, (tests) => pass(context, [...tests, ...kubelets])),
    );
  } catch (error) {
    if (error instanceof StepError) await noteOnAll(error.message);
    throw error;
  }
  if (tested.size === 1 && cluster.nodes.filter((node) => readiness(node) === true).length > 1) {
    return context.warn('pod traffic across nodes was not tested, as only one node took part');
  }
  await Promise.all(own.filter((member) => tested.has(member)).map(({ host }) => noteTested(context.on(host))));
}

function kubeletTests(
  context: ApplyContext,
  planes: readonly ControlPlane[],
  members: readonly Member[],
): NetworkTest[] {
  return planes
    .filter(({ api }) => api)
    .flatMap(({ host }) =>
      members.map(({ node }): NetworkTest => ({ kind: 'kubelet', fault: () => kubeletFault(context, host, node) })),
    );
}

/** The run may just have restarted an API server or etcd, whose first moments say nothing about the network. */
function throughApiRestarts(context: ApplyContext, action: () => Promise<void>): Promise<void> {
  return context.waitFor('the API server', API_RETRY.seconds, () =>
    action().then(
      () => true,
      (error: unknown) => {
        const text = error instanceof StepError && !error.hint ? `${error.message}\n${error.output ?? ''}` : '';
        if (API_RETRY.on.test(text)) return text;
        throw error;
      },
    ),
  );
}

/** Tries each test until it has passed once. */
async function pass(context: ApplyContext, tests: readonly NetworkTest[]): Promise<void> {
  const seconds = Math.min(context.inventory.get(rolloutTimeout), PATIENCE_SECONDS);
  const deadline = performance.now() + seconds * 1000;
  let left = tests;
  let tries = 0;
  await context.waitFor('the network', Infinity, async () => {
    const failed = await collect(left, async (test) => {
      const text = await test.fault();
      return text === undefined ? [] : [{ test, text }];
    });
    left = failed.map(({ test }) => test);
    // Services and DNS rest on pod traffic, so its faults come first.
    const [first, ...others] = failed.toSorted(
      (a, b) => Number(b.test.kind === 'pods') - Number(a.test.kind === 'pods'),
    );
    if (!first) return true;
    if (++tries < FEWEST_TRIES || performance.now() < deadline) return first.text;
    const more = others.length > MOST_LINES ? [`and ${others.length - MOST_LINES} more`] : [];
    const output = [...others.slice(0, MOST_LINES).map(({ text }) => text), ...more].join('\n') || undefined;
    throw new StepError(first.text, { output, hint: hintFor(first.test.kind, context.inventory) });
  });
}
