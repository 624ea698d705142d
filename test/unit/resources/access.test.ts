// The resources that decide who gets in.
import { createHash } from 'node:crypto';
import { prints } from '../../support/fake-host.js';
import { withUfw } from '../decisions/ufw-host.js';
import { plansOf } from './table.js';

const zone = (name, live, permanent = live, acceptsAll = false) => {
  const empty = { ports: [], services: [], richRules: [] };
  return {
    [`openings of the zone ${name}`]: {
      name,
      acceptsAll,
      live: { ...empty, ...live },
      permanent: { ...empty, ...permanent },
    },
  };
};
const bound = (name, source, blocks) => {
  const settings = { sources: [source], ports: [], richRules: [] };
  return { name, facesPeers: false, acceptsAll: false, blocks, live: settings, permanent: settings };
};
const running = (facts = {}) => ({ units: { 'firewalld.service': 'running' as const }, facts });
const sshFrom = (source) => `rule family="ipv4" source address="${source}" service name="ssh" accept`;
const closeSsh = { firewall: { service: 'ssh', state: 'absent' } };
const CLOSES = { plans: ['stop allowing ssh from anywhere in firewalld'], risks: ['restrict'] };
const LOCKS_OUT = "would lock provision's own SSH connection out";

plansOf('firewall', {
  'opens what is missing, live or saved': {
    tasks: { firewall: { port: [9100, '53/UDP', 6005], service: 'ssh' } },
    host: running(
      zone(
        'public',
        { ports: ['6000-7000/tcp', '53/udp'], services: ['ssh'] },
        { ports: ['6000-7000/tcp'], services: ['ssh'] },
      ),
    ),
    plans: ['allow 9100/tcp from anywhere, 53/udp from anywhere in firewalld'],
    diff: ['+public: 9100/tcp (live, permanent)\n+public: 53/udp (permanent)'],
  },
  'opens a port in the zone of its source, but not in a block list': {
    tasks: { firewall: { port: 80, from: '198.51.100.0/24' } },
    host: running({
      'other firewall zones': [bound('drop', '198.51.100.7', true), bound('work', '198.51.100.128/25', false)],
    }),
    plans: ['allow 80/tcp from 198.51.100.0/24 in firewalld'],
    diff: [/^\+public: rule family="ipv4" source address="198.51.100.0\/24" port port="80" .*\n\+work: .*\n$/],
  },
  'opens nothing to an empty list of sources': { tasks: { firewall: { port: 80, from: [] } }, host: running() },
  'says that a stopped firewalld filters nothing': {
    tasks: { firewall: 80 },
    host: { units: { 'firewalld.service': 'stopped' } },
    warns: ['the firewall is off'],
  },
  'waits for the task that starts firewalld': {
    tasks: [{ service: { name: 'firewalld', state: 'running' } }, { firewall: 80 }],
    host: { units: { 'firewalld.service': 'stopped' } },
    plans: ['allow 80/tcp from anywhere in firewalld'],
    deferred: true,
  },
  'fails for an unknown service': {
    tasks: { firewall: { service: 'htpp' } },
    host: running(),
    fails: 'no service htpp',
  },
  'rejects a bad port': { tasks: { firewall: '70000' }, rejects: 'is not a port' },
  'rejects a name as a source': { tasks: { firewall: { port: 80, from: 'example.com' } }, rejects: 'from' },
  "does not cut a port out of the owner's range": {
    tasks: { firewall: { port: 6005, state: 'absent' } },
    host: running(zone('public', { ports: ['6000-7000/tcp'] })),
    warns: ['6005/tcp from anywhere stays open, as the zone public allows 6000-7000/tcp'],
  },
  'never closes the only way in': { tasks: closeSsh, host: running(), fails: LOCKS_OUT },
  'never closes a range that holds the port of this connection': {
    tasks: { firewall: { port: '2000-3000', state: 'absent' } },
    host: running({
      ...zone('public', { ports: ['2000-3000/tcp'], services: ['ssh'] }),
      'own SSH connection': prints('203.0.113.7 40000 192.0.2.1 2222\n'),
    }),
    fails: LOCKS_OUT,
  },
  'does not count a way in for others': {
    tasks: closeSsh,
    host: running(zone('public', { services: ['ssh'], richRules: [sshFrom('198.51.100.0/24')] })),
    fails: LOCKS_OUT,
  },
  'does not count a way in that a boot would end': {
    tasks: closeSsh,
    host: running(zone('public', { services: ['ssh'], richRules: [sshFrom('203.0.113.0/24')] }, { services: ['ssh'] })),
    fails: LOCKS_OUT,
  },
  'closes nothing of SSH while its own connection is unknown': {
    tasks: closeSsh,
    host: running({ 'own SSH connection': prints('\n') }),
    fails: LOCKS_OUT,
  },
  'closes SSH to the others, with consent': {
    tasks: closeSsh,
    host: running(zone('public', { services: ['ssh'], richRules: [sshFrom('203.0.113.0/24')] })),
    ...CLOSES,
  },
  'judges that at its turn, after a task that opens a way in': {
    tasks: [{ firewall: { service: 'ssh', from: '203.0.113.7' } }, closeSsh],
    host: running(),
    ...CLOSES,
    deferred: true,
  },
});

