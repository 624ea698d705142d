import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { fittingVersions } from '../../../src/cli/wizard/cluster.js';
import { proposeRoles } from '../../../src/cli/wizard/compose.js';
import type { DraftHost } from '../../../src/cli/wizard/draft.js';
import { parseHostLine } from '../../../src/cli/wizard/host-lines.js';
import { nameHosts } from '../../../src/cli/wizard/hosts.js';
import { freeRanges, networkChoices } from '../../../src/cli/wizard/network.js';
import type { Profile } from '../../../src/cli/wizard/probe.js';
import { References } from '../../../src/cli/wizard/references.js';
import { renderInventory } from '../../../src/cli/wizard/render.js';
import { chooseForTeam } from '../../../src/cli/wizard/team.js';
import { nodeAddressCandidates } from '../../../src/cluster/addresses.js';
import { parseInventory } from '../../../src/inventory/load.js';
import { sections } from '../../../src/tasks/features.js';
import { folderWith } from '../inventory/support.js';

const kernel = (release: string, hostname = 'localhost.localdomain') => ({ release, hostname, architecture: 'x86_64' });

function host(cidrs: string[], profile: Partial<Profile> = {}, draft: Partial<DraftHost> = {}): DraftHost {
  const addresses = cidrs.map((cidr, index) => ({ nic: `eth${index}`, cidr, address: cidr.split('/')[0]! }));
  const os = { id: 'rocky', major: 9, prettyName: 'Rocky Linux 9' };
  const usual = {
    os,
    kernel: kernel('5.14.0'),
    cgroupVersion: 2,
    cpus: 2,
    memoryMb: 4000,

    inCluster: false,
  } as const;
  return {
    ssh: { host: addresses[0]?.address ?? 'a' },
    roles: [],
    profile: { ...usual, addresses: nodeAddressCandidates(addresses, 'eth0'), ...profile },
    ...draft,
  };
}

function vagrantHost(name: string, sshHost: string, cidrs: string[]) {
  const ssh = { host: sshHost, port: 2222, user: 'vagrant' };
  return host(cidrs, {}, { name, ssh, machine: { name, ssh } });
}

describe('a line of hosts', () => {
  it.each([
    ['192.0.2.10', '-@192.0.2.10'],
    ['192.0.2.10\tmaster master.example.com # rack 1', 'master@192.0.2.10'],
    ['master 192.0.2.10', 'master@192.0.2.10'],
    ['master = gate.example.com', 'master@gate.example.com'],
    ['192.0.2.1 192.0.2.2, web', '-@192.0.2.1 -@192.0.2.2 web@web'],
    ['192.0.2.9-10', '-@192.0.2.9 -@192.0.2.10'],
    ['192.0.2.9-192.0.2.10', '-@192.0.2.9 -@192.0.2.10'],
    ['n[01:02]=192.0.2.[5-6]', 'n01@192.0.2.5 n02@192.0.2.6'],
    ['127.0.0.1 localhost localhost.localdomain', ''],
    ['127.0.1.1 laptop', ''],
    ['ff02::1 ip6-allnodes', ''],
    ['# a comment', ''],
  ])('%j', (line, expected) => {
    expect(
      parseHostLine(line)
        .map(({ name, ssh }) => `${name ?? '-'}@${ssh.host}`)
        .join(' '),
    ).toBe(expected);
  });

  it('keeps a forwarded port apart from the node address', () => {
    expect(parseHostLine('a=me@127.0.0.1:2222')).toEqual([
      { name: 'a', roles: [], ssh: { host: '127.0.0.1', port: 2222, user: 'me' } },
    ]);
  });

  it.each([
    ['n[1:3]=192.0.2.1', '3 names for 1 addresses'],
    ['192.0.2.300', 'neither an IP address nor a host name'],
    ['192.0.2.1-192.0.3.9', 'only the last number'],
    ['n[1:99999]', 'limit of 10,000'],
    ['a:99999', 'from 1 to 65535'],
  ])('%j is refused', (line, message) => {
    expect(() => parseHostLine(line)).toThrow(message);
  });
});

