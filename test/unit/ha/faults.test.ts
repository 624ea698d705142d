// Sick control planes on fake hosts: what status, plan, doctor, backup and restore make of them.
import { describe, expect, test } from 'vitest';
import { moveVirtualIpAway } from '../../../src/cluster/virtual-ip.js';
import { task } from '../../../src/engine/task.js';
import { ownEtcd } from '../../../src/facts/etcd.js';
import { change } from '../../../src/resources/compose.js';
import { backupFile } from '../../../src/tasks/backup/archive.js';
import { restoring } from '../../../src/tasks/backup/restore-check.js';
import { availabilityExaminations } from '../../../src/tasks/ha/diagnosis.js';
import { keepalivedConfig } from '../../../src/tasks/ha/keepalived.js';
import { availabilityStatus } from '../../../src/tasks/ha/status.js';
import { changed, cluster, controlPlaneOf, down, fakeHosts, memberOf } from '../../support/fake-host.js';

const ours = cluster();
const VIRTUAL_IP = '192.0.2.10';
const CONF = '/etc/keepalived/keepalived.conf';
const withVirtualIp = { kubernetes: { virtualIp: VIRTUAL_IP } };

const plane = (more = {}) => controlPlaneOf(ours, more);
const peer = (number) => ({ name: `cp${number}`, address: `192.0.2.${number}`, voting: true });
const unlisted = (state) => changed(state, { entry: false });
const noQuorum = () => plane({ apiDown: true, etcd: { healthy: false, view: { serves: false } } });
const full = () => plane({ etcd: { view: { alarm: 'NOSPACE' } } });

/** cp3 was restored alone, and the other two run the old cluster. */
function split(old = {}, view = {}) {
  const behind = plane({ facts: { 'etcd member': oldView(1, view) }, etcd: false, ...old });
  return {
    cp1: behind,
    cp2: changed(behind, { facts: { 'etcd member': oldView(2, view) } }),
    cp3: plane({ facts: { 'etcd member at 192.0.2.1': oldView(1), 'etcd member at 192.0.2.2': oldView(2) } }),
  };
}

function oldView(number, more = {}) {
  const members = [1, 2, 3].map(peer);
  return { value: { address: peer(number).address, clusterId: 'old', members, serves: true, fenced: false, ...more } };
}

const lostQuorum = () => ({ cp1: down(plane()), cp2: down(plane()), cp3: noQuorum() });
const examine = (hosts) =>
  hosts.read(async (fleet) => (await Promise.all(availabilityExaminations.map((one) => one.examine(fleet)))).flat());

