import { describe, expect, test } from 'vitest';
import { admittedEntries } from '../../../src/resources/firewall.js';
import { replacement, withRules } from '../../../src/resources/ufw/chains.js';
import { fakeHosts, fails } from '../../support/fake-host.js';
import { adopted, controlPlane, db2Host, decisionsOf, newHost, newWorker, worker } from './table.js';
import { AFTER_RULES, withUfw, type UfwState } from './ufw-host.js';

const accept = (chain: string, match: string, comment: string, target = 'ACCEPT') =>
  `-A provision-${chain} ${match} -m comment --comment "${comment}" -j ${target}`;
const peer = (address: string) => [
  `-A provision-nodes -s ${address}/32 -j ACCEPT`,
  `-A provision-to-nodes -d ${address}/32 -j ACCEPT`,
];
const betweenNodes = (port: number, protocol: string) => [
  accept('input', `-p ${protocol} --dport ${port}`, `${port}/${protocol} from provision-nodes`, 'provision-nodes'),
  accept('output', `-p ${protocol} --dport ${port}`, `${port}/${protocol} to provision-nodes`, 'provision-to-nodes'),
];
const [PODS, SERVICES] = ['10.244.0.0/16', '10.96.0.0/12'];
const MARKED = '-m conntrack --ctstate DNAT -m mark --mark 0x4000/0x4000';

/** What `up` leaves on the worker of a cluster of two. */
const RULES = [
  ...['192.0.2.1', '192.0.2.2'].flatMap(peer),
  ...betweenNodes(10_250, 'tcp'),
  ...betweenNodes(8472, 'udp'),
  accept('output', '-p tcp --dport 6443', '6443/tcp to provision-nodes', 'provision-to-nodes'),
  ...[PODS, SERVICES].flatMap((range) => [
    accept('input', `-s ${range}`, `everything from ${range}`),
    accept('forward', `-s ${range}`, `everything from ${range}`),
    accept('output', `-d ${range}`, `everything to ${range}`),
  ]),
  accept('forward', `-d ${PODS} -m conntrack --ctstate DNAT`, `Services and host ports to ${PODS}`),
  accept('forward', `-d ${PODS}`, `provision-nodes to ${PODS}`, 'provision-nodes'),
  accept('input', MARKED, 'Services to host networks'),
  accept('forward', MARKED, 'Services to host networks'),
  accept('forward', `-d ${PODS}`, `others to ${PODS}`, 'ufw-skip-to-policy-forward'),
];
const saved = (...more: string[]) => withRules(AFTER_RULES, [...RULES, ...more]);
const after = saved();

const PEERS = 'add 192.0.2.1, 192.0.2.2 to provision-nodes';
const ALLOW =
  'allow 10250/tcp from provision-nodes, 8472/udp from provision-nodes, 6443/tcp to provision-nodes, ' +
  `everything from ${PODS}, everything from ${SERVICES}, Services and nodes to ${PODS}`;
const INACTIVE = 'in the saved rules of ufw, which is inactive';

