// A cluster that was built with plain dnf and kubeadm commands, by an older version and with its own pod range.
import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { checkout } from '../../lab/paths.js';
import {
  eventually,
  inventoryFor,
  type LabHost,
  longTest,
  plainKubeadmCluster,
  provision,
  scratchFolder,
  succeeds,
  useHosts,
} from './support/index.js';
import { changedFilesSince, expectOk, markTime, readyNodes } from './support/looks.js';

const hosts = useHosts('theirs', 3);
let first: LabHost, second: LabHost, third: LabHost, inventory: string;

// The inventory has another name for the worker, and says nothing of versions or ranges.
const inventoryOf = (members: LabHost[], more = {}) =>
  inventoryFor(members, {
    hosts: { [second.name]: undefined, renamed: { address: second.address, roles: ['worker'] } },
    kubernetes: { version: undefined },
    db2: undefined,
    ...more,
  });

const theirSettings = (host: LabHost) =>
  host.sh(`
    hostname; rpm -qa 'kube*' 'containerd*' 'docker*' | sort
    cat /etc/containerd/config.toml /etc/yum.repos.d/*.repo /var/lib/kubelet/config.yaml /etc/selinux/config
    firewall-cmd --list-all-zones; ls -A ~lab
    systemctl show -p InvocationID containerd kubelet`);

/** What a run has written to a host since `markTime`. The host's own services write elsewhere. */
const writtenTo = async (host: LabHost) =>
  (await changedFilesSince(host)).match(/^\/(etc|root|home|var\/lib\/provision).*/gm) ?? [];

/** The arguments that run a playbook of one task, less the inventory. */
function running(pattern: string, task: unknown) {
  const file = join(scratchFolder(), 'playbook.yml');
  writeFileSync(file, JSON.stringify([{ name: 'mine', hosts: pattern, tasks: [task] }]));
  return ['run', file, '-i'];
}

beforeAll(async () => {
  [first, second, third] = hosts as [LabHost, LabHost, LabHost];
  await plainKubeadmCluster([first, second], { version: '1.33.4', podCidr: '10.77.0.0/16' });
  inventory = await inventoryOf([first, second]);
});

describe("provision's own cluster beside it", () => {
  const own = useHosts('ours', 1, { os: { id: 'rocky', version: '9.5' } });
  const settings = { kubernetes: { version: '1.33' }, addons: { dashboard: false }, db2: undefined };

  it('is built with examples/site.yml added to `up`, which runs a container and applies a manifest', async () => {
    const host = own[0]!;
    const file = await inventoryFor(own, { ...settings, playbooks: [join(checkout, 'examples/site.yml')] });
    const command = (name, password, ...flags) =>
      provision([name, file, '--json', ...flags], { env: { TEAM_PASSWORD: password } });
    const ours = [`${host.name} container:files`, `${host.name} team-namespace`];
    const stored = async () => atob(await host.kubectl('-n team get secret database -o jsonpath={.data.password}'));
    const password = `first: "it's" $(hostile)\n<%= 1 %>`;

    expect((await command('plan', password)).changed).toEqual(expect.arrayContaining(ours));
    const { code, output } = await command('up', password);
    expect(code, output).toBe(0);
    expect(output).not.toContain('hostile');
    expect(await stored()).toBe(password);
    await eventually(async () =>
      expect(await (await fetch(`http://${host.address}:8080/`)).text()).toContain(host.name),
    );
    expect((await command('plan', password)).changed).toEqual([]);

    await host.sh('docker kill files');
    expect((await command('up', 'second password')).changed).toEqual(ours);
    expect(await stored()).toBe('second password');
    expect(await host.sh('docker inspect -f {{.State.Status}} files')).toBe('running');
  });

  it.each([
    ['a playbook with kubeadm-join', () => running(second.name, 'kubeadm-join')],
    ['a playbook with kubeadm-reset', () => running(second.name, 'kubeadm-reset')],
    ['up --skip-tags preflight', () => ['up', '--skip-tags', 'preflight']],
  ])("leaves the other cluster's worker alone, whatever the consent: %s", async (_, command) => {
    const mistaken = await inventoryFor([...own, second], settings);
    const state = () => Promise.all([theirSettings(second), second.sh('firewall-cmd --list-all-zones')]);
    const before = await state();
    await markTime(second);

    const result = await provision([...command(), mistaken, '--yes', '--allow', 'adopt']);
    expect([result.code, result.output]).toEqual([1, expect.stringMatching(/another cluster/)]);
    expect(await writtenTo(second)).toEqual([]);
    expect(await state()).toEqual(before);
    expect(await readyNodes(first)).toEqual([first.name, second.name]);
  });
});

