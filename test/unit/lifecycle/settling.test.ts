import { describe, expect, test } from 'vitest';
import { API_RETRY } from '../../../src/cluster/kubeadm.js';
import { parsePodStates } from '../../../src/cluster/pod-states.js';
import { task } from '../../../src/engine/task.js';
import { change } from '../../../src/resources/compose.js';
import { sh } from '../../../src/ssh/script.js';
import { answer } from '../../support/fake-answers.js';
import { cluster, controlPlaneOf, fails, fakeHosts } from '../../support/fake-host.js';
import { controlPlane, threeControlPlanes, worker } from '../decisions/table.js';

const STATES = 'states of the static pods';
const FORBIDDEN =
  'Error from server (Forbidden): nodes "w" is forbidden: User "kubernetes-admin" cannot patch resource "nodes"';

test.each([
  ['new', { containerID: 'containerd://new', ready: true }, undefined],
  ['new', { containerID: 'containerd://new', ready: false }, 'is not ready'],
  ['old', undefined, 'is being replaced'],
  ['old new', { containerID: 'containerd://new', ready: true }, 'is being replaced'],
  ['', { containerID: 'containerd://new', ready: true }, 'is not running'],
  ['', { ready: false, state: { waiting: { reason: 'CrashLoopBackOff' } } }, 'is not running (CrashLoopBackOff)'],
])('with the containers "%s" and the status %j, the fault is: %s', (running, status, fault) => {
  const pod = {
    metadata: { namespace: 'kube-system', name: 'etcd-cp' },
    spec: { containers: [{ name: 'etcd', image: 'etcd:1' }] },
    status: { containerStatuses: status && [{ name: 'etcd', ...status }] },
  };
  const states = parsePodStates('cp', `etcd ${running}\n`, JSON.stringify({ items: [pod] }));
  expect(states).toEqual({ etcd: { image: 'etcd:1', fault } });
});

test('a kubelet that has not read its manifests yet has no pods', () => {
  expect(parsePodStates('cp', 'etcd old\n', '{"items":null}')).toEqual({});
});

test.each([
  [FORBIDDEN, true],
  ['configmaps "kubeadm-config" is forbidden: User "system:node:w" cannot get resource "configmaps"', true],
  ['pods "web" is forbidden: violates PodSecurity "restricted:latest"', false],
])('after "%s" a command is tried again: %s', (output, again) => {
  expect(API_RETRY.on.test(output)).toBe(again);
});

/** The usual answer of a host to a fact that a test overrides. */
const usual = (hosts, name, fact) => answer({ ...hosts.state[name], facts: {} }, Object.values(hosts.state), fact);

const withFault = (pod) => (states) => ({
  value: { ...states.value, [pod]: { ...states.value[pod], fault: 'is ill' } },
});

/** The host's next three looks at its pods get `spoil`'s answer, and the fourth calls `settled`. */
function unsettle(hosts, name, spoil, settled) {
  let looks = 0;
  hosts.state[name].facts[STATES] = (fact) => {
    looks += 1;
    if (looks === 4) settled();
    return looks < 4 ? spoil(usual(hosts, name, fact)) : usual(hosts, name, fact);
  };
}

describe('a rolling restart', () => {
  const restart = task('restart', 'Restart', () =>
    change({ summary: 'restart', risk: 'restart', repeats: true, apply: ({ run }) => run(sh`disrupt`) }),
  );

  test.each([
    ['its etcd is being replaced', withFault('etcd')],
    ['its scheduler is not ready', withFault('kube-scheduler')],
    ['its kubelet has no pods yet', () => ({ value: {} })],
    ['its API server answers Forbidden', () => fails(1, FORBIDDEN)],
  ])('does not go on to the next control plane while %s', async (_, spoil) => {
    const hosts = fakeHosts(threeControlPlanes());
    const order: string[] = [];
    const onWrite = ({ host, script }) => {
      if (!script.endsWith('disrupt')) return;
      order.push(`${host} down`);
      unsettle(hosts, host, spoil, () => order.push(`${host} back`));
    };
    expect((await hosts.runTask(restart, 'cp1,cp2', { allow: ['restart'], onWrite })).errors).toEqual([]);
    expect(order).toEqual(['cp1 down', 'cp1 back', 'cp2 down', 'cp2 back']);
  });

  test('waits for an etcd member whose pod is ready before the member is healthy', async () => {
    const hosts = fakeHosts(threeControlPlanes());
    const onWrite = ({ host, script }) => {
      if (!script.endsWith('disrupt')) return;
      hosts.state[host].etcd = { healthy: false };
      unsettle(
        hosts,
        host,
        (states) => states,
        () => (hosts.state[host].etcd = {}),
      );
    };
    const { errors, changed } = await hosts.runTask(restart, 'cp1,cp2', { allow: ['restart'], onWrite });
    expect({ errors, changed }).toEqual({ errors: [], changed: ['cp1 restart', 'cp2 restart'] });
  });

  test.each([
    ['no API server answers', { apiDown: true }],
    ['the Nodes are not Ready', { node: { ready: false } }],
  ])('waits for each etcd member even while %s', async (_, state) => {
    const hosts = fakeHosts(threeControlPlanes());
    for (const host of Object.values(hosts.state)) Object.assign(host, state);
    const order: string[] = [];
    const onWrite = ({ host, script }) => {
      if (!script.endsWith('disrupt')) return;
      order.push(`${host} down`);
      let looks = 0;
      hosts.state[host].facts['etcd member'] = (fact) => {
        if (++looks === 3) order.push(`${host} back`);
        return looks < 3 ? fails(7, 'connection refused') : usual(hosts, host, fact);
      };
    };
    expect((await hosts.runTask(restart, 'cp1,cp2', { allow: ['restart'], onWrite })).errors).toEqual([]);
    expect(order).toEqual(['cp1 down', 'cp1 back', 'cp2 down', 'cp2 back']);
  });

  test('says so when it cannot drain a member', async () => {
    const hosts = fakeHosts(worker());
    hosts.state.cp.apiDown = true;
    const reboot = task('boot', 'Boot', () =>
      change({ summary: 'reboot', risk: 'reboot', drains: true, repeats: true, apply: ({ run }) => run(sh`disrupt`) }),
    );
    const { warnings } = await hosts.runTask(reboot, 'node1', { allow: ['reboot'], onWrite: () => {} });
    expect(warnings).toEqual(['it is not drained first, as no API server answers']);
  });

  test('does not wait for a pod that was broken before', async () => {
    const hosts = fakeHosts(controlPlane());
    hosts.state.cp.facts[STATES] = (fact) => withFault('kube-scheduler')(usual(hosts, 'cp', fact));
    expect((await hosts.runTask(restart, 'cp', { allow: ['restart'], onWrite: () => {} })).outcome).toBe('done');
  });
});

