import { expect, test } from 'vitest';
import { render } from '../../../src/report/lines.js';
import { statusView } from '../../../src/report/status.js';
import { faultItems } from '../../../src/tasks/doctor/status.js';
import { cluster, fails } from '../../support/fake-host.js';
import { hostsWith } from './support.js';

const itemsOf = async (hosts) =>
  (await hosts.read(faultItems)).map(({ kind, name, state }) => `${kind} ${name} ${state}`);
const textOf = (items) =>
  statusView(items, ['traffic'], 'provision doctor a.yml')
    .map((line) => render(line))
    .join('\n');

test('items are shown by kind, with a verdict', () => {
  const items = [
    { kind: 'node', name: 'node1', state: 'ok', detail: 'Ready' },
    { kind: 'certificate', name: 'apiserver', state: 'warning', detail: 'expires in 9 days' },
    { kind: 'node', name: 'node2', state: 'failed', detail: 'NotReady' },
  ];
  expect(textOf(items)).toBe(`KIND         NAME       STATE    DETAIL
node         node1      ok       Ready
node         node2      failed   NotReady
certificate  apiserver  warning  expires in 9 days

Not healthy: 1 failed, with 1 warning. \`provision doctor a.yml\` says why.`);
  expect(textOf(items.slice(0, 1))).toMatch(/\nHealthy in what was checked\.\nNot checked: traffic\.$/);
});

test('it sees what is broken while every Node is Ready', async () => {
  expect(await itemsOf(hostsWith())).toEqual([]);
  const cp = { facts: { 'whether kube-scheduler answers': fails(7, 'Connection refused') } };
  const hosts = hostsWith({
    cp,
    node1: { units: { 'kubelet.service': 'stopped' } },
    node2: { facts: { 'disk usage': fails() } },
  });
  expect(await itemsOf(hosts)).toEqual([
    'control-plane cp failed',
    'kubelet node1 failed',
    'check the disks on node2 failed',
  ]);
});

const daemon = (name: string) => ({ apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { namespace: 'net', name } });

test.each([
  ['nothing', [], '10-flannel.conflist', ['pod-network lab failed']],
  ['another network', [daemon('calico-node')], '10-flannel.conflist', []],
  ["the user's own Flannel", [daemon('kube-flannel-ds')], '10-flannel.conflist', []],
  ['a network without a DaemonSet', [], '10-bridge.conflist', []],
])('Flannel is off, with %s in its place', async (_, objects, config, expected) => {
  const node1 = { files: { [`/etc/cni/net.d/${config}`]: '{}' } };
  expect(await itemsOf(hostsWith({ node1 }, { addons: { flannel: false } }, cluster({ objects })))).toEqual(expected);
});
