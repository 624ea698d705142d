import { bare, bareDebian, fails } from '../../support/fake-host.js';
import { adopted, db2Host, decisionsOf, dockerRuns, kernel, newHost, newWorker, worker } from './table.js';

const SWAP_OFF = ['edit /etc/fstab', /^mask swap.target/, 'turn off swap on /dev/dm-1'];

decisionsOf('swap', {
  'turns it off, now and at boot': { hosts: newHost(), plans: SWAP_OFF, diff: [/@@\n-.*cs-swap.*\n\+#.*cs-swap.*\n$/] },
  'turns off swap that came back': {
    hosts: worker({ facts: { swaps: ['/swapfile'] } }),
    plans: ['turn off swap on /swapfile'],
  },
  'disables zram': {
    hosts: worker({ files: { '/usr/lib/systemd/system-generators/zram-generator': '' } }),
    plans: ['create /etc/systemd/zram-generator.conf'],
  },
  "takes Ubuntu's swap file out of fstab": {
    hosts: worker({ files: { '/etc/fstab': '/swap.img\tnone\tswap\tsw\t0\t0\n' }, facts: { swaps: ['/swap.img'] } }),
    plans: ['edit /etc/fstab', 'turn off swap on /swap.img'],
  },
  'disables a service that turns swap on at boot': {
    hosts: worker({ units: { 'zramswap.service': 'running' } }),
    plans: [/^disable zramswap/],
  },
  'disables swap units': {
    hosts: worker({ facts: { 'enabled swap units': ['/etc/systemd/system/swap.target.wants/a.swap'] } }),
    plans: [/^disable the swap units \S+a.swap$/],
  },
  'is skipped if the inventory allows swap': {
    hosts: newHost(),
    inventory: { kubernetes: { kubelet: { failSwapOn: false } } },
    skips: 'allow swap',
  },
  "is skipped if the node's own kubelet allows swap": {
    hosts: worker({ files: { '/var/lib/kubelet/config.yaml': 'failSwapOn: false\n' } }, adopted),
    skips: 'allow swap',
  },
  'stops if it cannot list the swaps': { hosts: worker({ facts: { swaps: fails() } }), refuses: 'cannot read swaps' },
});

const SELINUX = '/etc/selinux/config';
const selinux = (now, atBoot) =>
  newHost({ facts: { 'SELinux mode': now }, files: { [SELINUX]: `SELINUX=${atBoot}\n` } });
const mode = (selinux) => ({ os: { selinux } });

decisionsOf('selinux', {
  'makes it permissive, now and at boot': {
    hosts: selinux('enforcing', 'enforcing'),
    plans: [`edit ${SELINUX}`, 'make SELinux permissive now'],
    diff: ['+SELINUX=permissive'],
  },
  'corrects the file alone': { hosts: selinux('permissive', 'enforcing'), plans: [`edit ${SELINUX}`] },
  'corrects the running mode alone': {
    hosts: selinux('enforcing', 'permissive'),
    plans: ['make SELinux permissive now'],
  },
  'enforces it': {
    hosts: selinux('permissive', 'permissive'),
    inventory: mode('enforcing'),
    plans: [`edit ${SELINUX}`, 'make SELinux enforcing now'],
  },
  'is permissive until the reboot that disables it': {
    hosts: selinux('enforcing', 'enforcing'),
    inventory: mode('disabled'),
    plans: [`edit ${SELINUX}`, 'make SELinux permissive now'],
    diff: ['+SELINUX=disabled'],
  },
  'leaves it disabled': { hosts: selinux('disabled', 'disabled') },
  'refuses to enforce it where it is disabled': {
    hosts: selinux('disabled', 'disabled'),
    inventory: mode('enforcing'),
    refuses: 'SELinux is disabled on this host',
  },
  'passes over an Ubuntu host, so that a mixed inventory can enforce it': {
    hosts: { cp: bareDebian('ubuntu:24.04') },
    inventory: mode('enforcing'),
    skips: 'does without SELinux',
  },
  'keeps it': { hosts: selinux('enforcing', 'enforcing'), inventory: mode('keep'), skips: 'os.selinux is keep' },
});

const named = (name) => ({ files: { '/etc/hostname': `${name}\n` } });

decisionsOf('hostname', {
  'sets it, now and at boot': {
    hosts: newHost(),
    plans: ['create /etc/hostname', 'set the hostname to cp (now localhost)'],
  },
  'keeps a full name that matches': { hosts: newWorker(named('node1.example.com')) },
  'does not take node10 for node1': {
    hosts: newWorker(named('node10')),
    plans: ['edit /etc/hostname', 'set the hostname to node1 (now node10)'],
  },
  'saves a full name that would be lost at boot': {
    hosts: newHost({ facts: kernel({ hostname: 'cp.example.com' }) }),
    plans: ['create /etc/hostname'],
    diff: ['+cp.example.com'],
  },
  'tells cloud-init to keep it': {
    hosts: worker({ files: { '/etc/cloud/cloud.cfg.d/05_logging.cfg': '' } }),
    plans: [/^create \/etc\/cloud\/cloud.cfg.d\//],
    diff: ['+preserve_hostname: true'],
  },
  'does not rename a Node': {
    hosts: worker({ ...named('ip-2'), node: { name: 'ip-2' } }, adopted),
    skips: 'knows it as ip-2',
  },
});

const TEMPLATE = '/etc/cloud/templates/hosts.redhat.tmpl';
const DEBIAN_TEMPLATE = '/etc/cloud/templates/hosts.debian.tmpl';
const withHosts = (text) => newHost({ files: { '/etc/hosts': text, [TEMPLATE]: '127.0.0.1 localhost\n' } });

decisionsOf('hosts-file', {
  'lists every host': {
    hosts: { ...newWorker(), ...db2Host() },
    plans: ['edit /etc/hosts'],
    diff: ['+192.0.2.1 cp\n+192.0.2.2 node1\n+192.0.2.3 db\n'],
  },
  'tells a member of a new host, even one beyond --limit': {
    hosts: { ...worker(), node2: bare() },
    on: 'node1',
    limit: 'node1',
    plans: ['edit /etc/hosts'],
    diff: ['+192.0.2.3 node2'],
  },
  'drops a host that has left the inventory': {
    hosts: worker({ entry: false }),
    on: 'cp',
    plans: ['edit /etc/hosts'],
    diff: ['-192.0.2.2 node1'],
  },
  'takes its names off lines with another address': {
    hosts: withHosts('127.0.1.1 cp other\n'),
    plans: ['edit /etc/hosts'],
    diff: ['+127.0.1.1 other\n'],
  },
  'keeps the full name that Debian has on 127.0.1.1': {
    hosts: withHosts('127.0.1.1\tcp.example.com\tcp\n'),
    plans: ['edit /etc/hosts'],
    diff: ['+192.0.2.1\tcp.example.com\tcp\n'],
  },
  'leaves the line that cloud-init would put back at every boot': {
    hosts: newHost({
      files: { '/etc/hosts': '127.0.1.1 cp cp\n', '/etc/cloud/cloud.cfg': 'manage_etc_hosts: localhost\n' },
    }),
    plans: ['edit /etc/hosts'],
    diff: [/@@\n(\+.*\n)+$/],
  },
  "finds cloud-init's template where a shortened header does not name it": {
    hosts: withHosts('# manage_etc_hosts is on\n'),
    plans: ['edit /etc/hosts', `edit ${TEMPLATE}`],
  },
  "edits cloud-init's template if that rewrites the file": {
    hosts: withHosts(`# make changes to the master file in ${TEMPLATE}\n`),
    plans: ['edit /etc/hosts', `edit ${TEMPLATE}`],
  },
  "gives the names in Debian's template the real address": {
    hosts: newHost({
      files: { '/etc/hosts': `# see ${DEBIAN_TEMPLATE}\n`, [DEBIAN_TEMPLATE]: '127.0.1.1 {{fqdn}} {{hostname}}\n' },
    }),
    plans: ['edit /etc/hosts', `edit ${DEBIAN_TEMPLATE}`],
    diff: ['+192.0.2.1 {{fqdn}} {{hostname}}\n'],
  },
  'does not replace a file that it cannot read': {
    hosts: newHost({ facts: { 'file /etc/hosts': fails() } }),
    refuses: /cannot read.*\/etc\/hosts/,
  },
});

const update = { os: { update: true } };
const NEW_KERNEL = { 'packages updated since boot': ['kernel'] };
const REBOOT = 'reboot for the new kernel';

decisionsOf('reboot', {
  'ignores a new kernel without os.update': { hosts: newHost({ facts: NEW_KERNEL }) },
  'does not reboot a host that is up to date': { hosts: worker(), inventory: update },
  'reboots an idle host without asking': { hosts: newHost({ facts: NEW_KERNEL }), inventory: update, plans: [REBOOT] },
  'asks before it reboots a member': {
    hosts: worker({ facts: NEW_KERNEL }),
    inventory: update,
    plans: [REBOOT],
    risks: ['reboot'],
  },
  'asks before it reboots a host with containers': {
    hosts: db2Host({ facts: { ...NEW_KERNEL, ...dockerRuns(1) } }),
    inventory: update,
    plans: [REBOOT],
    risks: ['reboot'],
  },
  'switches a node to cgroup v2': {
    hosts: newHost({ facts: { 'cgroup version': 1, 'boot arguments': 'args="ro"' } }),
    inventory: { os: { cgroups: 'v2' } },
    plans: [/^add systemd.unified_cgroup_hierarchy=1/, 'reboot for cgroup v2'],
  },
  'does not reboot a node that has cgroup v2': { hosts: newHost(), inventory: { os: { cgroups: 'v2' } } },
  'disables SELinux': {
    hosts: newHost({ facts: { 'boot arguments': 'args="ro"' } }),
    inventory: mode('disabled'),
    plans: [/^add selinux=0/, 'reboot for SELinux to be disabled'],
  },
  'does neither on a Db2 host': {
    hosts: db2Host({ facts: { 'cgroup version': 1 } }),
    inventory: { os: { cgroups: 'v2', selinux: 'disabled' } },
  },
});
