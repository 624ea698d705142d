import { images, type Feature } from '../../cluster/feature.js';
import { nodeOf, type LiveCluster } from '../../cluster/live.js';
import { hintFor } from '../../cluster/paths/hints.js';
import { kubeletFault } from '../../cluster/paths/kubelets.js';
import { PROBE_PORT, probeClient, withProbes, type Probe } from '../../cluster/probes.js';
import { answeringCluster, hostTest } from '../../cluster/proof.js';
import { verifySettings } from '../../cluster/settings/addons.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import type { ApplyContext, FleetReader } from '../../engine/context.js';
import { ifReachable, StepError } from '../../engine/errors.js';
import { task, type Task } from '../../engine/task.js';
import { readiness } from '../../facts/kubectl.js';
import { isNode } from '../../inventory/model.js';
import { lines, sh, type Script } from '../../ssh/script.js';

const AT_A_TIME = 16;
/** kube-proxy takes a moment to learn of a new Service. */
const TRY_SECONDS = 15;

/** `try NAME COMMAND...` prints "passed NAME" once the command succeeds. For busybox and bash alike. */
const defineTry = sh`try() {
  name=$1 end=$(($(date +%s) + ${TRY_SECONDS})); shift
  until "$@" >/dev/null 2>&1; do [ "$(date +%s)" -lt $end ] || return; sleep 1; done
  echo "passed $name"
}`;

/** What went wrong in each test, one line for each fault. */
type Faults = Record<'pods' | 'dns' | 'service', readonly string[]>;

/** `absent`: why each node that could not take part could not. */
type Results = Faults & { readonly absent: readonly string[] };

/** Runs all three tests on one set of pods. Each pod calls the next node's, so the cost is linear in nodes. */
async function runNetworkTests(context: ApplyContext): Promise<Results> {
  const cluster = await answeringCluster(context);
  const { nodes, absent } = await participants(context, cluster);
  if (nodes.length === 0) throw new StepError(absent.join('; '));
  const serviceTypes = nodes.slice(0, 2).map(() => 'ClusterIP' as const);

  return withProbes(context, cluster.via, { nodes, serviceTypes }, async (probes) => {
    context.progress(`testing from ${probes.length} pods`);
    const domain = cluster.config?.networking?.dnsDomain ?? 'cluster.local';
    const calls = probes.map((probe, index) => callsOf(probe, probes, index, domain));
    const scripts = calls.map(
      ({ probe, script }, index) => sh`
      { ${probeClient} exec ${probe.pod} -- sh -c ${script.source} 2>&1 | sed ${`s/^/${index} /`}; } &
      ${(index + 1) % AT_A_TIME === 0 ? sh`wait` : []}`,
    );
    const fromHost = hostCall(probes, nodeOf(cluster, cluster.via)?.metadata.name);
    const timeoutSeconds = 90 * Math.ceil(probes.length / AT_A_TIME);
    const all = lines([...scripts, fromHost.script, sh`wait`]);
    const { stdout } = await context.on(cluster.via).attempt(all, { timeoutSeconds });
    const output = stdout.toString().split('\n');

    const failed = (test: keyof Faults): string[] =>
      calls.flatMap(({ probe, faults }, index) => {
        if (output.includes(`${index} passed ${test}`)) return [];
        if (output.includes(`${index} started`)) return faults[test];
        const cause = output.findLast((line) => line.startsWith(`${index} `))?.replace(/^\d+ /, '');
        return `cannot run a command in the pod on ${probe.node}: ${cause ?? 'no answer'}`;
      });
    return {
      absent,
      pods: [...absent, ...failed('pods')],
      dns: failed('dns'),
      service: [...failed('service'), ...(output.includes('passed host') ? [] : [fromHost.fault])],
    };
  });
}

