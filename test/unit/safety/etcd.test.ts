// A control plane's etcd member is known by its Node's name or its address. One that cannot be told stops the step.
import { describe, expect, test } from 'vitest';
import { RISKS } from '../../../src/engine/task.js';
import { bare, changed, cluster, controlPlaneOf, down, fails, fakeHosts } from '../../support/fake-host.js';

const ours = cluster();
const allow = [...RISKS];
const same = (state) => state;
const having = (more) => (state) =>
  changed(state, more, { etcd: more.etcd === false ? false : { ...state.etcd, ...more.etcd } });

/** How member number `n` differs from its Node. */
const USUAL = () => ({});
const OTHER_ADDRESS = (n) => ({ address: `198.51.100.${n}` });
const OTHER_NAME = (n) => ({ name: `etcd${n}` });
const NEITHER = (n) => ({ ...OTHER_ADDRESS(n), ...OTHER_NAME(n) });

function threePlanes(member, { cp2 = same, cp3 = same } = {}) {
  const plane = (n) => controlPlaneOf(ours, { etcd: member(n) });
  return fakeHosts({ cp1: plane(1), cp2: cp2(plane(2)), cp3: cp3(plane(3)) });
}

const RESTART = [{ hosts: 'cp3', tasks: [{ command: { run: 'true', risk: 'restart' } }] }];
const API_DOWN = { apiDown: true };

describe.each([
  ["their Nodes' names and addresses", USUAL],
  ['other peer addresses', OTHER_ADDRESS],
  ['other names', OTHER_NAME],
])('members with %s', (_, member) => {
  test('remove-node takes out the right one', async () => {
    const { plans } = await threePlanes(member).plan('etcd-member', 'cp1', { leaving: 'cp3' });
    expect(plans).toEqual([expect.stringMatching(/^remove the etcd member (cp|etcd)3$/)]);
  });

  test('remove-node keeps the quorum while another is down', async () => {
    expect(await threePlanes(member, { cp2: down }).run('remove-node', { leaving: 'cp3', allow })).toMatchObject({
      errors: [expect.stringContaining("removing cp3 would break etcd's quorum")],
      writes: [],
    });
  });

  test('so does a playbook without the check', async () => {
    const hosts = threePlanes(member, { cp2: down });
    expect(await hosts.run('remove-node', { leaving: 'cp3', skipTags: ['checks'], allow })).toMatchObject({
      errors: [expect.stringContaining("removing cp3 would break etcd's quorum")],
      writes: [],
    });
  });

  test('none is disrupted while another is down', async () => {
    expect(await threePlanes(member, { cp2: down }).run(RESTART, { allow })).toMatchObject({
      errors: [expect.stringContaining('this control plane is not disrupted now')],
      writes: [],
    });
  });

  test('a healthy one whose API server is down is not joined anew', async () => {
    const hosts = threePlanes(member, { cp3: having(API_DOWN) });
    expect(await hosts.plan('control-plane-join', 'cp3')).toMatchObject({ plans: [], error: undefined });
  });

  test('a healthy one whose kubelet has lost its credentials is joined anew only with consent', async () => {
    const hosts = threePlanes(member, { cp3: having({ membership: { joined: false } }) });
    expect(await hosts.runTask('control-plane-join', 'cp3')).toMatchObject({ outcome: 'declined', writes: [] });
  });

  test('the dead one of a reinstalled host makes way unasked', async () => {
    const reinstalled = ({ etcd }) =>
      bare({
        roles: ['control-plane'],
        cluster: ours,
        membership: { controlPlane: true },
        etcd: { ...etcd, healthy: false },
      });
    const hosts = threePlanes(member, { cp3: reinstalled });
    hosts.state.cp3.membership.caHash = ours.caHash;
    expect(await hosts.plan('control-plane-join', 'cp3')).toMatchObject({
      plans: [expect.stringMatching(/^remove the stale etcd member (cp|etcd)3$/), expect.stringContaining('join')],
      risks: [],
    });
  });

  test.each([
    ['its member', having({ etcd: false, ...API_DOWN }), ['cp1 drain', 'cp3 kubeadm-reset', 'cp1 delete-node']],
    ['its member and its Node', having({ etcd: false, node: false }), ['cp3 kubeadm-reset', 'cp1 delete-node']],
    ['its member and the host', (state) => down(having({ etcd: false })(state)), ['cp1 delete-node']],
  ])('a remove-node that is run again goes on without %s', async (_, cp3, steps) => {
    const { errors, changed } = await threePlanes(member, { cp3 }).planPlaybook('remove-node', { leaving: 'cp3' });
    expect(errors).toEqual([]);
    expect(changed).toEqual(expect.arrayContaining(steps));
    expect(changed).not.toContain('cp1 etcd-member');
  });
});

test.each([
  ['remove-node', 'remove-node', { leaving: 'cp3' }, same],
  ['a restart', RESTART, {}, same],
  ['a join while its API server is down', [{ hosts: 'cp3', tasks: ['control-plane-join'] }], {}, having(API_DOWN)],
])('%s stops at a member that has neither the name nor the address', async (_, playbook, options, cp3) => {
  const { errors, writes } = await threePlanes(NEITHER, { cp3 }).run(playbook, { ...options, allow });
  expect(writes).toEqual([]);
  expect(errors[0]).toContain('cannot tell which etcd member, if any, is that of cp3');
});

test('remove-node finishes, though the member and the credentials go during the run', async () => {
  const hosts = threePlanes(OTHER_ADDRESS);
  const { cp3 } = hosts.state;
  cp3.facts = { 'SELinux mode': 'permissive' };
  cp3.files = {};
  hosts.state.cp1.facts['kubelet of cp3'] = fails();
  const onWrite = ({ task }) => {
    if (task === 'etcd-member') cp3.etcd = false;
    if (task === 'delete-node') cp3.node = false;
    if (task === 'kubeadm-reset') Object.assign(cp3, { membership: {}, units: {} });
  };
  const { errors, changed } = await hosts.run('remove-node', { leaving: 'cp3', confirm: async () => true, onWrite });
  expect(errors).toEqual([]);
  expect(changed).toEqual(['cp1 drain', 'cp1 etcd-member', 'cp3 kubeadm-reset', 'cp1 delete-node']);
});
