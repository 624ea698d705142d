// The whole job on one real kernel: a one-node cluster in the lab's VM, before and after a reboot.
import assert from 'node:assert/strict';
import { refresh } from '../lab/catalog.js';
import { runHere } from '../lab/commands.js';
import { eventually } from '../lab/eventually.js';
import { startLab, stopLab } from '../lab/lab.js';
import { checkout } from '../lab/paths.js';
import { $ } from '../lab/shell.js';
import { stopHypervisor, vmPath } from '../lab/vm/hypervisor.js';
import { besideVm, startVm, VM, vmCommand, writeVmInventory } from '../lab/vm/vm.js';

const inventory = vmPath('cluster.yml');

// An emulated CPU cannot renew a leader's lease in time, and a lone control plane needs none.
const noElection = { extraArgs: [{ name: 'leader-elect', value: 'false' }] };
const emulated = {
  kubernetes: { kubeadm: { controllerManager: noElection, scheduler: noElection } },
  addons: { timeout: 1200 },
};

async function step(title: string, work: () => Promise<unknown>): Promise<void> {
  console.log(`\n== ${title}`);
  const start = Date.now();
  await work();
  console.log(`== ${title}: ${Math.round((Date.now() - start) / 1000)} s`);
}

function provision(command: string, ...flags: string[]): Promise<void> {
  return step(['provision', command, ...flags].join(' '), async () => {
    const code = await runHere([...besideVm(), process.execPath, 'bin/provision.js', command, inventory, ...flags]);
    assert.equal(code, 0, `provision ${command} exited with ${code}`);
  });
}

const ask = async (script: string): Promise<string> => (await $`${vmCommand(script)}`.text()).trim();
const kubectl = (args: string): Promise<string> => ask(`kubectl --kubeconfig /etc/kubernetes/admin.conf ${args}`);
const bootId = (): Promise<string> => ask('cat /proc/sys/kernel/random/boot_id');

async function expectCluster(selinux: string): Promise<void> {
  await step("Looking with the host's own commands", async () => {
    assert.equal(await ask('getenforce; swapon --show; stat -fc %T /sys/fs/cgroup'), `${selinux}\ncgroup2fs`);
    const [name, status, , , , address] = (await kubectl('get nodes --no-headers --output wide')).split(/\s+/);
    assert.deepEqual({ name, status, address }, { ...VM, status: 'Ready' });
    await eventually(() => kubectl('wait pods --all --all-namespaces --for condition=Ready'), { timeoutMs: 600_000 });
  });
  await provision('verify');
  await provision('plan', '--exit-code');
}

async function wholeJob(): Promise<void> {
  await $({ cwd: checkout })`${process.execPath} scripts/build.js`;
  await refresh();
  await step('Booting the VM', startVm);

  await writeVmInventory(inventory, emulated);
  await provision('up');
  await expectCluster('Permissive');

  // This setting makes the product reboot the live node and wait for it.
  const before = await bootId();
  await writeVmInventory(inventory, { ...emulated, os: { selinux: 'disabled' } });
  await provision('up', '--allow', 'reboot');
  assert.notEqual(await bootId(), before, 'the VM was not rebooted');
  await expectCluster('Disabled');
}

const startedLab = await startLab();
try {
  await step('The whole job', wholeJob);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
} finally {
  if (!process.env.PROVISION_LAB_KEEP) await (startedLab ? stopLab() : stopHypervisor());
}