describe('with ufw', () => {
  decisionsOf('firewall', {
    'opens nothing to all on a worker': { hosts: newWorker(withUfw()), plans: [`${PEERS} in ufw`, `${ALLOW} in ufw`] },
    'opens the API to all, etcd to control planes, and the way to the virtual IP': {
      hosts: newHost(withUfw()),
      inventory: { kubernetes: { virtualIp: '192.0.2.100' } },
      plans: [/to provision-nodes/, /to provision-control-planes/, /^allow 6443\/tcp from anywhere, /],
      diff: [
        /--dport 2379:2380 .* -j provision-control-planes\n/,
        /provision-output -d 192.0.2.100 -p tcp --dport 6443 /,
      ],
    },
    'saves the rules of an inactive ufw': {
      hosts: newWorker(withUfw({ state: 'inactive' })),
      plans: [`${PEERS} ${INACTIVE}`, `${ALLOW} ${INACTIVE}`],
    },
    'has nothing to do where iptables lists the rules in its own words': {
      hosts: worker(withUfw({ after, live: after.map((line) => line.replace(/-p (\w+)/, '-p $1 -m $1')) })),
    },
    'puts back rules that only the kernel lacks': {
      hosts: worker(withUfw({ after, live: AFTER_RULES })),
      plans: [`${PEERS} in ufw`, `${ALLOW} in ufw`],
    },
    'saves rules that only the kernel has': {
      hosts: worker(withUfw({ live: after })),
      plans: [`${PEERS} in ufw`, `${ALLOW} in ufw`],
    },
    "sees that a later section of the owner's would empty the chain that leads to the rules": {
      hosts: worker(withUfw({ after: [...after, '*filter', ':ufw-after-output - [0:0]', 'COMMIT'], live: after })),
      plans: [/^allow 10250/],
    },
    'drops an address that is neither listed nor a Node': {
      hosts: worker(withUfw({ after: saved(...peer('192.0.2.3')) })),
      plans: ['remove 192.0.2.3 from provision-nodes in ufw'],
    },
    'keeps it while a node is beyond --limit': {
      hosts: {
        ...worker(withUfw({ after: saved(...peer('192.0.2.3')) })),
        node2: worker().node1,
        node3: worker().node1,
      },
      on: 'node1',
      limit: 'node1',
      plans: ['add 192.0.2.4 to provision-nodes in ufw'],
    },
    "asks before it closes the way to a running node's pods": {
      hosts: worker(withUfw()),
      plans: [/^put traffic that other machines route straight to pods/, /^add/, /^allow/],
      risks: ['restrict'],
    },
    'does not ask where ufw forwards everything': {
      hosts: worker(withUfw({ settings: 'DEFAULT_FORWARD_POLICY="ACCEPT" # for VMs' })),
      plans: [/^add/, /^allow/],
    },
    'leaves an adopted node as it is': { hosts: worker(withUfw(), adopted), skips: 'does not name os.firewall' },
    'gives a host with firewalld too the rules in both': {
      hosts: newWorker({
        units: { 'ufw.service': 'running' },
        facts: { "ufw's rules": withUfw().facts["ufw's rules"] },
      }),
      plans: [/^create/, /^reload firewalld/, `${PEERS} in ufw`, /^allow .* in firewalld/, `${ALLOW} in ufw`],
    },
    'takes what a removed package left for no ufw': {
      hosts: newHost(withUfw({}, { "ufw's rules": fails(3, '') })),
      skips: 'there is no ufw',
    },
    'does not take unreadable rules for none': {
      hosts: newHost(withUfw({}, { "ufw's rules": fails(1, 'cat: /etc/ufw/user.rules: Input/output error') })),
      refuses: "cannot read ufw's rules",
    },
    'refuses a file that cannot take the rules': {
      hosts: newHost(withUfw({ after: ['*filter', 'COMMIT'] })),
      refuses: 'lacks the ufw-after chains',
    },
  });

  decisionsOf('reset-firewall', {
    'removes all of its rules': {
      hosts: worker(withUfw({ after })),
      plans: ["remove the cluster's rules from ufw"],
      risks: ['remove'],
    },
    'removes the chains that `ufw disable` left in the kernel': {
      hosts: worker(withUfw({ state: 'inactive', live: [':provision-input - [0:0]'] })),
      plans: [/^remove the cluster's rules/],
      risks: ['remove'],
    },
    'has nothing to do without them': { hosts: worker(withUfw()) },
  });

  decisionsOf('metallb-firewall', {
    'says that its rules admit nobody on a node whose peers were never listed': {
      hosts: worker(withUfw(), adopted),
      inventory: { addons: { metallb: { addresses: ['198.51.100.0/28'] } } },
      plans: [/^allow 7946/],
      warns: ['provision-nodes is empty in ufw'],
    },
    'closes the ports of an add-on that is off, and no others': {
      hosts: worker(withUfw({ after: saved(...betweenNodes(7946, 'tcp')) })),
      plans: ['stop allowing 7946/tcp from provision-nodes in ufw'],
      risks: ['remove'],
    },
  });

  const owner = (...rules: string[]) => withUfw({ user: rules.map((rule) => `-A ufw-user-${rule}`) });
  decisionsOf('preflight', {
    "accepts ufw's own rules": { hosts: newWorker(withUfw()) },
    'names a rule that denies a port': {
      hosts: newWorker(owner('input -p tcp --dport 22 -j ACCEPT', 'input -p tcp --dport 10250 -j DROP')),
      refuses: 'ufw denies 10250/tcp from cp, by `-A ufw-user-input -p tcp --dport 10250 -j DROP`',
    },
    "names one that denies the nodes' network, with the ports of add-ons": {
      hosts: newWorker(owner('input -s 192.0.2.0/24 -j REJECT')),
      inventory: { addons: { metallb: { addresses: ['198.51.100.0/28'] } } },
      refuses: /ufw denies 10250\/tcp from cp, .*7946\/udp from cp/,
    },
    'names one that denies outgoing traffic to a network that holds the pods': {
      hosts: newHost(owner('output -d 10.0.0.0/8 -j DROP')),
      refuses: `ufw denies traffic to pods (${PODS})`,
    },
    'names one that denies all forwarding': {
      hosts: newHost(owner('forward -j DROP')),
      refuses: 'ufw denies traffic between pods',
    },
    'accepts a denial of others, and one that follows an allowance of the nodes': {
      hosts: newWorker(
        owner(
          'input -s 198.51.100.7 -j DROP',
          `forward -s ${PODS} -d 198.51.100.0/24 -j DROP`,
          'input -s 192.0.2.0/24 -j ACCEPT',
          'input -j DROP',
        ),
      ),
    },
    'leaves a denial on one interface to the test of the ports': { hosts: newWorker(owner('input -i eth1 -j DROP')) },
    'warns of a limit': {
      hosts: newHost(owner('input -p tcp --dport 6443 -j ufw-user-limit-accept')),
      warns: ['ufw limits 6443/tcp from pods'],
    },
    'only warns a member': { hosts: worker(owner('input -j DROP')), warns: ['ufw denies 10250/tcp from cp'] },
    'does not judge an inactive ufw': {
      hosts: newWorker(withUfw({ state: 'inactive', user: ['-A ufw-user-input -j DROP'] })),
    },
    'judges one that the next boot starts': {
      hosts: newWorker(withUfw({ state: 'stopped', user: ['-A ufw-user-input -j DROP'] })),
      refuses: 'ufw denies',
    },
    'says what a host that denies outgoing traffic still needs': {
      hosts: newHost(withUfw({ settings: 'DEFAULT_OUTPUT_POLICY="REJECT"' })),
      warns: ['ufw denies outgoing traffic by default'],
    },
    'names the setting that switches forwarding off': {
      hosts: newHost(withUfw({ sysctls: '#net/ipv4/ip_forward=1\nnet/ipv4/ip_forward=0\n' })),
      refuses: '/etc/ufw/sysctl.conf sets ip_forward to 0',
    },
  });

  test.each<[UfwState['state'], string[] | undefined]>([
    ['active', ['192.0.2.1', '192.0.2.2']],
    ['stopped', ['192.0.2.1', '192.0.2.2']],
    ['inactive', undefined],
  ])('a ufw that is %s admits %j', async (state, entries) => {
    const hosts = fakeHosts(controlPlane(withUfw({ state, after })));
    expect(await hosts.read((fleet) => admittedEntries(fleet.on(fleet.selected[0]), 'provision-nodes'))).toEqual(
      entries,
    );
  });

  test.each([
    ['active', true],
    ['inactive', false],
  ] as const)("Db2's port beside a ufw that is %s is filtered: %s", async (state, isFiltered) => {
    const { plans } = await fakeHosts(db2Host(withUfw({ state }))).plan('db2', 'db');
    expect(plans.some((plan) => plan.startsWith('let only'))).toBe(isFiltered);
  });

  test('a host without ufw is asked only for its unit', async () => {
    const hosts = fakeHosts(newHost());
    await hosts.plan('firewall', 'cp');
    expect(hosts.reads.filter((read) => read.includes('ufw')).every((read) => read === 'cp: unit ufw.service')).toBe(
      true,
    );
  });
});

describe("ufw's after.rules", () => {
  const NAT = ['*nat', '-A POSTROUTING -j MASQUERADE', 'COMMIT'];
  const OWNERS = '-A ufw-after-input -p tcp --dport 9 -j DROP';

  test('takes the rules in its filter table, and is as before without them', () => {
    const start = [...NAT, ...AFTER_RULES, ...NAT];
    const edited = withRules(start, RULES);
    expect(edited).toEqual([...NAT, ...after, ...NAT]);
    expect(withRules(edited, RULES)).toEqual(edited);
    expect(withRules(edited, [])).toEqual(start);
  });

  test('keeps a line that the owner put between the markers, ahead of the rules', () => {
    const edited = withRules(after.toSpliced(-3, 0, OWNERS), RULES);
    expect(edited).toEqual(withRules(AFTER_RULES.toSpliced(-1, 0, OWNERS), RULES));
  });

  test('hands packets to the policy only after every rule that accepts', () => {
    const forward = withRules(AFTER_RULES, RULES.toReversed()).filter((line) =>
      line.startsWith('-A provision-forward'),
    );
    expect(forward.at(-1)).toContain('ufw-skip-to-policy-forward');
  });

  test("is loaded without emptying a chain of ufw's or doubling a jump", () => {
    expect(replacement(after, RULES)).not.toContain('ufw-after');
    expect(replacement(AFTER_RULES, RULES).match(/.*ufw-after.*/g)).toEqual(
      ['input', 'output', 'forward'].map((hook) => `-A ufw-after-${hook} -j provision-${hook}`),
    );
  });
});
