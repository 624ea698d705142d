// Changes that could cut someone off or strand DSE's data, and the firewall's own state.
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { withOwnerLabelAndDigest } from '../../../src/cluster/objects/object.js';
import { parseManifests, renderManifests } from '../../../src/cluster/objects/parse.js';
import { task } from '../../../src/engine/task.js';
import { parseReply } from '../../../src/facts/busctl.js';
import { parseSavedZones } from '../../../src/facts/firewalld-saved.js';
import { change } from '../../../src/resources/compose.js';
import { reloadFirewalld } from '../../../src/resources/firewall-reload.js';
import { denyRuleHolds } from '../../../src/tasks/addons/network-policy/proof.js';
import { dse } from '../../../src/tasks/addons/dse/index.js';
import { filterText } from '../../../src/tasks/db2/clients-filter.js';
import { clientFilter, oldPortReleased } from '../../../src/tasks/db2/clients.js';
import { db2Section } from '../../../src/tasks/db2/settings.js';
import { bare, cluster, controlPlaneOf, down, fails, fakeHosts, memberOf, prints } from '../../support/fake-host.js';

describe("Db2's clients", () => {
  const filter = task('filter', 'Filter', ({ inventory }) =>
    [clientFilter, oldPortReleased].map((resource) => resource(inventory.get(db2Section))),
  );
  const publishing = (HostIp = '192.0.2.1', HostPort = '50000') => ({
    'container db2': {
      known: true,
      container: { HostConfig: { PortBindings: { '50000/tcp': [{ HostIp, HostPort }] } } },
    },
  });
  const server = (more: { facts?: object } = {}) =>
    bare({ roles: ['db2'], ...more, facts: { ...publishing(), ...more.facts } });
  const textOf = (sources: Record<string, string>) =>
    filterText({
      endpoints: ['192.0.2.1:50000'],
      sources: Object.entries(sources).map(([range, origin]) => ({ range, origin })),
    });
  const SUBNET = { '192.0.2.0/24': 'subnet' };
  const filtered = (sources: Record<string, string>, live = textOf(sources)) => ({
    files: { '/etc/provision/db2-clients.nft': textOf(sources) },
    facts: { "the filter of Db2's port": prints(live) },
  });
  const OFF = { units: { 'firewalld.service': 'stopped' as const } };

  async function plan(hosts, settings = {}, limit?: string) {
    const { steps } = await fakeHosts(hosts, settings).runTask(filter, 'db', { check: true, limit });
    const [{ changes, access, error }] = steps;
    expect(error).toBeUndefined();
    return {
      who: access.replace(/^.*?\): /, ''),
      keep: changes.find(({ risk }) => risk === 'restrict')?.keep,
      plans: changes.map(({ summary }) => summary).join('\n'),
      diff: changes.map(({ diff }) => diff).join(''),
    };
  }

  test('are the hosts, the pods and the subnet, and a new instance needs no consent', async () => {
    const hosts = {
      db: bare({ roles: ['db2'] }),
      cp: controlPlaneOf(cluster(), { address: '198.51.100.1', facts: { 'source addresses': ['198.51.100.77'] } }),
      app: bare({ roles: [], address: '203.0.113.9' }),
    };
    expect(await plan(hosts)).toMatchObject({
      who: 'only its own host, 10.244.0.0/16 (pods), 192.0.2.0/24 (subnet), 198.51.100.1 (host cp), 198.51.100.77 (host cp), 203.0.113.9 (host app)',
      keep: undefined,
    });
  });

  test.each([
    ['an open port', server(), undefined, 'db2.allowFrom: [0.0.0.0/0]'],
    [
      'an open port, while Docker is stopped',
      bare({ roles: ['db2'], facts: { 'Db2 data folder': '/var/lib/db2' } }),
      undefined,
      'db2.allowFrom: [0.0.0.0/0]',
    ],
    ['a shorter list', server(filtered(SUBNET)), ['192.0.2.7'], 'db2.allowFrom: [192.0.2.7, 192.0.2.0/24]'],
    ['a wider list', server(filtered(SUBNET)), ['192.0.0.0/16'], undefined],
    ['a table that was flushed', server(filtered(SUBNET, '')), undefined, undefined],
    ['a port that only the host could reach', server({ facts: publishing('127.0.0.1') }), undefined, undefined],
    ['a list without firewalld', server(OFF), ['subnet'], 'db2.allowFrom: [0.0.0.0/0]'],
  ])('are filtered, with consent only if someone is cut off: %s', async (_, db, allowFrom, keep) => {
    expect(await plan({ db }, { db2: { allowFrom } })).toMatchObject({
      keep,
      plans: expect.stringMatching(/^let only/m),
    });
  });

  test.each([
    ['the firewall is off', server(OFF), {}],
    ['os.firewall is unmanaged', server(), { os: { firewall: 'unmanaged' } }],
    ['db2.allowFrom has 0.0.0.0/0', server(), { db2: { allowFrom: '0.0.0.0/0' } }],
  ])('are anyone, and the plan says so, as %s', async (reason, db, settings) => {
    expect(await plan({ db }, settings)).toMatchObject({
      plans: '',
      who: expect.stringContaining(`anyone, as ${reason}`),
    });
  });

  test('stay as they are on a member of an adopted cluster', async () => {
    const db = controlPlaneOf(cluster({ origin: 'adopted' }), {
      roles: ['control-plane', 'db2'],
      units: { 'firewalld.service': 'running' },
      facts: publishing(),
    });
    expect(await plan({ db })).toMatchObject({
      plans: '',
      who: expect.stringContaining('does not name db2.allowFrom'),
    });
  });

  test('are in force when nft lists the same rules in its own words, and not with one rule more', async () => {
    const listed = textOf(SUBNET)
      .replace(/^(#|add|delete).*\n/gm, '')
      .replaceAll('established,related', '0x2,0x4')
      .replace('counter drop', 'counter packets 3 bytes 180 drop');
    expect((await plan({ db: server(filtered(SUBNET, listed)) })).plans).not.toContain('let only');
    const opened = listed.replace('counter', 'accept\ncounter');
    expect((await plan({ db: server(filtered(SUBNET, opened)) })).plans).toContain('let only');
  });

  test('stay filtered when firewalld is stopped later', async () => {
    expect((await plan({ db: server({ ...filtered(SUBNET), ...OFF }) })).who).toMatch(/^only/);
  });

  test('keep what a run cannot ask about', async () => {
    const known = { '10.99.0.0/16': 'pods', ...SUBNET, '198.51.100.1': 'host cp', '198.51.100.77': 'host cp' };
    const hosts = { db: server(filtered(known)), cp: down(controlPlaneOf(cluster(), { address: '198.51.100.1' })) };
    expect(await plan(hosts, {}, 'db')).toMatchObject({
      keep: undefined,
      plans: expect.not.stringMatching(/let only|\.nft/),
    });
  });

  test('are filtered on both ports while the container moves', async () => {
    const { diff, plans } = await plan({ db: server(filtered(SUBNET)) }, { db2: { port: 50001 } });
    expect(diff).toMatch(/^\+.*dport 50001 jump.*\n .*dport 50000 jump/m);
    expect(plans).toContain('stop filtering 192.0.2.1:50000');
  });

  test.each(['0.0.0.0', '10.1.2.3/8', 'everyone', '::/0', '1.2.3.4" accept'])('cannot be %j', (allowFrom) =>
    expect(plan({ db: server() }, { db2: { allowFrom } })).rejects.toThrow(/allowFrom/),
  );
});

describe('DSE', () => {
  const inventory = (settings: object) => ({ addons: { dse: { acceptLicense: true, ...settings } } });
  const DATA = { '/var/lib/dse/dse-database-0/cassandra/data': '', '/var/lib/dse/dse-database-1/cassandra/data': '' };
  const ring = (...addresses: string[]) => ({
    'members of dse-database': prints(addresses.map((one) => `UN  ${one}  rack1\n`).join('')),
  });

  /** Hosts whose cluster has DSE's objects as the settings `before` made them. */
  async function deployed(
    before: object,
    after: object,
    { files = DATA, facts = {}, kinds = /./ }: { files?: object; facts?: object; kinds?: RegExp } = {},
  ) {
    const of = cluster();
    const states = () => ({ cp: controlPlaneOf(of, { facts }), node1: memberOf(of, { files }) });
    const made = await fakeHosts(states(), inventory(before)).read(async (fleet) =>
      dse.objects(fleet.inventory.get(dse.section) as never, fleet),
    );
    const fieldsV1 = { 'f:metadata': { 'f:labels': { 'f:provision/addon': {} } } };
    for (const object of made.filter(({ kind }) => kinds.test(kind))) {
      const { metadata, ...rest } = withOwnerLabelAndDigest(object, 'dse', true);
      of.objects.push({
        ...rest,
        metadata: { ...metadata, managedFields: [{ manager: 'provision-dse', fieldsV1 }] },
        status: { phase: 'Bound' },
      });
    }
    return fakeHosts(states(), inventory(after));
  }
  const plan = async (...args: Parameters<typeof deployed>) => (await deployed(...args)).plan('dse', 'cp');

  test.each([
    [{ database: true, studio: true }, []],
    [{ database: true, studio: { nodePort: 30455 } }, ['every node:30455/tcp (Service dse/dse-studio)']],
    [{ serviceType: 'NodePort' }, ['a free TCP port on every node (Service dse/dse-database)']],
  ])('with %j opens %j', async (settings, exposed) => {
    const { changes } = await fakeHosts({ cp: bare() }, inventory(settings)).plan('dse', 'cp');
    expect(changes.flatMap(({ exposes = [] }) => exposes)).toEqual(exposed);
  });

  test('asks before it closes a Service, and names the line that keeps it open', async () => {
    const { changes } = await plan({ serviceType: 'NodePort' }, {});
    expect(changes[0]).toMatchObject({ risk: 'restrict', keep: 'addons.dse.serviceType: NodePort' });
    expect((await plan({ serviceType: 'NodePort' }, { serviceType: 'NodePort' })).plans).toEqual([]);
  });

  const ONE = { database: { replicas: 1 } };

  test.each([
    ['both are members', { facts: ring('10.244.1.1', '10.244.1.2') }, 'the ring has 2 members'],
    ['the ring does not answer', { facts: { 'members of dse-database': fails(1, 'no such pod') } }, 'no such pod'],
    ['the ring was switched off', { kinds: /Volume/ }, 'it is not running'],
  ])('keeps its replicas while %s', async (_, state, reason) => {
    expect((await plan({}, ONE, state)).error).toMatch(
      new RegExp(`would strand the data of dse-database-1.*${reason}`),
    );
  });

  test.each([
    ['was decommissioned', { facts: ring('10.244.1.1') }],
    ['never had data', { files: {} }],
  ])('drops a replica that %s', async (_, state) => {
    expect(await plan({}, ONE, state)).toMatchObject({ error: undefined, risks: ['remove'] });
  });

  const WEST = { datacenter: 'West' };
  const NOTED = { ...DATA, '/var/lib/dse/dse-database-0/provision-datacenter': 'DC1\n' };

  test.each([
    ['a running ring', {}, 'dse', 'cp', undefined],
    ['a ring whose hosts are beyond --limit', {}, 'dse', 'cp', 'cp'],
    ['a ring whose control plane is beyond --limit', {}, 'dse-volumes', 'node1', 'node1'],
    ['data that has outlasted its cluster', { kinds: /none/, files: NOTED }, 'dse-volumes', 'node1', undefined],
  ])('keeps the datacenter of %s', async (_, state, id, host, limit) => {
    const { error } = await (await deployed({}, WEST, state)).plan(id, host, { limit });
    expect(error).toContain('holds data of the datacenter DC1');
  });

  test('takes another datacenter while there is no data', async () => {
    expect(await plan({}, WEST, { files: {} })).toMatchObject({ error: undefined, risks: ['restart'] });
  });
});

describe('a node that joins under --limit', () => {
  test.each([
    ['registers with a taint while a peer does not admit it', {}, true],
    ['needs none once they all do', { 'firewall set provision-nodes': ['192.0.2.1', '192.0.2.2'] }, false],
  ])('%s', async (_, facts, tainted) => {
    const hosts = fakeHosts({ cp: controlPlaneOf(cluster(), { facts }), node1: bare() });
    const onWrite = ({ script, stdin }) =>
      stdin?.includes('JoinConfiguration') && script.includes('umask') ? fails() : undefined;
    const { writes } = await hosts.runTask('kubeadm-join', 'node1', { limit: 'node1', onWrite });
    const config = writes.find(({ stdin }) => stdin?.includes('JoinConfiguration')).stdin;
    expect(config.includes('provision/awaiting-peers')).toBe(tainted);
  });
});

describe('the test of a deny rule', () => {
  const pods = ['cp', 'cp'].map((nodeName, index) => ({
    kind: 'Pod',
    metadata: { name: `provision-verify-${index}` },
    spec: { nodeName },
    status: { podIP: `10.244.0.${index + 8}`, conditions: [{ type: 'Ready', status: 'True' }] },
  }));
  const deny = task('deny', 'Deny', () => denyRuleHolds, []);

  /** `answers`: what the client pod says before the deny rule, under it, and after it. */
  function prove(answers: string[], of = cluster()) {
    const hosts = fakeHosts({ cp: controlPlaneOf(of, { facts: { 'probe objects': { value: pods } } }) });
    const onWrite = ({ script }) => script.includes(' exec provision-verify-0 ') && prints(`0 ${answers.shift()}\n`);
    return hosts.runTask(deny, 'cp', { onWrite, testsOnly: true });
  }

  test.each([
    [['yes', 'yes', 'yes'], /^$/],
    [['no'], /on cp, a pod cannot reach another/],
    [['yes', 'no'], /on cp, a pod still reaches another/],
    [['yes', 'error: no such pod'], /cannot run a command in the pod on cp/],
    [['yes', 'yes', 'no'], /stays out of reach/],
  ])('with the answers %j', async (answers, error) => {
    const { errors, writes } = await prove([...answers]);
    expect(errors.join()).toMatch(error);
    expect(writes.find(({ script }) => script.includes(' exec ')).script).toContain('http://10.244.0.9:8080');
    expect(writes.at(-1).script).toContain(' delete ');
  });

  test("keeps out of a namespace where the user's policy would outvote it", async () => {
    const of = cluster();
    const metadata = { namespace: 'kube-system', name: 'open' };
    of.objects.push({ apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata, spec: { ingress: [{}] } });
    const { writes } = await prove(['yes', 'yes', 'yes'], of);
    expect(writes.filter(({ script }) => !script.includes('-n kube-public'))).toEqual([]);
  });
});

const UPSTREAM = new URL('../../../../shared/upstream/kube-network-policies-v1.1.1.yaml', import.meta.url);

test.skipIf(!existsSync(UPSTREAM))(
  "the enforcer's objects are upstream's, but for its tolerations and priority",
  () => {
    const theirs = parseManifests(readFileSync(UPSTREAM, 'utf8'), 'upstream');
    const pod = (theirs.at(-1).spec as { template: { spec: { containers: { image: string }[] } } }).template.spec;
    Object.assign(pod, { tolerations: [{ operator: 'Exists' }], priorityClassName: 'system-node-critical' });
    expect(renderManifests('network-policy', { image: pod.containers[0].image })).toEqual(theirs);
  },
);

describe('firewalld', () => {
  test('gets its running rules back after the reload, in the same job', async () => {
    const old = (services: string) =>
      `(sssbsasa(ss)asba(ssss)asasasasa(ss)b) "" "" "" false "default" ${services} 0 0 false 0 0 0 0 0 0 false`;
    const replies = String.raw`zone public
      a{sv} 4 "services" as 1 "ssh" "masquerade" b true "sources" as 1 "10.0.0.0/8" "rules_str" as 1 "rule family=\"ipv4\" drop"
      a{sv} 2 "masquerade" b false "ports" a(ss) 1 "80" "tcp"
      old-zone work
      ${old('1 "http"')}
      ${old('0')}
      policy out
      a{sv} 3 "priority" i -1 "services" as 2 "b" "a" "ports" a(ss) 1 "53" "udp"
      a{sv} 3 "priority" i -1 "services" as 2 "a" "b" "masquerade" b true
      ipset friends
      as 1 "192.0.2.9"
      as 0
      ipset provision-nodes
      as 0
      as 1 "192.0.2.1"
      direct Rule
      a(sssias) 1 "ipv4" "filter" "INPUT" -1 2 "-j" "ACCEPT"
      as 0`.replace(/^ +/gm, '');
    const hosts = fakeHosts({ cp: bare({ facts: { "firewalld's running rules": prints(replies) } }) });
    const reload = task('reload', 'Reload', () =>
      change({ summary: 'reload', apply: (host) => reloadFirewalld(host, { ipset: ['provision-nodes'] }) }),
    );
    const [{ stdin }] = (await hosts.runTask(reload, 'cp')).writes;
    expect(stdin).toMatch(/ reload\s+put_back\s*$/);
    expect(stdin.slice(stdin.indexOf('put_back() {')).match(/again .*\S/g)).toEqual([
      'again zone removePort sss public 80 tcp',
      'again zone changeZoneOfSource ss public 10.0.0.0/8',
      'again zone addService ssi public ssh 0',
      `again zone addRichRule ssi public 'rule family="ipv4" drop' 0`,
      'again zone addMasquerade si public 0',
      'again zone addService ssi work http 0',
      "again policy setPolicySettings 'sa{sv}' out 2 ports 'a(ss)' 1 53 udp masquerade b 0",
      'again ipset setEntries sas friends 1 192.0.2.9',
      'again direct addRule sssias ipv4 filter INPUT -1 2 -j ACCEPT',
    ]);
  });

  test("busctl's replies are read by their signature", () => {
    expect(parseReply(String.raw`(sba(ss)a{sv}) "a \"n\303\251\"" true 1 "80" "tcp" 1 "list" as 0`)).toEqual([
      'a "né"',
      'true',
      [['80', 'tcp']],
      [['list', []]],
    ]);
    expect(() => parseReply('as 2 "one"')).toThrow('ends early');
  });

  test.each([
    ['the default zone', 'own eth1 ', 'public'],
    ['the zone that lists its NIC', 'own eth0 ', 'work'],
    ["the zone of NetworkManager's connection", 'own eth0 public', 'public'],
  ])('a stopped one puts the node in %s', (_, nic, own) => {
    const listing =
      'public (default)\n  target: default\n  interfaces: \n\nwork\n  target: default\n  interfaces: eth0\n';
    expect(parseSavedZones(`public\n${nic}\n---\n${listing}`).own).toBe(own);
  });
});
