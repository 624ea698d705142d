import { nodeOf, type LiveCluster } from '../../../cluster/live.js';
import { PROBE_NAMESPACE, PROBE_POLICY, PROBE_PORT, withProbes, type Probe } from '../../../cluster/probes.js';
import { clusterTest } from '../../../cluster/proof.js';
import type { ApplyContext, FleetReader } from '../../../engine/context.js';
import { StepError } from '../../../engine/errors.js';
import type { Resource } from '../../../engine/task.js';
import { kubectl, readiness } from '../../../facts/kubectl.js';
import { lines, sh, type Script } from '../../../ssh/script.js';
import { usersPolicies, type Policy } from './policies.js';

const AT_A_TIME = 16;
/** An enforcer that has just started first reads all the cluster's pods. */
const TRY_SECONDS = 45;
/** Every cluster has these, so the test needs no namespace of its own, which would take long to remove. */
const NAMESPACES = [PROBE_NAMESPACE, 'kube-public', 'kube-node-lease', 'default'];

interface Pair {
  readonly client: Probe;
  readonly server: Probe;
}

/** Policies add up, so one that lets something in to any pod would outvote the test's deny rule. */
function mayAdmitProbes({ spec: { podSelector = {}, ingress = [] } }: Policy): boolean {
  const { matchLabels = {}, matchExpressions = [] } = podSelector;
  const needsLabel = matchExpressions.some(({ operator }) => operator === 'In' || operator === 'Exists');
  return ingress.length > 0 && Object.keys(matchLabels).length === 0 && !needsLabel;
}

async function testNamespace(fleet: FleetReader, cluster: LiveCluster): Promise<string> {
  const taken = (await usersPolicies(fleet, cluster)).filter(mayAdmitProbes).map(({ metadata }) => metadata.namespace);
  const free = NAMESPACES.find((namespace) => !taken.includes(namespace));
  if (free) return free;
  throw new StepError(`cannot test a deny rule, as policies admit traffic to all pods of ${NAMESPACES.join(', ')}`, {
    hint: 'Take that policy out of kube-public, which holds no pods.',
  });
}

/** The Ready Nodes, or under `--limit` the chosen ones. The test of the pod network reports the others. */
function testedNodes({ inventory, selected }: FleetReader, cluster: LiveCluster): string[] {
  const chosen = new Set(selected.map((host) => nodeOf(cluster, host)));
  return cluster.nodes
    .filter((node) => readiness(node) === true && (selected.length === inventory.hosts.length || chosen.has(node)))
    .map(({ metadata }) => metadata.name);
}

/** Prints "yes" once the server answers, or has twice in a row not answered, and "no" if that never happens. */
function awaitCall({ server }: Pair, passes: boolean): Script {
  return sh`
    fetch() { [ "$(timeout 2 wget -Y off -qO- ${`http://${server.address}:${PROBE_PORT}/node`} | tail -n 1)" = ${server.node} ]; }
    end=$(($(date +%s) + ${TRY_SECONDS}))
    until ${passes ? sh`fetch` : sh`! fetch && ! fetch`}; do
      [ "$(date +%s)" -lt $end ] || { echo no; exit; }
      sleep 1
    done 2>/dev/null
    echo yes`;
}

/** Each node gets a pair of its own, as between two nodes one working enforcer would hide a broken one. */
async function testDenyRule(context: ApplyContext, cluster: LiveCluster): Promise<void> {
  const nodes = testedNodes(context, cluster);
  if (nodes.length === 0) throw new StepError('no node is Ready to run the test pods');
  const namespace = await testNamespace(context, cluster);
  const { run, attempt } = context.on(cluster.via);
  const inNamespace = sh`${kubectl} -n ${namespace}`;
  const setIngress = (ingress: readonly object[]): Promise<unknown> =>
    run(
      sh`${inNamespace} patch networkpolicy ${PROBE_POLICY} --type=merge -p ${JSON.stringify({ spec: { ingress } })}`,
    );

  const spec = { namespace, nodes: nodes.flatMap((node) => [node, node]), serviceTypes: [] };
  await withProbes(context, cluster.via, spec, async (probes) => {
    const pairs = probes.flatMap((client, index): Pair[] => {
      const server = probes[index + 1];
      return index % 2 === 0 && server ? [{ client, server }] : [];
    });
    const expectCalls = async (passes: boolean, fault: string, hint: string): Promise<void> => {
      const scripts = pairs.map(
        (pair, index) => sh`
        { ${inNamespace} exec ${pair.client.pod} -- sh -c ${awaitCall(pair, passes).source} 2>&1 | sed ${`s/^/${index} /`}; } &
        ${(index + 1) % AT_A_TIME === 0 ? sh`wait` : []}`,
      );
      const timeoutSeconds = 4 * TRY_SECONDS * Math.ceil(pairs.length / AT_A_TIME);
      const output = (await attempt(lines([...scripts, sh`wait`]), { timeoutSeconds })).stdout.toString();
      const saying = (word: string): string[] =>
        pairs.flatMap(({ client }, index) => (output.split('\n').includes(`${index} ${word}`) ? client.node : []));
      if (saying('no').length > 0) throw new StepError(`on ${saying('no').join(', ')}, ${fault}`, { hint });
      const silent = nodes.filter((node) => !saying('yes').includes(node));
      if (silent.length > 0) throw new StepError(`cannot run a command in the pod on ${silent.join(', ')}`, { output });
    };
    const log = 'See `kubectl -n kube-system logs -l app=kube-network-policies --prefix`.';

    await expectCalls(true, 'a pod cannot reach another that its policy lets it reach', log);
    await setIngress([]);
    const cause = 'The kernel may lack nft_queue, or net.bridge.bridge-nf-call-iptables may be off.';
    await expectCalls(false, 'a pod still reaches another that a NetworkPolicy closes to all', `${cause} ${log}`);
    // A server that had merely died would pass for a denied one.
    await setIngress([{}]);
    await expectCalls(true, 'a pod stays out of reach after its deny rule is lifted', log);
  });
}

export const denyRuleHolds: Resource = clusterTest('a deny rule stops traffic between pods on each node', testDenyRule);
