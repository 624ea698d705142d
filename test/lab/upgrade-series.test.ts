// Whole upgrades from 1.33.4 to 1.34.3, each on a new cluster and in a single run. They take too long for CI.
// PROVISION_UPGRADES lists the rounds by their number of control planes, as in 1,1,1,1,1,3.
import { expect, onTestFinished, test } from 'vitest';
import { removeHosts } from '../../lab/host/hosts.js';
import { startHosts } from './support/hosts.js';
import { inventoryFor, type LabHost, provision, succeeds } from './support/index.js';

const wanted = process.env.PROVISION_UPGRADES;
if (wanted && !/^[1-9](,[1-9])*$/.test(wanted)) throw new Error('PROVISION_UPGRADES must be a list such as 1,1,3');
const rounds = (wanted || '1').split(',').map((planes, index) => ({ number: index + 1, planes: Number(planes) }));
const HOUR_MS = 3_600_000;

/** `healthy` needs a leader and a quorum. A member that is only `up` serves its own data, as during an election. */
const SAMPLE = `
  ask() { curl -fs -m 10 -o /dev/null "http://127.0.0.1:2381/health$1"; }
  while sleep 0.5; do
    if ask; then state=healthy; elif ask '?serializable=true'; then state=up; else state=down; fi
    echo "$(date +%s%3N) $state"
  done >/root/etcd-samples`;

async function startSampling(host: LabHost) {
  await host.write('/root/sample.sh', SAMPLE);
  await host.sh('systemd-run --unit sample -p RuntimeMaxSec=3600 bash /root/sample.sh');
}

/** The states of all members after each sample. Lab hosts share one clock. */
async function timeline(members: LabHost[]) {
  const samples = await Promise.all(
    members.map(async (host, member) => {
      const lines = (await host.sh('systemctl stop sample; cat /root/etcd-samples')).split('\n');
      return lines.map((line) => ({ member, at: parseInt(line), state: line.split(' ')[1] }));
    }),
  );
  let states = members.map(() => 'healthy');
  return samples
    .flat()
    .sort((left, right) => left.at - right.at)
    .map(({ member, at, state }) => ({ at, states: (states = states.with(member, state)) }));
}

test.skipIf(!wanted).for(rounds)(
  'round $number: $planes control planes',
  { timeout: HOUR_MS },
  async ({ number, planes }) => {
    // One control plane gets a worker. Several take the pods themselves.
    const hosts = await startHosts(`ups${planes}-`, Math.max(planes, 2));
    onTestFinished(async ({ task }) => {
      // Kept hosts would be in the way of the next round, so only a round that failed keeps them.
      if (!process.env.PROVISION_LAB_KEEP || task.result?.state !== 'fail') await removeHosts(hosts);
    }, HOUR_MS);
    const members = hosts.slice(0, planes);
    const settings = (version: string) => ({
      hosts: Object.fromEntries(members.map(({ name }) => [name, { roles: ['control-plane'] }])),
      kubernetes: { version, virtualIp: planes > 1 ? hosts[0].spareAddress : undefined },
      addons: { dashboard: false },
      db2: undefined,
    });
    const file = await inventoryFor(hosts, settings('1.33.4'));
    const built = await provision(['up', file], { timeoutMs: HOUR_MS });
    expect(built.code, built.output).toBe(0);

    await Promise.all(members.map(startSampling));
    await inventoryFor(hosts, settings('1.34.3'), file);
    const upgrade = await provision(['up', file, '--allow', 'upgrade', '--json'], { timeoutMs: HOUR_MS });
    const ended = Date.now();
    const unfinished = upgrade.steps.filter(
      ({ task, status }) => status === 'failed' || (status === 'skipped' && task.startsWith('upgrade-')),
    );
    expect({ code: upgrade.code, unfinished }, upgrade.stderr).toEqual({ code: 0, unfinished: [] });
    const nodes = await hosts[0].kubectl("get nodes --no-headers | awk '{print $2, $5}'");
    expect(nodes.split('\n')).toEqual(hosts.map(() => 'Ready v1.34.3'));
    await succeeds('plan', file, '--exit-code');

    const moments = await timeline(members);
    const down = ({ states }) => states.filter((state) => state === 'down').length;
    const noneHealthy = moments.filter(({ states }) => !states.includes('healthy')).length;
    const seconds = Math.round(upgrade.summary.durationMs / 1000);
    console.log(`round ${number}: ${seconds} s, ${moments.length} samples, ${noneHealthy} with no healthy member`);
    // The upgrade replaces every member, so samples that miss that prove nothing.
    for (const member of members.keys()) expect(moments.map(({ states }) => states[member])).toContain('down');
    expect(moments.filter((moment) => down(moment) > 1)).toEqual([]);
    expect(moments.filter((moment) => moment.at > ended && down(moment) > 0)).toEqual([]);
  },
);