const FAULTS = {
  'hosts that a restore left behind': [split(), /a restore left cp1, cp2 behind.*c1 on cp3; old on cp1, cp2/],
  'such hosts outside the inventory': [split({ entry: false }), /a restore left cp1, cp2 behind/],
  'such hosts while the restored one is off': [
    { ...split({}, { fenced: true }), cp3: down(plane()) },
    /a restore left cp1, cp2 behind/,
  ],
  'two of three that are lost': [
    lostQuorum(),
    /lost its quorum: 1 of 3 members run, and 2 are needed \(down: cp1, cp2/,
  ],
  'members that cannot reach each other': [{ cp1: noQuorum(), cp2: noQuorum(), cp3: noQuorum() }, /have no leader/],
  'a member that is cut off': [{ cp1: plane(), cp2: noQuorum(), cp3: plane() }, /cp2 is cut off from the others/],
  'a full etcd': [{ cp1: full(), cp2: full(), cp3: full() }, /over its quota \(alarm NOSPACE\)/],
  'a full etcd of one member': [{ cp1: full() }, /over its quota/],
  'a corrupt etcd': [{ cp1: plane({ etcd: { view: { alarm: 'CORRUPT', serves: false } } }) }, /the alarm CORRUPT/],
};

describe.each(Object.entries(FAULTS))('%s', (_, [states, named]) => {
  const hosts = fakeHosts(states);
  const words = expect.stringMatching(named);

  test('fail status', async () => {
    const failed = (await hosts.read(availabilityStatus)).filter(({ state }) => state === 'failed');
    expect(failed).toMatchObject([{ kind: 'etcd', detail: words }]);
  });

  test('are named by plan', async () => {
    expect((await hosts.runTask('preflight', 'all', { check: true })).warnings).toContainEqual(words);
  });

  test('are one finding of doctor', async () => {
    expect(await examine(hosts)).toMatchObject([{ area: 'etcd', summary: words }]);
  });
});

test('three control planes that are well give no finding', async () => {
  const hosts = fakeHosts({ cp1: plane(), cp2: plane(), cp3: plane() });
  expect(await hosts.read(availabilityStatus)).toMatchObject([{ state: 'ok', detail: '3 of 3 up, 2 needed' }]);
  expect(await examine(hosts)).toEqual([]);
  expect((await hosts.plan('etcd-space', 'cp1')).plans).toEqual([]);
});

test('two clusters of which neither was left behind stop a plan', async () => {
  const alone = (number) => plane({ etcd: { view: { clusterId: `c${number}`, members: [peer(number)] } } });
  const { error } = await fakeHosts({ cp1: alone(1), cp2: alone(2) }).plan('preflight', 'cp1');
  expect(error).toContain('etcd is split into the clusters c1 on cp1; c2 on cp2');
});

describe('up', () => {
  test.each([
    ['runs the old cluster', split()],
    ['has stopped its API server', split({ apiDown: true }, { fenced: true })],
    ['runs no etcd', { cp1: plane({ apiDown: true, etcd: false }), cp3: plane() }],
  ])('asks before it rejoins a host that was left behind and %s', async (_, states) => {
    expect(await fakeHosts(states).plan('control-plane-join', 'cp1')).toMatchObject({
      plans: [expect.stringMatching(/keep its etcd data in \S+backups, and run kubeadm join/)],
      risks: ['remove'],
    });
  });

  test('leaves the restored control plane alone', async () => {
    expect((await fakeHosts(split()).plan('control-plane-join', 'cp3')).plans).toEqual([]);
  });

  test('defragments every member of a full etcd before it clears the alarm', async () => {
    const hosts = fakeHosts({ cp1: full(), cp2: full(), cp3: full() });
    const { writes } = await hosts.runTask('etcd-space', 'cp1', { onWrite: () => undefined });
    const commands = writes.map(({ host, stdin }) => `${host} ${/etcdctl (compact|defrag|alarm)/.exec(stdin)?.[1]}`);
    expect(commands).toEqual(['cp1 compact', 'cp1 defrag', 'cp2 defrag', 'cp3 defrag', 'cp1 alarm']);
  });

  test('guards against a split only where there are several control planes', async () => {
    expect((await fakeHosts({ cp1: plane() }).plan('split-guard', 'cp1')).plans).toEqual([]);
    const { plans, risks } = await fakeHosts({ cp1: plane(), cp2: plane() }).plan('split-guard', 'cp1');
    expect([plans.at(-1), risks]).toEqual(['start provision-split-guard', []]);
  });
});

describe('backup', () => {
  const planned = (states, host) =>
    fakeHosts(states).plan('backup', host, { parameters: [backupFile.is({ file: 'backup.tar.gz' })] });

  test("takes the survivor's own data, and says so", async () => {
    const { plans, warnings } = await planned(lostQuorum(), 'cp3');
    expect(plans.at(-1)).toMatch(/^save the etcd data on cp3,/);
    expect(warnings).toEqual([expect.stringContaining('may lack the last writes')]);
  });

  test('passes over the hosts that were left behind', async () => {
    const states = split();
    const { plans } = await planned({ ...states, cp3: changed(states.cp3, { apiDown: true }) }, 'cp3');
    expect(plans.at(-1)).toMatch(/^save the etcd data on cp3,/);
  });
});

describe('restore', () => {
  const archive = { file: 'b.tar.gz', created: 'then', caHash: ours.caHash, kubernetesVersion: ours.version };
  const parameters = restoring({ ...archive, isOurs: true, config: { controlPlaneEndpoint: ours.endpoint } });
  const planned = (states) => fakeHosts(states).planPlaybook('restore', { parameters });

  test('refuses while a control plane outside the inventory runs', async () => {
    const { errors } = await planned({ cp1: unlisted(plane()), cp2: unlisted(down(plane())), cp3: plane() });
    expect(errors[0]).toContain('would split the cluster, as etcd also runs on cp1');
  });

  test('names the hosts that it leaves behind, and points the nodes away from them', async () => {
    const { cp1, cp2, cp3 } = lostQuorum();
    const result = await planned({ cp1: unlisted(cp1), cp2: unlisted(cp2), cp3, node1: memberOf(ours) });
    expect(result.errors).toEqual([]);
    expect(result.warnings).toContainEqual(expect.stringContaining('leaves cp1, cp2 behind'));
    expect(result.step('node1', 'restore-kubelet').changes[0].diff).toContain('+192.0.2.3 api.lab.internal');
  });
});

describe('the virtual IP', () => {
  const addresses = (...all) => ({
    addresses: all.map((address) => ({ nic: 'eth0', address, cidr: `${address}/24` })),
  });

  function member(number, { holds = false, keepalived = 'running', ...more } = {}) {
    const { address } = peer(number);
    const peers = [1, 2].filter((other) => other !== number).map((other) => peer(other).address);
    return plane({
      packages: { keepalived: '2.2.8' },
      units: { 'keepalived.service': keepalived },
      files: { [CONF]: keepalivedConfig({ virtualIp: VIRTUAL_IP, nic: 'eth0', address, peers }) },
      facts: addresses(address, ...(holds ? [VIRTUAL_IP] : [])),
      ...more,
    });
  }
  const holds = { holds: true };

  test.each([
    ['on one host', holds, {}, []],
    ['on two hosts', holds, holds, ['is on cp1 and cp2 at once']],
    ['on no host', {}, {}, ['is on no control plane whose API answers']],
    ['on a host without an API', { ...holds, apiDown: true }, {}, ['is on no control plane whose API answers']],
    ['with no keepalived to take it', holds, { keepalived: 'stopped' }, ['keepalived is stopped']],
  ])('is examined %s', async (_, first, second, summaries) => {
    const findings = await examine(fakeHosts({ cp1: member(1, first), cp2: member(2, second) }, withVirtualIp));
    expect(findings.map(({ summary }) => summary)).toEqual(summaries.map((text) => expect.stringContaining(text)));
  });

  test.each([
    ['leaves its holder before planned work', holds, {}, ['systemctl restart keepalived']],
    ['is left alone on another host', {}, holds, []],
    ['stays if no other API answers', holds, { apiDown: true }, []],
    ['stays if no other keepalived runs', holds, { keepalived: 'stopped' }, []],
  ])('%s', async (_, first, second, commands) => {
    const hosts = fakeHosts({ cp1: member(1, first), cp2: member(2, second) }, withVirtualIp);
    const work = task('work', 'Work', () => change({ summary: 'work', repeats: true, apply: moveVirtualIpAway }));
    const onWrite = () => void Object.assign(hosts.state.cp2.facts, addresses('192.0.2.2', VIRTUAL_IP));
    const { outcome, writes } = await hosts.runTask(work, 'cp1', { onWrite });
    expect([outcome, writes.map(({ script }) => script.split('\n').at(-1))]).toEqual([
      'done',
      commands.map((command) => expect.stringContaining(command)),
    ]);
  });

  test("needs consent before the release's keepalived gets the check of the quorum", async () => {
    const now = member(1, holds);
    const released = now.files[CONF].replace(/vrrp_script etcd_quorum {[^}]*}|etcd_quorum|garp_master_refresh 5/g, '');
    const risksWith = async (cp1) =>
      (await fakeHosts({ cp1, cp2: member(2), cp3: plane() }, withVirtualIp).plan('virtual-ip', 'cp1')).risks;
    expect(await risksWith(changed(now, { files: { [CONF]: released } }))).toEqual(['restart']);
    expect(await risksWith(now)).toEqual([]);
  });
});

test("a member's answers are read, with or without a quorum", () => {
  const members = '[{"id":1,"peerURLs":["https://192.0.2.1:2380"],"name":"cp1"}]';
  const start = `peer https://192.0.2.1:2380\nHTTP/1.1 200 OK\r\nX-Etcd-Cluster-Id: 5a1f\r\n\r\n${members}\n`;
  const parsed = (health) => ownEtcd.parse({ code: 0, stdout: start + health, stderr: '' }).value;
  expect(parsed('')).toMatchObject({ clusterId: '5a1f', members: [peer(1)], serves: false, alarm: undefined });
  expect(parsed('{"health":"true","reason":""}\n{"health":"false","reason":"ALARM NOSPACE"}')).toMatchObject({
    serves: true,
    alarm: 'NOSPACE',
  });
});
