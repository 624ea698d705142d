import { merge } from '../../../lab/inventory.js';
import { bare, changed, down, prints, RECORDED, recorded } from '../../support/fake-host.js';
import { db2Host, decisionsOf, kernel, listening } from './table.js';

const { container } = recorded().facts['container db2'];
const STOPPED = { State: { Status: 'exited', Running: false, ExitCode: 0 } };
const dataIn = (folder) => ({ [`${folder}/config/db2inst1`]: '' });

/** The recorded host, on which Db2 runs. Without a `change`, its container is as it was recorded. */
function inUse({ change = {}, facts = {}, files = dataIn('/var/lib/db2') } = {}) {
  const state = { known: true, container: { ...container, ...change } };
  return {
    [RECORDED.name]: recorded({
      files,
      facts: { 'container db2': state, 'image icr.io/db2_community/db2:12.1.5.0': true, ...facts },
    }),
  };
}

const FIRST_RUN = [
  /^create \/etc\/sysctl.d\//,
  /^set net.ipv4.ip_nonlocal_bind to 1/,
  /^create \S+50-provision-db2.conf$/,
  /^create \S+provision-db2-stop.service$/,
  'reload systemd',
  'enable provision-db2-stop.service',
  'start provision-db2-stop.service',
  /^have the container db2 running/,
];
const RECREATE = 'recreate the container db2, keeping its volumes';
const MOVE = [/^edit \S+50-provision-db2.conf$/, 'reload systemd', RECREATE];
const db2 = (settings) => ({ db2: settings });
const OTHER_IMAGE = 'icr.io/db2_community/db2:12.1.6.0';
const OLDER_IMAGE = 'icr.io/db2_community/db2:11.5.9.0';
const UPGRADE = /^upgrade Db2 from \S+ to \S+, after an offline backup in \/var\/lib\/provision\/db2-backups$/;
const runs = (Image: string) => ({ Config: { ...container.Config, Image } });
const noted = (image: string) => ({
  ...dataIn('/var/lib/db2'),
  '/var/lib/db2/provision-image': `image=${image}\nversion=${image.split(':')[1]}\n`,
});
const NO_CONTAINER = {
  'container db2': { known: true },
  'connection to sample': prints(''),
  'logging of sample': prints(''),
};
const PULLED = { [`image ${OTHER_IMAGE}`]: true, [`image ${OLDER_IMAGE}`]: true };
const nearlyFull = (folder) => ({ [`free space for ${folder}`]: 5000 });
const imagesIn = (driver) => ({ "Docker's image store": prints(`/var/lib/docker\n[[driver-type ${driver}]]\n`) });
const answers = (text) => inUse({ facts: { 'connection to sample': prints(text) } });
const DROP_IN = { '/etc/systemd/system/docker.service.d/50-provision-db2.conf': 'RequiresMountsFor=/srv/db2\n' };
const formerHost = (files = dataIn('/srv/db2')) => bare({ roles: [], files: { ...DROP_IN, ...files } });

