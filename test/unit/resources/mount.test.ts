import { prints } from '../../support/fake-host.js';
import { plansOf } from './table.js';

const ROOT = '1 0 253:0 / / rw,relatime - xfs /dev/vda1 rw\n';
const NFS = '2 1 0:50 / /srv/my\\040share rw,relatime shared:1 - nfs4 nfs.example.com:/export rw,vers=4.2,hard\n';
const NFS_LINE = 'nfs.example.com:/export\t/srv/my\\040share/  nfs  vers=4,_netdev  0 0\r\n';
const DISK = '3 1 8:17 / /var/lib/etcd rw,relatime - xfs /dev/sdb1 rw\n';
const SAVES = 'edit /etc/fstab, and have systemd read it';

const untouchable = () => {
  throw new Error('this would wait for the server');
};
const host = (mounts: string, fstab: string, facts = {}, files = {}) => ({
  files: { '/etc/fstab': `# mine\n${fstab}`, ...files },
  facts: {
    'mount table': prints(ROOT + mounts),
    'the mount source UUID=abc': prints('/dev/sdb1\n8:17\n'),
    ...(mounts === NFS && { 'the mount point /srv/my share': untouchable, 'the files in /srv/my share': untouchable }),
    ...facts,
  },
});
const share = (more = {}) => ({
  mount: { path: '/srv/my share', source: 'nfs.example.com:/export', type: 'nfs', options: 'vers=4,_netdev', ...more },
});
const disk = (more = {}) => ({ mount: { path: '/var/lib/etcd', source: 'UUID=abc', type: 'xfs', ...more } });
const bind = { mount: { path: '/srv/b', source: '/data/a', type: 'bind' } };

plansOf('mount', {
  'mounts a share before it saves the line': {
    tasks: share(),
    host: host('', ''),
    plans: ['mount nfs.example.com:/export on /srv/my share', SAVES],
    diff: ['+nfs.example.com:/export /srv/my\\040share nfs vers=4,_netdev 0 0'],
  },
  'leaves a share alone, without touching it or the spelling of its line': {
    tasks: share(),
    host: host(NFS, NFS_LINE),
  },
  'only saves a share that was mounted by hand': { tasks: share(), host: host(NFS, ''), plans: [SAVES] },
  'remounts for a flag': {
    tasks: share({ options: ['vers=4', 'ro'] }),
    host: host(NFS, NFS_LINE),
    plans: ['remount /srv/my share with vers=4,ro', SAVES],
  },
  'asks before it mounts a share anew for other options': {
    tasks: share({ options: 'vers=3' }),
    host: host(NFS, NFS_LINE),
    plans: ['unmount /srv/my share, and mount it with vers=3', SAVES],
    risks: ['restart'],
  },
  'asks before it replaces another mount': {
    tasks: share({ source: 'other.example.com:/export' }),
    host: host(NFS, NFS_LINE),
    plans: [/^unmount nfs.example.com/, /^mount other.example.com/, SAVES],
    risks: ['remove'],
  },
  'asks before it unmounts': {
    tasks: share({ state: 'absent' }),
    host: host(NFS, NFS_LINE),
    plans: ['unmount nfs.example.com:/export from /srv/my share', SAVES],
    risks: ['remove'],
  },
  'knows a disk by its UUID': { tasks: disk(), host: host(DISK, 'UUID=abc /var/lib/etcd xfs defaults 1 2\n') },
  'keeps the fsck fields': {
    tasks: disk({ options: 'nofail' }),
    host: host(DISK, '/dev/sdb1 /var/lib/etcd xfs defaults 1 2\n'),
    plans: [SAVES],
    diff: ['+UUID=abc /var/lib/etcd xfs nofail 1 2'],
  },
  'asks before it hides files': {
    tasks: disk(),
    host: host('', '', {}, { '/var/lib/etcd/notes': '' }),
    plans: ['hide the files in /var/lib/etcd under the mount, such as notes', /^mount UUID/, SAVES],
    risks: ['remove'],
  },
  'asks before the next boot would hide files': {
    tasks: disk({ state: 'present' }),
    host: host('', '', {}, { '/var/lib/etcd/notes': '' }),
    plans: [/^hide the files .* at the next boot/, SAVES],
    risks: ['remove'],
  },
  "never hides etcd's data": {
    tasks: disk(),
    host: host('', '', {}, { '/var/lib/etcd/member/snap/db': '' }),
    fails: "would hide etcd's data",
  },
  'never hides another mount': {
    tasks: disk({ path: '/srv' }),
    host: host(NFS, '', { 'the mount point /srv': '/srv' }),
    fails: 'would hide the mount /srv/my share',
  },
  'never unmounts the root': { tasks: { mount: { path: '/', state: 'absent' } }, fails: 'root file system' },
  'fails for a missing disk': { tasks: disk({ source: '/dev/sdz' }), fails: 'there is no /dev/sdz to mount' },
  'waits for a disk that an earlier task may make': {
    tasks: [{ command: 'mkfs.xfs -L etcd /dev/sdb' }, disk({ source: 'LABEL=etcd' })],
    plans: ['mount LABEL=etcd on /var/lib/etcd'],
    deferred: true,
  },
  'knows a bind mount by its device and folder': {
    tasks: bind,
    host: host(
      '2 1 8:1 / /data rw - xfs /dev/sda1 rw\n3 1 8:1 /a /srv/b rw - xfs /dev/sda1 rw\n',
      '/data/a /srv/b none bind\n',
      {},
      { '/data/a/x': '' },
    ),
  },
  'does not take a bind of a hidden folder for it': {
    tasks: bind,
    host: host(
      '3 1 253:0 /data/a /srv/b rw - xfs /dev/vda1 rw\n4 1 8:1 / /data rw - xfs /dev/sda1 rw\n',
      '/data/a /srv/b none bind\n',
      {},
      { '/data/a/x': '' },
    ),
    plans: [/^unmount/, 'mount /data/a on /srv/b'],
    risks: ['remove'],
  },
  'takes no password': { tasks: share({ options: 'user=a,password=b' }), rejects: 'credentials=FILE' },
  'does not show an old password': {
    tasks: share({ state: 'absent' }),
    host: host('', '//files/a /srv/my\\040share cifs user=a,password=hunter2 0 0\n'),
    plans: [SAVES],
    hides: 'hunter2',
  },
});