const tuples = (...rules: string[]) => rules.map((rule) => `### tuple ### ${rule}`);
const tcp = (action: string, ports: string, from = '0.0.0.0/0', rest = 'in') =>
  `${action} tcp ${ports} 0.0.0.0/0 any ${from} ${rest}`;
const ufw = (...rules: string[]) => withUfw({ user: tuples(...rules), settings: 'IPV6=no' });
const CLOSES_IN_UFW = { plans: ['stop allowing ssh from anywhere in ufw'], risks: ['restrict'] };

plansOf('firewall with ufw', {
  "adds only the address family that the owner's rule lacks": {
    tasks: { firewall: 80 },
    host: withUfw({ user: tuples(tcp('allow', '80', '0.0.0.0/0', 'in comment=6d696e65')) }),
    plans: ['allow 80/tcp from anywhere in ufw'],
    diff: [/^\+allow proto tcp from ::\/0 to any port 80\n$/],
  },
  'counts a range, a limit and another spelling of the source as open': {
    tasks: { firewall: { port: [6005, 22], from: '198.51.100.7/32' } },
    host: ufw(tcp('allow_log', '6000:7000', '198.51.100.7'), tcp('limit', '22', '198.51.100.7')),
  },
  'does not count a rule for an interface, for routing or for outgoing traffic': {
    tasks: { firewall: 80 },
    host: ufw(
      tcp('allow', '80', '0.0.0.0/0', 'in_eth1'),
      tcp('route:allow', '80'),
      tcp('allow', '80', '0.0.0.0/0', 'out'),
    ),
    plans: ['allow 80/tcp from anywhere in ufw'],
  },
  'knows the names in /etc/services and the profiles': {
    tasks: { firewall: { service: ['www', 'https', 'nginx full'], from: '198.51.100.7' } },
    host: ufw(),
    plans: [/^allow www from/],
    diff: [/proto tcp .* port 80\n\+allow from \S+ to any port 443\n.* app 'Nginx Full'\n$/],
  },
  'fails for an unknown service': { tasks: { firewall: { service: 'htpp' } }, host: ufw(), fails: 'no service htpp' },
  'fails for a zone': { tasks: { firewall: { port: 80, zone: 'work' } }, host: ufw(), fails: 'ufw has no zones' },
  'fails for an IPv6 source that ufw cannot admit': {
    tasks: { firewall: { port: 80, from: '2001:db8::/32' } },
    host: ufw(),
    fails: 'its IPv6 is off',
  },
  'names the denial that would keep the port closed': {
    tasks: { firewall: { port: 80, from: '198.51.100.7' } },
    host: ufw(tcp('deny', '1:1024', '198.51.100.0/24')),
    fails: 'rule `deny proto tcp from 198.51.100.0/24 to any port 1:1024` keeps 80/tcp from 198.51.100.7 closed',
  },
  'never overwrites a denial, even one that an earlier rule hides': {
    tasks: { firewall: { port: 80, from: '198.51.100.7' } },
    host: ufw(tcp('allow', '80'), tcp('reject', '80', '198.51.100.7')),
    fails: 'rule `reject',
  },
  'saves the rule of an inactive ufw, and says that nothing filters': {
    tasks: { firewall: 80 },
    host: withUfw({ state: 'inactive' }),
    plans: ['allow 80/tcp from anywhere in the saved rules of ufw, which is inactive'],
    warns: ['ufw is inactive, so nothing filters 80/tcp'],
  },
  'says why a stopped ufw cannot take a profile with several ports': {
    tasks: { firewall: { service: 'CIFS' } },
    host: withUfw({ state: 'stopped' }),
    fails: 'enabled but stopped',
  },
  'leaves an inactive ufw beside firewalld alone': {
    tasks: { firewall: { service: 'nfs' } },
    host: {
      units: { 'firewalld.service': 'running', 'ufw.service': 'running' },
      facts: { "ufw's rules": withUfw({ state: 'inactive' }).facts["ufw's rules"] },
    },
    plans: ['allow nfs from anywhere in firewalld'],
  },
  "does not cut a port out of the owner's range": {
    tasks: { firewall: { port: 6005, state: 'absent' } },
    host: ufw(tcp('allow', '6000:7000')),
    warns: [
      '6005/tcp from anywhere stays open, as ufw has the rule `allow proto tcp from 0.0.0.0/0 to any port 6000:7000`',
    ],
  },
  'never removes a denial': { tasks: closeSsh, host: ufw(tcp('deny', '22')) },
  'never closes the only way in': { tasks: closeSsh, host: ufw(tcp('allow', '22')), fails: LOCKS_OUT },
  'does not count a way in that a denial hides': {
    tasks: closeSsh,
    host: ufw(tcp('allow', '22'), tcp('deny', '1:1024'), tcp('allow', '22', '203.0.113.0/24')),
    fails: LOCKS_OUT,
  },
  'closes SSH to the others, with consent': {
    tasks: closeSsh,
    host: ufw(tcp('allow', '22'), tcp('limit', '22', '203.0.113.0/24', 'OpenSSH - in')),
    ...CLOSES_IN_UFW,
  },
  'judges that at its turn, after a task that opens a way in': {
    tasks: [{ firewall: { service: 'ssh', from: '203.0.113.7' } }, closeSsh],
    host: ufw(tcp('allow', '22')),
    ...CLOSES_IN_UFW,
    deferred: true,
  },
});

