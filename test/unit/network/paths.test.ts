import { describe, expect, test } from 'vitest';
import type { ClusterExamination } from '../../../src/cluster/diagnosis.js';
import { neededPaths } from '../../../src/cluster/paths/needed.js';
import { features } from '../../../src/tasks/features.js';
import { bare, cluster, controlPlaneOf, down, fails, fakeHosts, memberOf, prints } from '../../support/fake-host.js';

const built = cluster();
const NOTE = '/var/lib/provision/network-untested';
const ports = features.flatMap((feature) => feature.ports ?? []).filter(({ separate }) => !separate);
const network = features.find(({ tasks }) => tasks.some(({ id }) => id === 'network-proof'));

describe('the ports between nodes', () => {
  test('grow linearly with the workers, and no worker needs a kubelet', async () => {
    const pathsFor = (workers: number) => {
      const names = Array.from({ length: workers }, (_, index) => `node${index}`);
      const hosts = fakeHosts(Object.fromEntries(['cp', ...names].map((name) => [name, bare()])));
      return hosts.read(async ({ inventory }) => neededPaths(inventory.hosts, ports, inventory));
    };
    const [ten, twenty] = await Promise.all([pathsFor(10), pathsFor(20)]);
    expect(twenty).toHaveLength(ten.length * 2);
    expect([...new Set(ten.filter(({ port }) => port === 10250).map(({ from }) => from.name))]).toEqual(['cp']);
  });

  const tryFor = (cp: object, node1: object = {}, options = {}) =>
    fakeHosts({ cp: controlPlaneOf(built, { facts: cp }), node1: bare({ facts: node1 }) }).runTask(
      'node-paths',
      'node1',
      { onWrite: () => undefined, ...options },
    );

  test('name host, port and direction of a blocked call', async () => {
    const { errors } = await tryFor({ 'call to 192.0.2.2:10250': 'no answer' });
    expect(errors).toEqual([
      'node1 node-paths: cp cannot reach 10250/tcp (the kubelet) on node1 (192.0.2.2): no answer',
    ]);
  });

  const losesDatagrams = { 'arrived datagrams': ({ stdin }) => stdin.split('\n').filter((one) => /^cp /.test(one)) };

  test('name datagrams that do not arrive at a member', async () => {
    expect((await tryFor(losesDatagrams)).errors.join()).toMatch(/node1 cannot reach 8472\/udp .* on cp .*no datagram/);
  });

  test('do not blame a firewall beyond --limit, which has yet to learn of the host', async () => {
    expect((await tryFor(losesDatagrams, {}, { limit: 'node1' })).outcome).toBe('done');
  });

  test('say so when a host cannot tell what arrives', async () => {
    const { outcome, warnings } = await tryFor({ 'arrived datagrams': [] });
    expect({ outcome, warnings }).toEqual({ outcome: 'done', warnings: [expect.stringMatching(/8472.* not tried/)] });
  });
});

