import { expect } from 'vitest';
import { eventually, type LabHost, provision, start, startProvision, succeeds } from '../support/index.js';
import { withoutOutage } from './outage.js';

export const bootIds = (hosts: LabHost[]) =>
  Promise.all(hosts.map((host) => host.sh('cat /proc/sys/kernel/random/boot_id')));

const isCordoned = async (plane: LabHost, { name }: LabHost) =>
  (await plane.kubectl(`get node ${name} -o jsonpath={.spec.unschedulable}`)) === 'true';

/** Each set of cordoned nodes that there was during `action`, in order. */
export async function cordonsDuring(plane: LabHost, action: () => Promise<unknown>) {
  const format = `-o jsonpath='{.metadata.name} {.spec.unschedulable}{"\\n"}'`;
  const watch = start(
    plane.command(`exec kubectl --kubeconfig /etc/kubernetes/admin.conf get nodes --watch ${format}`),
  );
  await watch.waitFor(plane.name);
  await action().finally(() => watch.kill());
  const cordoned = new Set<string>();
  const states = watch
    .output()
    .trim()
    .split('\n')
    .map((line) => {
      const [name, unschedulable] = line.split(' ');
      cordoned[unschedulable === 'true' ? 'add' : 'delete'](name);
      return [...cordoned].join();
    });
  return states.filter((state, index) => state !== states[index - 1]);
}

/** `worker` runs Db2 too. */
export async function expectWorkerDrained(plane: LabHost, worker: LabHost, inventory: string) {
  const db2Runs = () => worker.sh(`docker inspect -f '{{.State.Running}}' db2`);
  const owners = `get pods -A --field-selector spec.nodeName=${worker.name} -o jsonpath='{..ownerReferences[0].kind}'`;
  await succeeds('drain', inventory, worker.name, '--yes');
  expect(await plane.kubectl(owners)).toMatch(/^(DaemonSet ?)+$/);
  expect(await db2Runs()).toBe('false');

  await worker.stop();
  await plane.kubectl(`uncordon ${worker.name}`);
  expect((await succeeds('drain', inventory, worker.name)).output).toContain('so it is only cordoned');
  const up = await succeeds('up', inventory);
  expect(up.output).toContain(`${worker.name}: it is drained, so it is left alone`);
  await worker.start();
  await eventually(async () => expect(await db2Runs()).toBe('false'));
  await worker.sh('systemctl stop kubelet');
  const { items } = JSON.parse((await provision(['status', inventory, '--json'])).stdout);
  expect(items).toContainEqual(expect.objectContaining({ kind: 'drained', name: worker.name }));
  expect(items.filter(({ name, state }) => name === worker.name && state === 'failed')).toEqual([]);
  expect(await isCordoned(plane, worker)).toBe(true);

  await succeeds('uncordon', inventory, worker.name);
  expect(await isCordoned(plane, worker)).toBe(false);
  await worker.sh(`docker exec db2 su - db2inst1 -c 'db2 connect to sample'`);
  expect((await succeeds('plan', inventory, '--exit-code')).output).not.toContain('drained');
}

/** The first host is the only control plane. The run is killed while the second is down. */
export async function expectRebootResumed(hosts: LabHost[], inventory: string) {
  const before = await bootIds(hosts);
  const killed = startProvision(['reboot', inventory, '--yes', '-v']);
  await killed.waitFor(new RegExp(`\\[${hosts[1].name}\\] reboot-host: ... waiting for the host to come back`));
  killed.kill('SIGKILL');
  await killed.done;
  const [planeAfter] = await bootIds([hosts[0]]);

  const { changed } = await succeeds('reboot', inventory, '--yes', '--json');
  expect(changed).toEqual([
    `${hosts[1].name} resume-round`,
    ...hosts.slice(2).map(({ name }) => `${name} reboot-host`),
  ]);
  const after = await bootIds(hosts);
  expect(after.filter((id) => before.includes(id))).toEqual([]);
  expect(after[0]).toBe(planeAfter);
  for (const host of hosts) expect(await isCordoned(hosts[0], host)).toBe(false);
  expect((await provision(['reboot', inventory, '--check', '--json'])).changed).toHaveLength(hosts.length);
}

/** Three control planes behind a virtual IP, of which the first holds it. */
export async function expectControlPlaneDrained([holder, other]: LabHost[], virtualIp: string, inventory: string) {
  await succeeds('drain', inventory, holder.name, '--yes');
  expect(await holder.sh(`ip -o address show to ${virtualIp}`)).toBe('');
  expect((await holder.run('systemctl is-active keepalived; systemctl is-enabled keepalived')).stdout).toBe(
    'inactive\ndisabled\n',
  );
  await other.kubectl('get nodes');
  const second = await provision(['drain', inventory, other.name, '--yes']);
  expect([second.code, second.output]).toEqual([
    1,
    expect.stringContaining(`${holder.name} is drained, which counts as down`),
  ]);
  await succeeds('plan', inventory, '--exit-code', '--limit', holder.name);

  await succeeds('uncordon', inventory, holder.name);
  expect(await holder.sh('systemctl is-active keepalived; systemctl is-enabled keepalived')).toBe('active\nenabled');
  expect(await isCordoned(other, holder)).toBe(false);
}

/** Each control plane is rebooted in turn, and the API answers at the virtual IP throughout. */
export async function expectControlPlanesRebooted(
  planes: LabHost[],
  worker: LabHost,
  virtualIp: string,
  inventory: string,
) {
  const before = await bootIds(planes);
  await withoutOutage(worker, virtualIp, () => succeeds('reboot', inventory, '--limit', 'control-plane', '--yes'));
  expect((await bootIds(planes)).filter((id) => before.includes(id))).toEqual([]);
  for (const plane of planes) expect(await isCordoned(plane, plane)).toBe(false);
}
