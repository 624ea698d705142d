// A simulation of plans for a large cluster. The inventory, the tasks and the engine are the real ones, and the hosts
// are stand-ins. Run as a script, it prints its figures as JSON: simulation.ts NODES PLAN
import { pathToFileURL } from 'node:url';
import { keepHeapSmall } from '../../src/cli/heap.js';
import { builtInPlays } from '../../src/playbook/load.js';
import { startRun } from '../../src/run/start.js';
import { roundRequest } from '../../src/tasks/maintenance/round.js';
import { changed, cluster, controlPlaneOf, fakeHosts, memberOf } from './fake-host.js';
import { Output } from './host-states.js';

const CONTROL_PLANES = 3;
/** The default range has room for 256 nodes. */
const POD_CIDR = '10.240.0.0/13';
/** The facts about /etc/hosts and the firewall's sets, in which each host has every node's address. */
const PEER_LISTS = /\/etc\/hosts$|ipsets|^firewall set |^(source addresses|other firewall zones)$/;

export const PLANS = {
  unchanged: { playbook: 'cluster' },
  upgrade: { playbook: 'cluster', kubernetes: { version: '1.35', maxUnavailable: '10%' } },
  patch: {
    playbook: 'patch',
    parameters: [roundRequest.is({ command: 'patch' })],
    facts: { 'available updates': new Output(100, 'kernel.x86_64  2.0-1.el9  baseos\n', '') },
  },
};

function hostsOf(nodes: number, { kubernetes = {}, facts = {} }) {
  const networking = { podSubnet: POD_CIDR, serviceSubnet: '10.96.0.0/12', dnsDomain: 'cluster.local' };
  const built = cluster({ config: { networking } });
  const worker = memberOf(built);
  const states = Array.from({ length: nodes }, (_, index) => {
    const own = { address: `198.18.${Math.floor(index / 250)}.${(index % 250) + 1}`, facts };
    return index < CONTROL_PLANES
      ? [`cp${index + 1}`, controlPlaneOf(built, { ...own, membership: { podCidr: POD_CIDR } })]
      : [`node${index + 1}`, changed(worker, own)];
  });
  const hosts = fakeHosts(Object.fromEntries(states), { kubernetes });
  for (const host of Object.values(hosts.state)) host.facts['firewall zone'].live.trustedSources.push(POD_CIDR);
  return hosts;
}

const sizeOf = (answer: unknown): number =>
  JSON.stringify(answer ?? '', (_, value) => (value instanceof Map || value instanceof Set ? [...value] : value))
    .length;

/** The plan is made twice. The second gets the answers of the first, so that its time is the controller's alone. */
export async function simulate(nodes: number, name: keyof typeof PLANS) {
  const plan = PLANS[name];
  const hosts = hostsOf(nodes, plan);
  const answers = new Map<string, Map<string, unknown>>(Object.keys(hosts.state).map((host) => [host, new Map()]));
  const counts = { commands: 0, bytes: 0 };

  const makePlan = () =>
    hosts.withFleet(async (fleet) => {
      const ask = fleet.read;
      fleet.read = (host, fact) => {
        const [known, key] = [answers.get(host), fact.name];
        if (known.has(key)) return known.get(key);
        const answer = ask(host, fact);
        const bytes = fact.script.source.length + (fact.stdin?.length ?? 0) + sizeOf(answer);
        counts.commands++;
        if (!PEER_LISTS.test(key)) counts.bytes += bytes;
        known.set(key, answer);
        return answer;
      };
      return startRun(fleet, { plays: await builtInPlays(plan.playbook, fleet.reader.inventory), check: true });
    }, plan);

  await makePlan();
  const started = performance.now();
  const { outcome, hosts: totals } = await makePlan();
  const seconds = (performance.now() - started) / 1000;
  return {
    outcome,
    changedHosts: Object.values(totals).filter(({ changed }) => changed > 0).length,
    ...counts,
    seconds,
  };
}

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  keepHeapSmall(Number(process.argv[2]));
  const figures = await simulate(Number(process.argv[2]), process.argv[3]);
  console.log(JSON.stringify({ ...figures, peakMb: process.resourceUsage().maxRSS / 1024 }));
}
