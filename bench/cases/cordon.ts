import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Host } from '../../lab/host/host.js';
import { addHosts, listHosts, removeHosts } from '../../lab/host/hosts.js';
import { writeInventory } from '../../lab/inventory.js';
import { kubectl, NODES_ONLY, settle } from '../cluster.js';
import { faster, type Case } from '../findings.js';
import { benchPath, provision } from '../product.js';
import { inTurn, type Contender, type Sample } from '../timing.js';

/** How long a node is cordoned during `action`, as a watch on the control plane reports it. */
async function cordonTime(plane: Host, node: string, action: () => Promise<Sample>): Promise<Sample> {
  const format = `-o jsonpath='{.spec.unschedulable}{"\\n"}'`;
  const [program = '', ...args] = plane.command(
    `exec kubectl --kubeconfig /etc/kubernetes/admin.conf get node ${node} --watch --request-timeout=900s ${format}`,
  );
  const watch = spawn(program, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const reports = createInterface(watch.stdout);
  const changes: number[] = [];
  reports.on('line', (line) => {
    if ((line === 'true') === (changes.length % 2 === 0)) changes.push(performance.now());
  });
  try {
    await once(reports, 'line');
    const { output } = await action();
    const [from, to, more] = changes;
    if (!from || !to || more) throw new Error(`${node} was not cordoned and uncordoned once:\n${output}`);
    return { seconds: (to - from) / 1000, output };
  } finally {
    watch.kill();
  }
}

/** A drain waits for CoreDNS to stop, which would count against whichever worker happened to run it. */
async function keepDnsOnControlPlane(): Promise<void> {
  const patch = { spec: { template: { spec: { nodeSelector: { 'kubernetes.io/hostname': 'node1' } } } } };
  await kubectl(`-n kube-system patch deployment coredns --patch '${JSON.stringify(patch)}'`);
  await kubectl('-n kube-system rollout status deployment coredns --timeout=120s');
}

export const cordon: Case = {
  title: 'The time that a worker is cordoned for an upgrade from 1.33 to 1.34',
  runs: 2,
  async measure(runs) {
    await removeHosts(listHosts());
    const workers = Array.from({ length: 2 * runs }, (_, index) => `node${index + 2}`);
    const hosts = await addHosts(['node1', ...workers]);
    const inventoryAt = (version: string): Promise<string> =>
      writeInventory(benchPath('cordon.yml'), hosts, { ...NODES_ONLY, kubernetes: { version } });
    await provision('up', await inventoryAt('1.33'));
    const inventory = await inventoryAt('1.34');
    await provision('up', inventory, '--limit', 'node1', '--yes');
    await keepDnsOnControlPlane();
    await settle();

    const nextWorker = (...flags: string[]): Contender => ({
      run() {
        const node = workers.shift() ?? '';
        return cordonTime(hosts[0] as Host, node, () => provision('up', inventory, '--limit', node, '--yes', ...flags));
      },
    });
    const times = await inTurn(runs, {
      'downloads after the drain': nextWorker('--skip-tags', 'upgrade-downloads'),
      'downloads ahead': nextWorker(),
    });
    return {
      series: Object.values(times),
      verdicts: [faster(1, times['downloads ahead'], times['downloads after the drain'])],
    };
  },
};