describe('a cluster that provision did not build', () => {
  it('is read by plan and status, and left alone by up --yes', async () => {
    await Promise.all([first, second].map(markTime));
    const status = await provision(['status', inventory]);
    expect(status.stdout).toMatch(/Kubernetes 1\.33\.4, pods 10\.77\.0\.0\/16.*--allow adopt/);
    const plan = await provision(['plan', inventory, '--json']);
    expectOk(plan);
    expect(plan.steps.flatMap(({ changes = [] }) => changes.flatMap(({ risk }) => risk ?? []))).toEqual(['adopt']);

    const up = await provision(['up', inventory, '--yes', '--limit', 'renamed', '--tags', 'swap']);
    expect(up.code, up.output).toBe(2);
    expect(up.output).toContain('--allow adopt');
    for (const host of [first, second]) expect(await writtenTo(host)).toEqual([]);
  });

  const note = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'note', namespace: 'default' } };

  it.each([
    ['up --skip-tags adoption', () => ['up', '--yes', '--skip-tags', 'adoption']],
    ['up --skip-tags always', () => ['up', '--yes', '--skip-tags', 'always']],
    ['a playbook with a built-in task', () => running('all', 'hosts-file')],
    ['a playbook with a manifest', () => running('control-plane', { manifest: { objects: [note] } })],
    ['token --admin', () => ['token', '--admin']],
  ])('is not changed without --allow adopt by %s', async (_, command) => {
    const objects = () => first.kubectl('get configmaps,serviceaccounts,clusterrolebindings -A -o name');
    const before = await objects();
    await Promise.all([first, second].map(markTime));

    const result = await provision([...command(), inventory]);
    expect([result.code, result.output]).toEqual([2, expect.stringContaining('--allow adopt')]);
    for (const host of [first, second]) expect(await writtenTo(host)).toEqual([]);
    expect(await objects()).toBe(before);
  });

  it('can be backed up and verified, and is not adopted by either', async () => {
    const archive = join(scratchFolder(), 'theirs.tar.gz');
    await succeeds('backup', inventory, '--output', archive);
    expect(statSync(archive).size).toBeGreaterThan(0);
    await succeeds('verify', inventory);
    expect((await provision(['status', inventory])).stdout).toContain('--allow adopt');
  });

  it('is refused if a node runs CRI-O, here a Node object that says so', async () => {
    await second.sh('systemctl kill --signal STOP --kill-whom main kubelet');
    const patch = JSON.stringify({ status: { nodeInfo: { containerRuntimeVersion: 'cri-o://1.33.0' } } });
    await first.kubectl(`patch node ${second.name} --subresource status -p '${patch}'`);
    const up = await provision(['up', inventory, '--allow', 'adopt']);
    await first.kubectl(`patch node ${second.name} --subresource status -p '${patch.replace('cri-o', 'containerd')}'`);
    await second.sh('systemctl kill --signal CONT --kill-whom main kubelet');
    expect(up.code).toBe(1);
    expect(up.output).toContain('its kubelet uses cri-o');
  });

  it('keeps its versions, ranges, names, runtime, network and protections when adopted, and gets no add-on', async () => {
    const network = () =>
      first.kubectl(`-n kube-flannel get daemonset,configmap -o jsonpath='{.items[*].spec}{.items[*].data}'`);
    const before = await Promise.all([theirSettings(first), theirSettings(second), network()]);
    const up = await provision(['up', inventory, '--allow', 'adopt']);
    expectOk(up);
    expect(up.output).not.toContain('provision token');
    expect(await first.kubectl('get daemonsets,deployments -A -l provision/addon -o name')).toBe('');
    expect(await Promise.all([theirSettings(first), theirSettings(second), network()])).toEqual(before);
    expect(await readyNodes(first)).toEqual([first.name, second.name]);
    expectOk(await provision(['plan', inventory, '--exit-code']));
  });

  longTest('grows by a node of its own version, with no further consent', async () => {
    const grown = await inventoryOf(hosts);
    expectOk(await provision(['up', grown]));
    expect(await readyNodes(first)).toEqual([first.name, second.name, third.name]);
    expect(await third.sh('kubelet --version')).toContain('v1.33.4');
    expectOk(await provision(['verify', grown]));
    expectOk(await provision(['plan', grown, '--exit-code']));
  });
});