const [OURS, THEIRS] = ['ssh-ed25519 AAAAours', 'ssh-ed25519 AAAAtheirs00'];
/** As `ssh-keygen -l` would print it for `OURS`. */
const FINGERPRINT = createHash('sha256').update(Buffer.from('AAAAours', 'base64')).digest('base64').replace('=', '');
const account = (name, keys, logged = '') => ({
  facts: {
    [`user ${name}`]: { groups: [] },
    [`authorized keys of ${name}`]: `# a note\n${keys.join('\n')}\n`,
    'key of this login': prints(logged),
  },
});
const only = (name, sshKeys) => ({ user: { name, sshKeys, exclusive: true } });
const BY_KEY = `Accepted publickey for lab from 203.0.113.7 port 40000 ssh2: ED25519 SHA256:${FINGERPRINT}\n`;

plansOf('exclusive sshKeys', {
  'ignores comments': { tasks: only('app', OURS), host: account('app', [`${OURS} me@home\r`]) },
  'asks before it removes a key': {
    tasks: only('app', []),
    host: account('app', [THEIRS]),
    plans: ['stop 1 SSH key from logging in as app'],
    risks: ['restrict'],
    diff: [`-${THEIRS}`],
  },
  "sets a key's options": {
    tasks: only('app', `restrict ${OURS}`),
    host: account('app', [OURS]),
    plans: ['stop 1 SSH key from logging in as app, and let 1 more SSH key log in as app'],
    risks: ['restrict'],
  },
  'never removes the key of this login': {
    tasks: only('lab', THEIRS),
    host: account('lab', [OURS, THEIRS], BY_KEY),
    fails: 'the key that provision logs in with',
  },
  "removes the login account's other keys": {
    tasks: only('lab', OURS),
    host: account('lab', [OURS, THEIRS], BY_KEY),
    plans: ['stop 1 SSH key from logging in as lab'],
    risks: ['restrict'],
  },
  'never removes all keys of the login account while the one in use is unknown': {
    tasks: only('lab', THEIRS),
    host: account('lab', [OURS]),
    fails: 'every key of the account',
  },
  'says that it may be one of some': {
    tasks: only('lab', THEIRS),
    host: account('lab', [OURS, THEIRS]),
    plans: [/provision may be logged in with one of them$/],
    risks: ['restrict'],
  },
  'needs a list': { tasks: only('app', undefined), rejects: 'exclusive needs sshKeys' },
});

plansOf('sshKeys from a file', {
  'are told apart by the fingerprint that ssh-keygen gives': {
    tasks: { user: { name: 'ann', sshKeys: { file: 'keys' } } },
    files: { keys: 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBVNhtedL3HvVx6yuwDCgBvQ+oGNPM/BXM5qQaYujj+I ann@x\r\n' },
    plans: ['create the user ann', 'let 1 more SSH key log in as ann'],
    diff: [' (SHA256:bMkznJDMWQuD9d11aYjOGZLRbVc4sfMTgQ3wddmLGn0)\n'],
  },
});

plansOf('a new user whose own group has sudo', {
  'is refused': {
    tasks: { user: { name: 'admin' } },
    host: { files: { '/etc/sudoers': '%admin ALL=(ALL) ALL\n' } },
    fails: "to which /etc/sudoers gives root's rights",
  },
  'is made once its group is named': {
    tasks: { user: { name: 'admin', group: 'admin' } },
    host: { files: { '/etc/sudoers': '%admin ALL=(ALL) ALL\n' } },
    plans: ['create the user admin: group admin'],
  },
});
