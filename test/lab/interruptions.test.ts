// A seeded sweep: `up` is interrupted at a random moment, and the same command must then finish the job.
// PROVISION_SWEEP=FIRST-LAST picks the rounds. Each is the same every time, so a failure can be run again alone.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import {
  inventoryFor,
  type LabHost,
  provision,
  type Running,
  scratchFolder,
  startProvision,
  useHosts,
} from './support/index.js';
import { expectOk, readyNodes } from './support/looks.js';

const isAskedFor = process.env.PROVISION_SWEEP ?? process.env.PROVISION_LONG;
const [first = 1, last = first] = (process.env.PROVISION_SWEEP ?? '1-4').split('-').map(Number);
const hosts = useHosts(`cut${first}-`, 2);

const FAULTS: Record<string, (up: Running, host: LabHost) => Promise<unknown>> = {
  SIGINT: async (up) => {
    up.kill('SIGINT');
    expect([0, 130]).toContain((await up.done).code);
  },
  SIGKILL: async (up) => up.kill('SIGKILL'),
  'a cut link': async (up, host) => {
    await host.cutLink();
    // Long enough for SSH to give the host up.
    await Promise.race([sleep(22_000), up.done]);
    await host.restoreLink();
  },
  'a host restart': async (_, host) => {
    await host.kill();
    await host.start();
  },
};

/** The steps that a fault may hit, each with about how long it takes here, so that the long ones are hit most. */
const ON_ANY = { 'hosts-file': 0.3, swap: 0.5, firewall: 3, packages: 6, containerd: 1, docker: 2 };
const STEPS = [
  { ...ON_ANY, 'kubeadm-init': 14, flannel: 1, dashboard: 3 },
  { ...ON_ANY, 'kubeadm-join': 6, db2: 5 },
];

function drawRound(number: number) {
  const faults = Object.keys(FAULTS);
  // Every kind of fault meets both roles within eight rounds.
  const role = (number + Math.floor((number - 1) / faults.length) + 1) % 2;
  const steps = Object.entries(STEPS[role]!).map(([task, seconds]) => ({
    weight: Math.ceil(seconds),
    arbitrary: fc.record({ task: fc.constant(task), delayMs: fc.integer({ min: 0, max: seconds * 1000 }) }),
  }));
  const [moment] = fc.sample(fc.noBias(fc.oneof(...steps)), { seed: number * 7919, numRuns: 1 });
  return { number, fault: faults[(number - 1) % faults.length]!, role, ...moment! };
}

type Round = ReturnType<typeof drawRound>;

/** These steps come last on their host, so they can be made due again without a new cluster or a new node. */
const UNDO: Record<string, (host: LabHost) => Promise<unknown>> = {
  dashboard: (host) => host.kubectl('delete namespace kubernetes-dashboard'),
  db2: (host) => host.sh('docker rm -f db2; docker image prune -af; rm -r /var/lib/db2'),
};

const needsNewCluster = ({ role, task }: Round) => role === 0 && !UNDO[task];

/** Takes the cluster of the round before back to where this round's step has its work to do. */
function rewind(round: Round) {
  const host = hosts[round.role]!;
  if (needsNewCluster(round)) return Promise.all(hosts.map((each) => each.wipe()));
  return UNDO[round.task]?.(host) ?? host.wipe();
}

// The hosts start bare, which the first round should make use of.
const rounds = Array.from({ length: last - first + 1 }, (_, index) => drawRound(first + index)).sort(
  (left, right) => Number(needsNewCluster(right)) - Number(needsNewCluster(left)),
);
const inventory = join(scratchFolder(), 'inventory.yml');

const sweep = it.runIf(isAskedFor).each(rounds);

sweep('round $number: $fault, $delayMs ms into $task on host $role', async (round) => {
  const { fault, role, task, delayMs } = round;
  const [controlPlane, worker] = hosts as [LabHost, LabHost];
  if (round !== rounds[0]) await rewind(round);
  await inventoryFor(hosts, {}, inventory);
  const command = ['up', inventory, '--yes'];

  const up = startProvision(command);
  await up.waitFor(`[${hosts[role]!.name}] ${task}: started`);
  await sleep(delayMs);
  await FAULTS[fault]!(up, hosts[role]!);
  // A run that lost one host may wait minutes for pods on it, which a user would not sit through either.
  await Promise.race([up.done, sleep(20_000)]);
  up.kill('SIGINT');
  await up.done;

  const again = await provision(command);
  expect(again.code, `${up.output()}\n--- again ---\n${again.output}`).toBe(0);
  expectOk(await provision(['plan', inventory, '--exit-code']));
  expect(await readyNodes(controlPlane)).toEqual([controlPlane.name, worker.name]);
  await worker.sh(`docker exec db2 su - db2inst1 -c 'db2 connect to sample'`);
});
