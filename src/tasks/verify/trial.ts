import type { ApplyContext } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { readiness } from '../../facts/nodes.js';
import { isNode } from '../../inventory/model.js';
import { lines, sh, type Script } from '../../ssh/script.js';
import { controlPlanes, nodeOf, type LiveCluster } from '../kubernetes/cluster.js';
import { PROBE_PORT, probeClient, withProbes, type Probe } from './probes.js';

const AT_A_TIME = 16;
const TRIES = 4;

/** What went wrong in each test, a line a fault. */
export interface Faults {
  readonly pods: readonly string[];
  readonly dns: readonly string[];
  readonly service: readonly string[];
}

/** For a test, a cluster that does not answer is a failure and no reason to skip. */
export async function answeringCluster(context: ApplyContext): Promise<LiveCluster> {
  const planes = await controlPlanes(context);
  const cluster = planes.find(({ api }) => api)?.api;
  if (cluster) return cluster;
  const reasons = planes.map(({ host, problem }) => `${host.name}: ${problem}`).join('; ');
  throw new StepError(`no control plane answers (${reasons})`, {
    hint: '`provision up` builds or repairs the cluster.',
  });
}

/** Runs all three tests on one set of pods. Each pod calls the next node's, so the cost is linear in nodes. */
export async function runTrial(context: ApplyContext): Promise<Faults> {
  const cluster = await answeringCluster(context);
  const { nodes, absent } = participants(context, cluster);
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
    const { stdout } = await context
      .on(cluster.via)
      .attempt(lines([...scripts, fromHost.script, sh`wait`]), { timeoutSeconds });
    const output = stdout.toString().split('\n');

    const failed = (test: keyof Faults): string[] =>
      calls.flatMap(({ probe, faults }, index) => {
        if (output.includes(`${index} passed ${test}`)) return [];
        if (output.includes(`${index} started`)) return faults[test];
        const cause = output.findLast((line) => line.startsWith(`${index} `))?.replace(/^\d+ /, '');
        return `cannot run a command in the pod on ${probe.node}: ${cause ?? 'no answer'}`;
      });
    return {
      pods: [...absent, ...failed('pods')],
      dns: failed('dns'),
      service: [...failed('service'), ...(output.includes('host passed') ? [] : [fromHost.fault])],
    };
  });
}

/** All Nodes, or under `--limit` the chosen ones and a control plane to talk to. */
function participants(
  { inventory, selected }: ApplyContext,
  cluster: LiveCluster,
): { nodes: string[]; absent: string[] } {
  const hosts = selected.filter(isNode);
  const chosen = new Set([cluster.via, ...hosts].map((host) => nodeOf(cluster, host)));
  const nodes = cluster.nodes.filter((node) => selected.length === inventory.hosts.length || chosen.has(node));
  return {
    nodes: nodes.filter((node) => readiness(node) === true).map(({ metadata }) => metadata.name),
    absent: [
      ...hosts.filter((host) => !nodeOf(cluster, host)).map(({ name }) => `${name} has not joined the cluster`),
      ...nodes
        .filter((node) => readiness(node) !== true)
        .map((node) => `${node.metadata.name} is not Ready: ${readiness(node)}`),
    ],
  };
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
    try() { for _ in $(seq ${TRIES}); do "$2" "$3" "$4" >/dev/null 2>&1 && echo "passed $1" && return; sleep 1; done; }
    fetch() { [ "$(timeout 3 wget -Y off -qO- "http://$1:${PROBE_PORT}/node" | tail -n 1)" = "$2" ]; }
    resolve() { timeout 3 nslookup -type=a "$1." | grep -F "$2"; }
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
    script: sh`for _ in $(seq ${TRIES}); do timeout 3 bash -c ${connect.source} && echo 'host passed' && break; sleep 1; done`,
    fault: `${node ?? 'the control plane'} itself cannot reach a Service (${service.address}) whose pod is on ${service.node}`,
  };
}