const ROWS = {
  'refuses less than 1 GB of memory': {
    hosts: db2Host({ facts: { memory: 900 } }),
    refuses: /needs at least \d+ MB of memory/,
  },
  'warns of less than 4 GB': {
    hosts: db2Host({ facts: { memory: 2048 } }),
    plans: FIRST_RUN,
    warns: ['4 GB of memory'],
  },
  'refuses less than 1 GB for the data': {
    hosts: db2Host({ facts: { 'free space for /var/lib/db2': 1023 } }),
    refuses: '1023 MB free for /var/lib/db2',
  },
  ...Object.fromEntries(
    ['/var/lib/docker', '/var/lib/containerd'].map((folder) => [
      `refuses less than 5 GB in ${folder} while Docker may use it for the image`,
      {
        hosts: db2Host({ facts: nearlyFull(folder) }),
        refuses: `needs 5120 MB, and the host has 5000 MB free for ${folder}`,
      },
    ]),
  ),
  'follows data-root, and the root of containerd': {
    hosts: db2Host({
      files: { '/etc/docker/daemon.json': '{"data-root": "/srv/docker"}' },
      facts: { ...nearlyFull('/var/lib/docker'), ...nearlyFull('/var/lib/containerd') },
    }),
    inventory: { runtime: { containerd: { root: '/srv/containerd' } } },
    plans: FIRST_RUN,
  },
  "refuses another image that does not fit into containerd's store": {
    hosts: inUse({ facts: { ...imagesIn('io.containerd.snapshotter.v1'), ...nearlyFull('/var/lib/containerd') } }),
    inventory: db2({ image: OTHER_IMAGE }),
    refuses: '5000 MB free for /var/lib/containerd',
  },
  'does not look at the store that Docker does not use': {
    hosts: inUse({ facts: { ...imagesIn('overlay2'), ...nearlyFull('/var/lib/containerd') } }),
    inventory: db2({ image: OTHER_IMAGE }),
    plans: [`pull ${OTHER_IMAGE}`, UPGRADE],
    risks: ['upgrade'],
  },
  'needs no room for an image that is there': { hosts: inUse({ facts: nearlyFull('/var/lib/docker') }) },
  'warns of less than 10 GB': {
    hosts: db2Host({ facts: { 'free space for /var/lib/db2': 1024 } }),
    plans: FIRST_RUN,
    warns: ['10 GB of disk'],
  },
  'does not hold a full disk against an existing instance': {
    hosts: db2Host({ files: dataIn('/var/lib/db2'), facts: { 'free space for /var/lib/db2': 10 } }),
    plans: FIRST_RUN,
  },
  "refuses IBM's image on aarch64": {
    hosts: db2Host({ facts: kernel({ architecture: 'aarch64' }) }),
    refuses: 'does not build Db2 for aarch64',
  },
  "accepts the user's own image there": {
    hosts: db2Host({ facts: kernel({ architecture: 'aarch64' }) }),
    inventory: db2({ image: 'registry.example/db2:1' }),
    plans: FIRST_RUN,
  },

  'refuses a port that is in use': {
    hosts: db2Host({ facts: listening(50000, 'java') }),
    refuses: 'port 50000 is in use by java',
  },
  'accepts that port in use on another address': {
    hosts: db2Host({ facts: listening(50000, 'java', '127.0.0.1') }),
    plans: FIRST_RUN,
  },
  'refuses it if Db2 is to listen on every address': {
    hosts: db2Host({ facts: listening(50000, 'java', '127.0.0.1') }),
    inventory: db2({ bindAddress: '0.0.0.0' }),
    refuses: 'port 50000 is in use by java',
  },
  'does not count its own container': {
    hosts: inUse({ facts: listening(50000, 'docker-proxy', RECORDED.address) }),
    inventory: db2({ bindAddress: '0.0.0.0' }),
    plans: [RECREATE],
    risks: ['restart'],
  },
  'refuses an address that the host lacks': {
    hosts: db2Host(),
    inventory: db2({ bindAddress: '192.0.2.99' }),
    refuses: 'not an address of this host',
  },

  'refuses an empty folder while the old one has the data': {
    hosts: inUse(),
    inventory: db2({ dataDir: '/srv/db2' }),
    refuses: "Db2's data is in /var/lib/db2, and /srv/db2 has none",
  },
  'refuses it even when the container is gone': {
    hosts: inUse({ facts: { 'container db2': { known: true } } }),
    inventory: db2({ dataDir: '/srv/db2' }),
    refuses: "Db2's data is in /var/lib/db2",
  },
  'follows data that was moved': {
    hosts: inUse({ change: STOPPED, files: dataIn('/srv/db2') }),
    inventory: db2({ dataDir: '/srv/db2' }),
    plans: MOVE,
  },
  'refuses to start a container whose data is missing': {
    hosts: inUse({ change: STOPPED, files: {} }),
    refuses: '/var/lib/db2 has no data',
  },
  "refuses IBM's image for an instance from an installer": {
    hosts: db2Host({ files: { ...dataIn('/var/lib/db2'), '/var/lib/db2/config/provision-release': '11.1\n' } }),
    refuses: 'made by Db2 11.1 from an installer',
  },

  'refuses an empty database while a host that lost the role has the data': {
    hosts: { old: formerHost(), ...db2Host() },
    refuses: "Db2's data is in /srv/db2 on old, which no longer has the role db2",
  },
  'names that host under --limit too': { hosts: { old: formerHost(), ...db2Host() }, limit: 'db', refuses: 'on old' },
  'follows data that was copied from it': {
    hosts: { old: formerHost(), ...db2Host({ files: dataIn('/var/lib/db2') }) },
    plans: FIRST_RUN,
  },
  'starts empty once its folder is gone': { hosts: { old: formerHost({}), ...db2Host() }, plans: FIRST_RUN },
  'adds a second Db2 host': { hosts: { old: { ...formerHost(), roles: ['db2'] }, ...db2Host() }, plans: FIRST_RUN },
  'says so if that host cannot be asked': {
    hosts: { old: down(formerHost()), ...db2Host() },
    plans: FIRST_RUN,
    warns: ['cannot tell whether old holds earlier data'],
  },

  'only waits while the setup runs': {
    hosts: answers('provision: in setup (*) Creating database'),
    waits: ['wait until Db2 accepts a connection', 'note which image runs Db2'],
  },
  'takes a backup that is due after the setup': {
    hosts: answers('provision: start-up is over\nSQL1116N  BACKUP PENDING'),
    plans: ['take the offline backup that sample waits for'],
  },
  'fails at once for a restore that is not finished': {
    hosts: answers('provision: start-up is over\nSQL1117N  ROLL-FORWARD PENDING'),
    refuses: 'sample accepts no connection: SQL1117N',
  },
  'leaves a running Db2 alone': { hosts: inUse() },
  'starts a stopped container without asking': {
    hosts: inUse({ change: STOPPED }),
    plans: ['start the container db2'],
  },
  'asks before it restarts Db2 for a setting': {
    hosts: inUse(),
    inventory: db2({ port: 50001 }),
    plans: [RECREATE],
    risks: ['restart'],
  },
  "asks before it replaces someone else's container": {
    hosts: inUse({ change: { Config: { ...container.Config, Labels: {} } } }),
    plans: [/kept as db2-replaced-/],
    risks: ['adopt'],
  },

  'refuses a trivial password for a new instance': {
    hosts: db2Host(),
    inventory: db2({ password: 'x' }),
    refuses: 'db2.password is too easy to guess',
  },
  'refuses a change to a trivial password': {
    hosts: inUse(),
    inventory: db2({ password: 'Password1' }),
    refuses: 'db2.password is too easy to guess',
  },
  'keeps an instance that has a trivial password': {
    hosts: inUse({
      change: {
        Config: {
          ...container.Config,
          Env: container.Config.Env.map((pair) => pair.replace(RECORDED.db2Password, 'x')),
        },
      },
    }),
    inventory: db2({ password: 'x' }),
  },
  'keeps the password from expiring': {
    hosts: inUse({ facts: { 'days that the password of db2inst1 lasts': prints('90\n') } }),
    plans: ['keep the password of db2inst1 from expiring after 90 days'],
  },

  'calls another image an upgrade while the container is stopped too': {
    hosts: inUse({ change: STOPPED, facts: PULLED }),
    inventory: db2({ image: OTHER_IMAGE }),
    plans: [UPGRADE],
    risks: ['upgrade'],
    diff: ['+env: UPDATEAVAIL'],
  },
  'and while it is gone': {
    hosts: inUse({ files: noted(OLDER_IMAGE), facts: { ...NO_CONTAINER, ...PULLED } }),
    inventory: db2({ image: OTHER_IMAGE }),
    plans: [UPGRADE],
    risks: ['upgrade'],
  },
  'gives a container that is gone the image that it had': {
    hosts: inUse({ files: noted(OLDER_IMAGE), facts: { ...NO_CONTAINER, ...PULLED } }),
    plans: ['create the container db2'],
    diff: [`+image: ${OLDER_IMAGE}`],
  },
  'refuses to guess the image for an instance of another release': {
    hosts: inUse({ facts: { ...NO_CONTAINER, "release of Db2's instance": prints('/opt/ibm/db2/V11.5/bin\n') } }),
    refuses: 'belongs to Db2 11.5',
  },
  'refuses a downgrade': {
    hosts: inUse({ facts: PULLED }),
    inventory: db2({ image: OLDER_IMAGE }),
    refuses: 'Db2 cannot be downgraded from 12.1.5.0 to 11.5.9.0',
  },
  'knows the version behind a tag such as latest': {
    hosts: inUse({
      change: runs('icr.io/db2_community/db2:latest'),
      facts: { ...PULLED, 'connection to sample': prints(' Database server = DB2/LINUXX8664 12.1.7.0') },
    }),
    inventory: db2({ image: OTHER_IMAGE }),
    refuses: 'from 12.1.7.0 to 12.1.6.0',
  },
  'takes back an image under which Db2 never answered': {
    hosts: inUse({
      change: STOPPED,
      files: noted(OLDER_IMAGE),
      facts: { ...PULLED, 'connection to sample': prints('') },
    }),
    inventory: db2({ image: OLDER_IMAGE }),
    plans: [/^take Db2 back to \S+11.5.9.0/],
    risks: ['upgrade'],
  },
  'only restarts for the same image from another registry': {
    hosts: inUse({ change: runs('mirror.example/ibm/db2_community/db2:12.1.5.0') }),
    inventory: db2({ image: container.Config.Image }),
    plans: [RECREATE],
    risks: ['restart'],
  },
};

