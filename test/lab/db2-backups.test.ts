// Real Docker, systemd and disks. Db2 is the lab's stand-in, in which files in /database stage the faults.
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { beforeAll, expect, test } from 'vitest';
import {
  eventually,
  inventoryFor,
  provision,
  releasedCli,
  scratchFolder,
  startProvision,
  useHosts,
} from './support/index.js';

const IMAGES = { old: 'icr.io/db2_community/db2:11.5.9.0', new: 'icr.io/db2_community/db2:12.1.5.0' };
const DATA = '/var/lib/db2';
const BACKUPS = '/srv/db2 backups';

const hosts = useHosts('dbb', 1);
const sh = (script: string, input?: string) => hosts[0]!.sh(script, { input });
const clp = (...commands: string[]) =>
  sh(`docker exec -i db2 su - db2inst1 -c 'db2 +p -x' | grep -v -e '^ *Database' -e '^$' || true`, commands.join('\n'));
const query = (...sql: string[]) => clp('connect to sample', ...sql, 'terminate');
const rows = async () => (await query('select v from kept')).split('\n').join();
const insert = (value: string) => query(`insert into kept values ('${value}')`);
const kept = async (pattern = '*') =>
  (await sh(`find '${BACKUPS}' -type f -name '${pattern}' | sort`)).split('\n').filter(Boolean);
const logs = () => sh(`find ${DATA}/logs -name '*.LOG' -printf '%f\\n' | sort | xargs`);
/** Names have the time to the second. */
const timerRuns = async () => (await hosts[0]!.run('sleep 1; systemctl start provision-db2-backup')).code === 0;

let folder: string;
let inventory: string;
let settings: Record<string, unknown> = {};
const file = (name: string) => join(folder, name);

async function configure(changes: Record<string, unknown>) {
  settings = { ...settings, ...changes };
  await inventoryFor(hosts, { hosts: { dbb1: { roles: ['db2'] } }, db2: settings }, inventory);
}

async function exits(code: number, command: string, ...words: string[]) {
  const result = await provision([...command.split(' '), inventory, ...words]);
  expect(result.code, result.output).toBe(code);
  return result.output;
}

const up = (code: number, ...flags: string[]) => exits(code, 'up', '--tags', 'db2', ...flags);

beforeAll(() => {
  folder = scratchFolder();
  inventory = file('inventory.yml');
});

test('a database of the first release that logs circularly gets an offline backup, with consent', async () => {
  await configure({ image: IMAGES.old, env: { ARCHIVE_LOGS: false } });
  const built = await provision(['up', inventory], { program: await releasedCli() });
  expect(built.code, built.output).toBe(0);
  await query('create table kept (v text)', "insert into kept values ('one')");
  await configure({ env: undefined, backup: false, allowFrom: ['0.0.0.0/0'] });
  await sh(`docker exec -d db2 su - db2inst1 -c 'db2 connect to sample; sleep 600; true'`);

  await exits(2, 'db2 backup', '--output', file('offline.tar.gz'));
  expect(await clp('list applications for database sample')).toContain('db2bp');
  await exits(0, 'db2 backup', '--output', file('offline.tar.gz'), '--allow', 'restart');
  expect(await clp('list applications for database sample')).toContain('SQL1611W');
  expect(statSync(file('offline.tar.gz')).mode & 0o777).toBe(0o600);
});

test('up has it archive its logs, with consent, and a backup that fails leaves it as it was', async () => {
  await configure({ backup: { keep: 2, directory: BACKUPS } });
  expect(await up(2)).toContain('db2.backup: false');
  await sh(`touch ${DATA}/damage-backup`);
  expect(await up(1, '--allow', 'restart')).toContain('db2ckbkp finds the image damaged');
  expect(await clp('get db cfg for sample')).toContain('(LOGARCHMETH1) = OFF');
  expect(await rows()).toBe('one');

  await sh(`rm ${DATA}/damage-backup`);
  await exits(0, 'up', '--allow', 'restart');
  await exits(0, 'plan', '--exit-code');
  expect(await sh('systemctl list-timers provision-db2-backup.timer')).toContain('00:00:00');
  expect(await sh('docker exec db2 grep ^db2inst1: /etc/shadow | cut -d: -f5')).toBe('');
});

test('the timer keeps two backups, and just the logs that the older one needs', async () => {
  for (const left of ['S0000000.LOG', 'S0000000.LOG S0000001.LOG', 'S0000001.LOG S0000002.LOG']) {
    expect(await timerRuns()).toBe(true);
    expect(await logs()).toBe(left);
  }
  expect(await kept()).toHaveLength(2);
  expect(await exits(0, 'status')).toMatch(/db2-backup +dbb1 +ok +the last good one is \d+ min old/);
});