describe('the test that ends `up`', () => {
  const pod = (nodeName: string, index: number, status = {}) => ({
    kind: 'Pod',
    metadata: { name: `provision-verify-${index}`, uid: `uid${index}` },
    spec: { nodeName },
    status: { podIP: `10.244.${index}.9`, conditions: [{ type: 'Ready', status: 'True' }], ...status },
  });

  /** Hosts whose commands keep the note and open the listeners, as real ones do. */
  function staged(states, pods = Object.keys(states).map((name, index) => pod(name, index))) {
    const hosts = fakeHosts(states, { addons: { timeout: 1 } });
    hosts.state.cp.facts['probe objects'] = { value: pods };
    const onWrite = ({ host, script }) => {
      const { files } = hosts.state[host];
      if (script.includes(`rm -f ${NOTE}`)) files[NOTE] = undefined;
      else if (script.includes(NOTE)) files[NOTE] = `changed\n${/printf '%s\\n' '(.*)' >>/.exec(script)?.[1] ?? ''}`;
      const folder = /cat (\S+)\/ready/.exec(script)?.[1];
      return folder && prints(`${folder}/0\n`);
    };
    const noted = () => Object.keys(states).filter((name) => hosts.state[name].files[NOTE]);
    const prove = (options = {}) => hosts.runTask('network-proof', 'cp', { onWrite, ...options });
    return { hosts, onWrite, noted, prove };
  }
  const changed = { files: { [NOTE]: 'changed\n' } };

  test('fails again and again over a broken network, shows in status, and is over once it has passed', async () => {
    const { hosts, noted, prove } = staged({ cp: controlPlaneOf(built, changed), node1: memberOf(built) });
    hosts.state.node1.facts['download from 10.244.0.9:8080'] = 'no answer';
    const fault = 'a pod on node1 cannot reach a pod on cp (10.244.0.9): no answer';
    expect((await prove()).errors).toEqual([`cp network-proof: ${fault}`]);
    expect((await prove()).outcome).toBe('failed');
    expect(await hosts.read(network.status)).toMatchObject([
      { state: 'failed', detail: expect.stringContaining(fault) },
    ]);

    expect((await prove({ limit: 'cp' })).warnings).toEqual([expect.stringContaining('only one node took part')]);
    expect(noted()).toEqual(['cp', 'node1']);

    delete hosts.state.node1.facts['download from 10.244.0.9:8080'];
    expect((await prove()).outcome).toBe('done');
    expect((await prove()).writes).toEqual([]);
    expect(await hosts.read(network.status)).toEqual([]);
  });

  test.each([
    ['call to 10.96.0.1:443', 'no answer', 'a pod on cp cannot reach the Service kubernetes (10.96.0.1)'],
    ['DNS lookup of kubernetes.default.svc.cluster.local', 'no answer', 'a pod on cp cannot resolve'],
    ['kubelet of cp', fails(1, 'dial tcp: i/o timeout'), 'the API server on cp cannot reach the kubelet of cp'],
  ])('in a cluster of one, fails on %s', async (fact, answer, fault) => {
    const { prove } = staged({ cp: controlPlaneOf(built, { ...changed, facts: { [fact]: answer } }) });
    expect((await prove()).errors.join()).toContain(fault);
  });

  test('goes on without a host that is down or full, and stays due there', async () => {
    const states = {
      cp: controlPlaneOf(built, changed),
      node1: memberOf(built),
      full: memberOf(built),
      off: down(memberOf(built, changed)),
    };
    const refused = pod('full', 2, { phase: 'Failed', conditions: [], message: 'OutOfpods' });
    const { noted, prove } = staged(states, [pod('cp', 0), pod('node1', 1), refused]);
    expect(await prove()).toMatchObject({ outcome: 'done', warnings: [expect.stringMatching(/on full.*OutOfpods/)] });
    expect(noted()).toEqual(['full', 'off']);
  });

  test("is noted as due before a node's first change, whatever the tags", async () => {
    const { hosts, onWrite, noted } = staged({
      cp: controlPlaneOf(built),
      node1: memberOf(built, { sysctls: { 'net.ipv4.ip_forward': '0' } }),
    });
    const { writes } = await hosts.run('cluster', { tags: ['bridge-netfilter'], limit: 'node1', onWrite });
    expect(writes.map(({ script }) => /network-untested|ip_forward/.exec(script)?.[0])).toEqual([
      'network-untested',
      'ip_forward',
    ]);
    expect(noted()).toEqual(['node1']);
  });

  test("under tags, waits for another node's change and then tests it", async () => {
    const states = { cp: controlPlaneOf(built), node1: memberOf(built, { sysctls: { 'net.ipv4.ip_forward': '0' } }) };
    const { hosts, onWrite, noted } = staged(states);
    const run = await hosts.run('cluster', {
      tags: ['bridge-netfilter'],
      onWrite(write) {
        if (write.script.includes('ip_forward')) hosts.state.node1.sysctls['net.ipv4.ip_forward'] = '1';
        return onWrite(write);
      },
    });
    expect(run.step('cp', 'network-proof')).toMatchObject({ status: 'unchanged', checks: [expect.any(String)] });
    expect(noted()).toEqual([]);
  });

  test('`verify` does not wait for the kubelet of a Ready node whose host is off', async () => {
    const off = { ...down(memberOf(built)), node: { ready: true } };
    const { hosts, onWrite } = staged({ cp: controlPlaneOf(built), node1: off }, [pod('cp', 0)]);
    const { errors } = await hosts.runTask('verify-pod-network', 'cp', { onWrite });
    expect(errors).toEqual(['cp verify-pod-network: node1 is out of reach']);
    expect(hosts.reads).not.toContain('cp: kubelet of node1');
  });

  test('`verify` names a Ready node whose kubelet is gone, and starts no pod there', async () => {
    const { hosts, onWrite } = staged({ cp: controlPlaneOf(built), node1: memberOf(built) }, [pod('cp', 0)]);
    hosts.state.cp.facts['kubelet of node1'] = fails(1, 'no route to host');
    const { errors, writes } = await hosts.runTask('verify-pod-network', 'cp', { onWrite });
    expect(errors.join()).toContain('cannot reach the kubelet of node1');
    expect(writes.find(({ stdin }) => stdin).stdin.match(/"nodeName":"\w+"/g)).toEqual(['"nodeName":"cp"']);
  });
});

describe("doctor's examinations", () => {
  const coreDns = (ready: string) => ({
    value: [
      {
        metadata: { name: 'coredns-1', namespace: 'kube-system' },
        spec: { nodeName: 'cp' },
        status: { phase: 'Running', podIP: '10.244.0.2', conditions: [{ type: 'Ready', status: ready }] },
      },
    ],
  });
  async function findings(cp: object, node1: object = {}) {
    const hosts = fakeHosts({
      cp: controlPlaneOf(built, { facts: { 'pods of coredns': coreDns('True'), ...cp } }),
      node1: memberOf(built, { facts: node1 }),
    });
    const examinations = network.examinations as ClusterExamination[];
    const found = await hosts.read((fleet) => Promise.all(examinations.map(({ examine }) => examine(fleet))));
    expect(hosts.writes).toEqual([]);
    return found.flat().map(({ area, host, summary }) => `${area} ${host ?? 'cluster'}: ${summary}`);
  }

  test.each([
    [{}, {}, []],
    [{ 'call to 192.0.2.2:10250': 'no answer' }, {}, ['path node1: traffic from cp to its 10250/tcp is blocked']],
    [{}, { 'call to 10.244.0.2:53': 'no answer' }, ['pod-network node1: it cannot reach pods on cp']],
    [{ 'pods of coredns': { value: [] } }, {}, ['dns cluster: CoreDNS has no pod']],
    [
      { 'pods of coredns': coreDns('False'), 'log of pod coredns-1': '' },
      {},
      ['dns cluster: no pod of CoreDNS is ready'],
    ],
    [
      {},
      { 'DNS lookup of kubernetes.default.svc.cluster.local': 'no answer' },
      ["dns cluster: the cluster's DNS does not work from node1"],
    ],
  ])('%j and %j give %j', async (cp, node1, expected) => {
    expect(await findings(cp, node1)).toEqual(expected);
  });
});