// These rows are about the container, so they leave out the timer.
decisionsOf(
  'db2',
  Object.fromEntries(
    Object.entries(ROWS).map(([name, row]) => [
      name,
      { ...row, inventory: merge(db2({ backup: false }), row.inventory ?? {}) },
    ]),
  ),
);

const TIMER = [
  'create /etc/provision/db2-backup.sh',
  /^create \S+provision-db2-backup.service$/,
  /^create \S+provision-db2-backup.timer$/,
  'enable provision-db2-backup.timer',
  'start provision-db2-backup.timer',
];
const circular = (tables: number) =>
  inUse({ facts: { 'logging of sample': prints(` (LOGARCHMETH1) = OFF\n   ${tables}\n`) } });

decisionsOf('db2', {
  'backs up a new Db2 daily': {
    hosts: db2Host(),
    plans: [...FIRST_RUN, 'install tar, gzip', /^have sample archive its logs/, ...TIMER],
    diff: ['+OnCalendar=daily', '+Persistent=true', '+scheduled SAMPLE 7'],
  },
  'gives the timer to a Db2 of the first release, without a restart': { hosts: inUse(), plans: TIMER },
  'follows db2.backup': {
    hosts: inUse(),
    inventory: db2({ backup: { schedule: '02:30', keep: 3, directory: '/srv/my backups/' } }),
    plans: TIMER,
    diff: ['+OnCalendar=02:30', '+scheduled SAMPLE 3', "directory='/srv/my backups' "],
  },
  'asks before it has a database in use archive its logs': {
    hosts: circular(3),
    plans: [/^have sample archive its logs.*clients are cut off/, ...TIMER],
    risks: ['restart'],
  },
  'does not ask for one without tables': { hosts: circular(0), plans: [/^have sample archive its logs/, ...TIMER] },
  'has a new database log circularly without backups': {
    hosts: db2Host(),
    inventory: db2({ backup: false }),
    plans: FIRST_RUN,
    diff: ['+env: ARCHIVE_LOGS'],
  },
  'removes the timer when backups are switched off': {
    hosts: {
      [RECORDED.name]: changed(circular(3)[RECORDED.name], {
        files: { '/etc/systemd/system/provision-db2-backup.timer': '' },
        units: { 'provision-db2-backup.timer': 'running' },
      }),
    },
    inventory: db2({ backup: false }),
    plans: [
      'disable provision-db2-backup.timer',
      'stop provision-db2-backup.timer',
      /^remove \S+backup.timer, and reload/,
    ],
  },
});