/** All Nodes, or under `--limit` the chosen ones and a control plane to talk to. */
async function participants(fleet: FleetReader, cluster: LiveCluster): Promise<{ nodes: string[]; absent: string[] }> {
  const { inventory, selected } = fleet;
  const hosts = selected.filter(isNode);
  const hostOf = new Map([cluster.via, ...hosts].map((host) => [nodeOf(cluster, host), host]));
  const nodes = cluster.nodes.filter((node) => selected.length === inventory.hosts.length || hostOf.has(node));
  const names = nodes.map(({ metadata }) => metadata.name);
  // A Node stays Ready for most of a minute after its host has died, and a pod there would be waited for in vain.
  const faults = await Promise.all(
    nodes.map(async (node) => {
      const { name } = node.metadata;
      if (readiness(node) !== true) return `${name} is not Ready: ${readiness(node)}`;
      const host = hostOf.get(node);
      if (host && !(await ifReachable(fleet.on(host).loginUser()))) return `${host.name} is out of reach`;
      // One slow answer is no fault.
      return (await kubeletFault(fleet, cluster.via, name)) && kubeletFault(fleet, cluster.via, name);
    }),
  );
  const absent = [
    ...hosts.filter((host) => !nodeOf(cluster, host)).map(({ name }) => `${name} has not joined the cluster`),
    ...faults.filter((fault) => fault !== undefined),
  ];
  return { nodes: names.filter((_, index) => faults[index] === undefined), absent };
}

function serviceAwayFrom(node: string | undefined, probes: readonly Probe[]): { node: string; address: string } {
  const served = probes.filter(({ service }) => service);
  const target = served.find((probe) => probe.node !== node) ?? served[0];
  return { node: target?.node ?? '', address: target?.service?.spec?.clusterIP ?? '' };
}

interface Calls {
  readonly probe: Probe;
  readonly script: Script;
  readonly faults: Readonly<Record<keyof Faults, string>>;
}

function callsOf(probe: Probe, probes: readonly Probe[], index: number, domain: string): Calls {
  const next = probes[(index + 1) % probes.length] ?? probe;
  const service = serviceAwayFrom(probe.node, probes);
  const name = `kubernetes.default.svc.${domain}`;
  // The page is many packets long, so that a wrong MTU shows too.
  const script = sh`
    echo started
    ${defineTry}
    fetch() { [ "$(timeout 3 wget -Y off -qO- "http://$1":${PROBE_PORT}/node | tail -n 1)" = "$2" ]; }
    resolve() { timeout 3 nslookup -type=a "$1." | grep -Fw "$2"; }
    try pods fetch ${next.address} ${next.node} &
    try dns resolve ${name} "$KUBERNETES_SERVICE_HOST" &
    try service fetch ${service.address} ${service.node} &
    wait`;
  const faults = {
    pods: `the pod on ${probe.node} cannot reach the pod on ${next.node} (${next.address})`,
    dns: `the pod on ${probe.node} cannot resolve ${name}`,
    service: `the pod on ${probe.node} cannot reach a Service (${service.address}) whose pod is on ${service.node}`,
  };
  return { probe, script, faults };
}

/** A node's own calls are masqueraded, as those to a NodePort are, and can fail where a pod's pass. */
function hostCall(probes: readonly Probe[], node: string | undefined): { script: Script; fault: string } {
  const service = serviceAwayFrom(node, probes);
  const connect = sh`: <>/dev/tcp/${service.address}/${PROBE_PORT}`;
  return {
    script: sh`${defineTry}; try host timeout 3 bash -c ${connect.source}`,
    fault: `${node ?? 'the control plane'} itself cannot reach a Service (${service.address}) whose pod is on ${service.node}`,
  };
}

/** The first step runs all three tests on one set of pods, and the others read their part of the results. */
const sharedResults = (): { faults?: Promise<Results> } => ({});

function networkTest(test: keyof Faults, summary: string): Task['resources'] {
  return () =>
    hostTest(summary, async (context) => {
      const faults = await (context.once(sharedResults).faults ??= runNetworkTests(context));
      const [first, ...others] = faults[test];
      const output = others.join('\n') || undefined;
      if (!first) return;
      const hint = faults.absent.includes(first) ? '`provision doctor` says why.' : hintFor(test, context.inventory);
      throw new StepError(first, { output, hint });
    });
}

const pods = networkTest('pods', 'a pod on each node reaches a pod on the next');
const service = networkTest('service', 'a pod on each node reaches a Service across nodes');
const dns = networkTest('dns', 'a pod on each node resolves kubernetes.default');

export const verify: Feature = {
  sections: [verifySettings],
  // The tests remove what they create, so they may run on a cluster that is not adopted.
  guards: [],
  tasks: [
    task('verify-pod-network', 'Send traffic between pods', pods),
    task('verify-service', 'Call a Service', service),
    task('verify-dns', 'Resolve a name in a pod', dns),
  ],
  nodeImages: ({ inventory }) => Promise.resolve([{ name: inventory.get(verifySettings).image }]),
  artifacts: (inventory) => (hasCluster(inventory) ? images(inventory.get(verifySettings).image) : []),
};
