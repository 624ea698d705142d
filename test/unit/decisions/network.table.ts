import { bare, controlPlaneOf, memberOf, prints } from '../../support/fake-host.js';
import { built, decisionsOf, newHost, newWorker, worker } from './table.js';

const NOTE = '/var/lib/provision/network-untested';
const noted = (state: string) => ({ files: { [NOTE]: `${state}\n` } });
const TEST = /^test pod traffic across nodes, DNS, a Service/;

decisionsOf('node-paths', {
  'tries the ports of a new node': { hosts: newWorker(), waits: [/^try the ports/] },
  'leaves a member alone': { hosts: worker(), waits: [] },
  'has nothing to try in a cluster of one': { hosts: newHost(), waits: [] },
});

decisionsOf('network-proof', {
  'is not due in a cluster that has not changed': { hosts: worker(), on: 'cp', waits: [] },
  'is due while any node has untested changes': { hosts: worker(noted('changed')), on: 'cp', waits: [TEST] },
  'is not due for a node beyond --limit': { hosts: worker(noted('changed')), on: 'cp', limit: 'cp', waits: [] },
  'is not due for a host that has yet to join': { hosts: newWorker(noted('new')), on: 'cp', waits: [] },
  'waits for a pod network that the user has yet to bring': {
    hosts: { cp: controlPlaneOf({ ...built, objects: [] }, noted('new')) },
    inventory: { addons: { flannel: false } },
    skips: 'there is no other pod network',
    warns: ['the network was not tested'],
  },
  "tests the user's own pod network": {
    hosts: {
      cp: controlPlaneOf(
        { ...built, objects: [{ apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name: 'calico-node' } }] },
        noted('new'),
      ),
    },
    inventory: { addons: { flannel: false } },
    waits: [TEST],
  },
  'waits until the firewalls beyond --limit admit a new node': {
    hosts: {
      cp: controlPlaneOf(built, { facts: { 'firewall set provision-nodes': ['192.0.2.1'] } }),
      node1: memberOf(built, noted('new')),
    },
    limit: 'node1',
    skips: 'may not admit node1 yet',
    warns: ['the network was not tested'],
  },
  'tests a new node under --limit that they admit': { hosts: worker(noted('new')), limit: 'node1', waits: [TEST] },
});

const iptables = (...rules: string[]) => ['*filter', ...rules, 'COMMIT', ''].join('\n');
const nft = (hook: string, policy: string, ...rules: string[]) =>
  `table inet own {\n\tchain ${hook} {\n\t\ttype filter hook ${hook} priority filter; policy ${policy};\n` +
  `${rules.map((rule) => `\t\t${rule}\n`).join('')}\t}\n}\n`;
const filters = (saved: string, ruleset = '') => ({
  facts: { 'packet filters': prints(`${saved}--- nftables\n${ruleset}`) },
});

const SSH_ONLY = [
  '-A INPUT -m state --state RELATED,ESTABLISHED -j ACCEPT',
  '-A INPUT -p icmp -j ACCEPT',
  '-A INPUT -i lo -j ACCEPT',
  '-A INPUT -p tcp -m state --state NEW -m tcp --dport 22 -j ACCEPT',
  '-A INPUT -j REJECT --reject-with icmp-host-prohibited',
];
const NFT_SSH_ONLY = ['ct state established,related accept', 'iif "lo" accept', 'tcp dport { 22, 80-90 } accept'];

decisionsOf('preflight', {
  'names the rules of iptables.service, with the ports that they block': {
    hosts: newWorker(filters(iptables(...SSH_ONLY))),
    refuses: 'the iptables chain INPUT drops incoming 10250/tcp, 8472/udp, by `-A INPUT -j REJECT',
  },
  'names a chain that rejects what pods send': {
    hosts: newHost(filters(iptables('-A FORWARD -j REJECT --reject-with icmp-host-prohibited'))),
    refuses: 'the iptables chain FORWARD drops the traffic of pods',
  },
  "accepts Docker's forward policy, which Flannel's rules outrank": {
    hosts: newHost(filters(iptables(':FORWARD DROP [0:0]'))),
  },
  'leaves a rule that may admit the nodes to the test of the ports': {
    hosts: newWorker(filters(iptables('-A INPUT -s 192.0.2.0/24 -j ACCEPT', ...SSH_ONLY))),
  },
  'does not take a negated port for the port': {
    hosts: newWorker(filters(iptables('-A INPUT -p tcp -m tcp ! --dport 10250 -j DROP'))),
  },
  'names rules that only the next boot would bring back': {
    hosts: newWorker({
      units: { 'iptables.service': 'running' },
      files: { '/etc/sysconfig/iptables': iptables(...SSH_ONLY) },
    }),
    refuses: 'as the next boot loads it from /etc/sysconfig/iptables',
  },
  "names such rules in Debian's netfilter-persistent too": {
    hosts: newWorker({
      units: { 'netfilter-persistent.service': 'running' },
      files: { '/etc/iptables/rules.v4': iptables(...SSH_ONLY) },
    }),
    refuses: 'as the next boot loads it from /etc/iptables/rules.v4',
  },
  'names an nftables chain, and asks a lone control plane only for the API': {
    hosts: newHost(filters('', nft('input', 'drop', ...NFT_SSH_ONLY))),
    refuses: 'the nftables chain inet own input drops incoming 6443/tcp, by its policy',
  },
  'names one nftables rule that drops one port': {
    hosts: newWorker(filters('', nft('input', 'accept', 'udp dport 8472 counter packets 0 bytes 0 drop'))),
    refuses: 'drops incoming 8472/udp, by `udp dport 8472',
  },
  'names a forward chain of nftables, which no other table can outrank': {
    hosts: newHost(filters('', nft('forward', 'drop', 'ct state established,related accept'))),
    refuses: 'inet own forward drops the traffic of pods, by its policy',
  },
  'accepts nftables rules that open the ports': {
    hosts: newWorker(
      filters('', nft('input', 'drop', ...NFT_SSH_ONLY, 'tcp dport 10000-11000 accept', 'udp dport 8472 accept')),
    ),
  },
  'does not judge a chain that jumps': { hosts: newWorker(filters('', nft('input', 'drop', 'jump allowed'))) },
  'never blocks a member for its filters': { hosts: worker(filters(iptables(...SSH_ONLY))) },
  "does not ask a Db2 host's filters": { hosts: { db: bare({ roles: ['db2'], ...filters(iptables(...SSH_ONLY)) }) } },
});