describe('the proposals', () => {
  it('name each host validly and once', () => {
    const hosts = [
      host([]),
      host([], { kernel: kernel('5', 'Web_1') }),
      ...['db2', 'node1', 'K8S_Master'].map((name) => host([], {}, { name })),
    ];
    nameHosts({ say: () => undefined }, hosts);
    expect(hosts.map(({ name }) => name)).toEqual(['node2', 'web-1', 'db2-1', 'node1', 'k8s-master']);
  });

  it('make the first host that is large enough the control plane, and leave out another OS', () => {
    const hosts = [
      host([], { cpus: 1 }),
      host([], { os: { id: 'ubuntu', version: '20.04', major: 20, prettyName: '' } }),
      host([], { os: { id: 'ubuntu', version: '24.04', major: 24, prettyName: '' } }),
      host([]),
    ];
    proposeRoles(hosts);
    expect(hosts.map(({ roles }) => roles.join())).toEqual(['worker', '', 'control-plane', 'worker']);
  });

  it.each([
    ['5.14.0', 2, '1.36'],
    ['4.18.0', 1, '1.34'],
    ['3.10.0', 1, '1.31'],
  ] as const)('start at a version that kernel %s with cgroup v%i can run', (release, cgroupVersion, version) => {
    expect(fittingVersions([host([]), host([], { kernel: kernel(release), cgroupVersion })])[0]).toBe(version);
  });

  it.each([
    [
      'VirtualBox',
      [1, 2].map((n) => vagrantHost(`n${n}`, '127.0.0.1', ['10.0.2.15/24', `192.168.56.${n}/24`])),
      ['192.168.56.1,192.168.56.2'],
    ],
    [
      'libvirt',
      [1, 2].map((n) => vagrantHost(`n${n}`, `192.168.121.${n}`, [`192.168.121.${n}/24`, `192.168.56.${n}/24`])),
      ['192.168.56.1,192.168.56.2', '192.168.121.1,192.168.121.2'],
    ],
    ['NAT alone', [1, 2].map((n) => vagrantHost(`n${n}`, '127.0.0.1', ['10.0.2.15/24'])), []],
    [
      'public addresses that no NIC has',
      [1, 2].map((n) => host([`10.1.0.${n}/24`], {}, { address: `203.0.113.${n}`, ssh: { host: `203.0.113.${n}` } })),
      ['10.1.0.1,10.1.0.2'],
    ],
    ['routed subnets', [host(['10.1.0.1/24']), host(['10.2.0.1/24'])], ['10.1.0.1,10.2.0.1']],
  ])('find the node network under %s', (_, hosts, expected) => {
    expect(networkChoices(hosts).map(({ value }) => value.join())).toEqual(expected);
  });

  it("move a default range that the hosts' network overlaps", () => {
    expect(freeRanges([host(['10.100.0.5/24'])])).toEqual({ podCidr: undefined, serviceCidr: '172.29.0.0/16' });
  });
});

describe("the answers about a team's needs", () => {
  /** The inventory that they make, which must load. An empty answer takes the proposal. */
  async function answered(ticked: string, answers: string[], folder = folderWith({})) {
    const left = [...answers];
    const text = async (_, schema, proposal = '') => schema.parse(left.shift() || proposal);
    const team = await chooseForTeam({ text, say: () => undefined } as never, [ticked]);
    expect(left).toEqual([]);
    const hosts = [host(['192.0.2.1/24'], {}, { name: 'cp', address: '192.0.2.1', roles: ['control-plane'] })];
    const addons = { dashboard: false, headlamp: false, dse: false, team };
    const written = renderInventory({ hosts, addons }, folder, new References());
    await parseInventory(written, `${folder}/inventory.yml`, { sections });
    return { ...parse(written), hosts: undefined };
  }
  const REPO = 'https://charts.example.com';
  const PINNED = `oci://r.example/web@sha256:${'a'.repeat(64)}`;
  const release = (name: string, more: object, others = {}) => ({
    addons: { dashboard: false, helm: [{ name, namespace: name, ...more }], ...others },
  });

  it.each([
    ['dashboard', [], {}],
    [
      'oidc',
      ['https://id.example.com', '0123', ''],
      { kubernetes: { oidc: { issuer: 'https://id.example.com', clientId: '0123', groupsClaim: 'groups' } } },
    ],
    [
      'registry',
      ['r.example:5000', 'ci'],
      { registries: { 'r.example:5000': { username: 'ci', password: { env: 'REGISTRY_PASSWORD' } } } },
    ],
    ['helm', ['web', REPO, 'podinfo', '6.1.0'], release('web', { repo: REPO, chart: 'podinfo', version: '6.1.0' })],
    [
      'helm',
      ['web', '', 'oci://r.example/web', '1.0.0'],
      release('web', { chart: 'oci://r.example/web', version: '1.0.0' }),
    ],
    ['helm', ['web', '', PINNED], release('web', { chart: PINNED })],
    [
      'helm',
      ['net', REPO, 'cilium', '1.20.2'],
      release('net', { repo: REPO, chart: 'cilium', version: '1.20.2' }, { flannel: false }),
    ],
  ])('are written: %s %j', async (ticked, answers, expected) => {
    expect(await answered(ticked, answers)).toEqual({ addons: { dashboard: false }, ...expected });
  });

  it("name a chart in the inventory's folder so that the two can move together", async () => {
    const folder = folderWith({ 'charts/web/Chart.yaml': '' });
    expect(await answered('helm', ['web', '', `${folder}/charts/web`], folder)).toEqual(
      release('web', { chart: './charts/web' }),
    );
  });

  it.each([
    ['oidc', ['http://id.example.com'], 'starts with https://'],
    ['registry', ['https://r.example'], 'expected a registry'],
    ['helm', ['a'.repeat(54)], 'up to 53'],
    ['helm', ['web', 'https://me:hush@charts.example.com'], 'put the login in `registries`'],
    ['helm', ['web', REPO, 'podinfo', 'latest'], 'one exact version'],
  ])('are refused at their question: %s %j', async (ticked, answers, message) => {
    await expect(answered(ticked, answers)).rejects.toMatchObject({
      issues: [{ message: expect.stringContaining(message) }],
    });
  });
});

it('a Vagrant machine is written without the SSH settings that Vagrant gives', () => {
  const machine = (name: string) => ({ ...vagrantHost(name, '127.0.0.1', []), address: '192.168.56.10' });
  const text = renderInventory(
    { vagrant: '/srv/vms', hosts: [machine('cp'), { ...machine('db2'), name: 'db2-1' }] },
    '/srv',
    new References(),
  );
  expect(parse(text)).toEqual({
    vagrant: './vms',
    hosts: {
      cp: { address: '192.168.56.10' },
      'db2-1': { address: '192.168.56.10', ssh: { host: '127.0.0.1', port: 2222, user: 'vagrant' } },
    },
  });
});