test('an upgrade warns of a control plane that has not settled, and changes nothing until it has', async () => {
  const hosts = fakeHosts(threeControlPlanes(), { kubernetes: { version: '1.35' } });
  const order: string[] = [];
  unsettle(hosts, 'cp3', withFault('kube-scheduler'), () => order.push('settled'));
  const { warnings } = await hosts.runTask('upgrade-snapshot', 'cp1', { onWrite: () => order.push('write') });
  expect(warnings).toEqual(['the upgrade will not begin until cp3 has a working kube-scheduler']);
  expect([...new Set(order)]).toEqual(['settled', 'write']);
});

test('a run that takes over from an interrupted one waits for the control plane that was restarted last', async () => {
  const upgraded = cluster({ version: '1.35.1' });
  const [cp1, cp2] = [controlPlaneOf(upgraded), controlPlaneOf(upgraded, { packages: { kubelet: '1.34.3' } })];
  const hosts = fakeHosts({ cp1, cp2 }, { kubernetes: { version: '1.35' } });
  const order: string[] = [];
  unsettle(hosts, 'cp1', withFault('etcd'), () => order.push('cp1 back'));
  const onWrite = () => order.push('cp2 changed') && fails();
  await hosts.runTask('upgrade-kubelet', 'cp2', { allow: ['upgrade'], onWrite });
  expect([...new Set(order)]).toEqual(['cp1 back', 'cp2 changed']);
});

describe('an upgrade whose API is away for a moment', () => {
  const upgraded = cluster({ version: '1.35.1' });
  const settings = { kubernetes: { version: '1.35' } };
  const OLD = { kubelet: '1.34.3', kubeadm: '1.34.3' };

  /** The API comes back after so many requests for the nodes. */
  function comesBack(hosts, requests = 12) {
    hosts.state.cp.facts['nodes'] = (fact) => {
      if (--requests === 0) hosts.state.cp.apiDown = false;
      return usual(hosts, 'cp', fact);
    };
    hosts.state.cp.apiDown = true;
  }

  test('waits, and then drains and upgrades the worker', async () => {
    const hosts = fakeHosts(worker({ packages: OLD }, upgraded), settings);
    hosts.state.cp.roles = ['control-plane', 'worker'];
    comesBack(hosts);
    const onWrite = ({ script, stdin = '' }) => {
      if (stdin.includes('kubeadm upgrade node')) hosts.state.node1.packages.kubeadm = '1.35.1';
      if (script.includes('restart kubelet')) hosts.state.node1.packages.kubelet = '1.35.1';
    };
    const { outcome, changed, writes } = await hosts.runTask('upgrade-worker', 'node1', {
      allow: ['upgrade'],
      onWrite,
    });
    expect({ outcome, changed }).toEqual({ outcome: 'done', changed: ['node1 upgrade-worker'] });
    expect(writes.filter(({ script }) => script.includes(' drain node1'))).toHaveLength(1);
  });

  test('sees a kubelet that has its new package but has not been restarted', async () => {
    const hosts = fakeHosts(worker({ facts: { 'version of the running kubelet': '1.34.3' } }, upgraded), settings);
    hosts.state.cp.apiDown = true;
    expect((await hosts.plan('upgrade-worker', 'node1')).plans).toEqual([expect.stringContaining('from 1.34.3')]);
  });

  test.each([
    ['1.34.3', 1],
    ['1.35.1', 0],
  ])('asks it whether kubeadm got to its end, and with %s stored runs kubeadm %d times', async (stored, times) => {
    const of = cluster({ version: '1.35.1', config: { kubernetesVersion: `v${stored}` } });
    const hosts = fakeHosts(controlPlane({ packages: { kubelet: '1.34.3' } }, of), settings);
    comesBack(hosts);
    const isUpgrade = ({ stdin = '' }) => stdin.includes('kubeadm upgrade apply');
    const onWrite = (write) => isUpgrade(write) && (of.config = {});
    const { outcome, writes } = await hosts.runTask('upgrade-control-plane', 'cp', { allow: ['upgrade'], onWrite });
    expect(outcome).toBe('done');
    expect(writes.filter(isUpgrade)).toHaveLength(times);
  });
});