test('a full disk costs no backup and no log, and status says why it failed', async () => {
  const before = [await kept(), await logs()];
  await sh(`mv '${BACKUPS}' /srv/aside; mkdir '${BACKUPS}'; mount -t tmpfs -o size=1m none '${BACKUPS}'
    cp -a /srv/aside/* '${BACKUPS}'; ! cat /dev/zero >'${BACKUPS}/filler'`);
  expect(await timerRuns()).toBe(false);
  await sh(`rm '${BACKUPS}/filler'`);
  expect([await kept(), await logs()]).toEqual(before);
  await sh(`umount '${BACKUPS}'; mv -T /srv/aside '${BACKUPS}'`);
  expect(await exits(0, 'status')).toMatch(/db2-backup +dbb1 +warning +the last one failed \(no room/);
  expect(await timerRuns()).toBe(true);
});

test('a restore needs consent, and one that fails puts the database back', async () => {
  const key = await generateIdentity();
  writeFileSync(file('key'), key);
  await insert('two');
  await exits(0, 'db2 backup', '--output', file('online.age'), '--encrypt-to', await identityToRecipient(key));
  await insert('three');
  await exits(2, 'db2 restore', file('online.age'), '--identity', file('key'));

  await sh(`echo 1 >${DATA}/fail-restore`);
  expect(await exits(1, 'db2 restore', file('online.age'), '--identity', file('key'), '--yes')).toContain(
    'as it was before',
  );
  await sh(`rm ${DATA}/fail-restore`);
  expect(await rows()).toBe('one,two,three');
});

test('after a power cut in mid-restore, what it replaces is kept until the same command has finished', async () => {
  const words = [file('online.age'), '--identity', file('key'), '--yes'];
  await sh(`touch ${DATA}/hold-restore`);
  const doomed = startProvision(['db2', 'restore', inventory, ...words]);
  await eventually(() => sh(`grep -q state=restore ${DATA}/data/SAMPLE.cfg`));
  doomed.kill('SIGKILL');
  await doomed.done;
  await hosts[0]!.kill();
  await hosts[0]!.start();
  await sh(`rm ${DATA}/hold-restore`);
  expect(await sh(`tar -xzOf '${BACKUPS}'/before-restore-* --wildcards '*.001' | grep -ac three`)).toBe('1');

  await exits(0, 'db2 restore', ...words);
  expect(await rows()).toBe('one,two');
  expect(await kept()).toEqual(await kept('db2-dbb1-SAMPLE-*'));
  await sh(`test ! -e ${DATA}/provision-work`);
});

test('another image is an upgrade after a backup, even without a container, and cannot be taken back', async () => {
  await sh('docker stop db2; docker rm db2');
  await configure({ image: IMAGES.new });
  await up(2, '--allow', 'restart');
  await up(0, '--allow', 'upgrade');
  expect(await sh(`tar -xzOf '${BACKUPS}'/before-upgrade-* db2-backup.json`)).toContain(IMAGES.old);
  expect(await sh(`docker inspect -f '{{.Config.Image}}' db2`)).toBe(IMAGES.new);
  expect(await rows()).toBe('one,two');
  await exits(0, 'plan', '--exit-code');
  await configure({ image: IMAGES.old });
  expect(await up(1, '--yes')).toContain('cannot be downgraded');
});

test('a backup comes back on a bare host', async () => {
  await hosts[0]!.wipe();
  await configure({});
  // A disk of its own, for the next test.
  await sh(`mkdir ${DATA}; mount -t tmpfs -o size=2g none ${DATA}`);
  await exits(0, 'db2 restore', file('online.age'), '--identity', file('key'), '--yes');
  expect(await rows()).toBe('one,two');
  await exits(0, 'plan', '--exit-code');
});

test("a backup that is about to fill Db2's disk is ended", async () => {
  await sh(`touch ${DATA}/hold-backup`);
  const running = startProvision(['db2', 'backup', inventory, '--output', file('never.tar.gz')]);
  await eventually(async () => expect(await clp('list applications for database sample')).toContain('Performing'));
  await sh(`mount -o remount,size=8m ${DATA}; ! cat /dev/zero >${DATA}/filler; truncate -s -200K ${DATA}/filler`);
  expect(await running.done).toMatchObject({ code: 1, output: expect.stringContaining('no room in') });
  expect(readdirSync(folder).filter((name) => name.startsWith('never'))).toEqual([]);
  expect(await rows()).toBe('one,two');
});
