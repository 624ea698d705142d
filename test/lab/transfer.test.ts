import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { withWriteAccess } from '../../src/engine/converge.js';
import { Fleet } from '../../src/engine/fleet.js';
import { eventually, scratchFolder, useHosts } from './support/index.js';
import { prepareForSsh, startSshd, useSsh } from './support/ssh.js';

const hosts = useHosts('transfer', 1);
const MB = 2 ** 20;
const bytes = randomBytes(17 * MB);
const digest = createHash('sha256').update(bytes).digest('hex');
const ALL_PIECES = ['8 MB of 17 MB', '16 MB of 17 MB', '17 MB of 17 MB'];
const TARGET = '/srv/transfer/file';
const SFTP_LOG = '/var/tmp/sftp.log';
const PORTS = { sftp: 2201, 'no subsystem': 2202, 'a read-only server': 2203, 'a ForceCommand': 2204 };
const ssh = useSsh(() => ({ host: hosts[0].address, port: PORTS.sftp, hostKeys: 'off' }));
let local;

beforeAll(async () => {
  const [host] = hosts;
  local = join(scratchFolder(), 'file');
  writeFileSync(local, bytes);
  await prepareForSsh(host);
  const server = await host.sh('find /usr/lib /usr/libexec -type f -name sftp-server');
  const subsystem = `Subsystem sftp ${server} -e -l INFO 2>>${SFTP_LOG}`;
  // A gate that lets only provision's shell through, and leaves anything else without an answer.
  const gate = 'case $SSH_ORIGINAL_COMMAND in *sudo*) eval "$SSH_ORIGINAL_COMMAND";; *) cat >/dev/null;; esac';
  await host.write('/usr/local/bin/gate', `#!/bin/sh\n${gate}\n`, '755');
  await Promise.all([
    startSshd(host, PORTS.sftp, subsystem),
    startSshd(host, PORTS['no subsystem']),
    startSshd(host, PORTS['a read-only server'], `${subsystem} -R`),
    startSshd(host, PORTS['a ForceCommand'], subsystem, 'ForceCommand /usr/local/bin/gate'),
  ]);
});
// Anyone may look into the folder, so only the modes of the files keep a secret.
beforeEach(() =>
  hosts[0].sh(
    `rm -rf /srv/transfer ${SFTP_LOG}; install -d -m 755 /srv/transfer; install -o lab /dev/null ${SFTP_LOG}`,
  ),
);

/**
 * Runs `action` as a change does. `afterPiece` is awaited after each piece, before the next command or the next write
 * by SFTP.
 */
async function asChange(action, { settings = {}, afterPiece = async () => {} } = {}) {
  const [host, real, progress] = [ssh.host(settings), ssh.connector(), []];
  let seen = 0;
  const pause = async () => seen < progress.length && afterPiece((seen = progress.length));
  async function* paused(chunks) {
    for await (const chunk of chunks) {
      await pause();
      yield chunk;
    }
  }
  const connect = async () => {
    const shell = await real.connect(host);
    const [run, { openSftp }] = [shell.run.bind(shell), shell];
    shell.run = async (command) => {
      await pause();
      return run(command);
    };
    shell.openSftp &&= async () => {
      const sftp = await openSftp();
      return { ...sftp, append: (path, chunks) => sftp.append(path, paused(chunks)) };
    };
    return shell;
  };
  const onEvent = ({ type, text }) => type === 'progress' && progress.push(text.replace(/.*: /, ''));
  const fleet = new Fleet({ inventory: { hosts: [host], secrets: [] }, connector: { connect }, onEvent });
  await withWriteAccess(fleet, host, { host: host.name, task: 'transfer' }, action).finally(() => real.close());
  return progress;
}

const send = (options, secret = false) => asChange(({ upload }) => upload(local, TARGET, { secret }), options);

/** Writes by SFTP are not waited for one by one, so a fault at a known place waits until they have arrived. */
const firstPiece = () => eventually(() => hosts[0].sh(`[ $(stat -c %s ${TARGET}.part) = ${8 * MB} ]`));

async function bytesBySftp() {
  const log = await hosts[0].sh(`cat ${SFTP_LOG}`);
  return [...log.matchAll(/written (\d+)/g)].reduce((sum, [, count]) => sum + Number(count), 0);
}

async function expectWhole() {
  const found = await hosts[0].sh(
    `sha256sum <${TARGET}; stat -c '%U %a %n' /srv/transfer/*; ls /run | grep upload || :`,
  );
  expect(found).toBe(`${digest}  -\nroot 600 ${TARGET}`);
}

test('a file goes by SFTP, and ends as a file of root', async () => {
  expect(await send()).toEqual(ALL_PIECES);
  await expectWhole();
  expect(await bytesBySftp()).toBe(bytes.length);
});

test.each([
  ...['no subsystem', 'a read-only server', 'a ForceCommand'].map((name) => [name, { port: PORTS[name] }]),
  ['the OpenSSH client', { client: 'openssh' }],
])('with %s it goes through the root shell', async (_, settings) => {
  expect(await send({ settings })).toEqual(ALL_PIECES);
  await expectWhole();
  expect(await bytesBySftp()).toBe(0);
});

test('it goes on through the root shell when the SFTP server dies', async () => {
  await send({ afterPiece: (count) => count === 1 && hosts[0].sh('kill $(pgrep -u lab -x sftp-server)') });
  await expectWhole();
  expect(await bytesBySftp()).toBeLessThan(bytes.length);
});

test('after a lost connection, the next run sends only the rest', async () => {
  const drop = (count) => count === 1 && firstPiece().then(() => hosts[0].sh('kill -KILL $(pgrep -u lab ^sshd)'));
  await expect(send({ afterPiece: drop })).rejects.toMatchObject({ fault: 'lost' });
  await eventually(() => hosts[0].sh('flock -n /run/provision/lock true'));
  expect(await hosts[0].sh(`: >${SFTP_LOG}; stat -c '%s %n' /srv/transfer/*`)).toBe(`${8 * MB} ${TARGET}.part`);
  expect(await send()).toEqual(ALL_PIECES.slice(1));
  await expectWhole();
  expect(await bytesBySftp()).toBe(9 * MB);
});

test('a full disk fails the upload, and says so', async () => {
  await hosts[0].sh('mount -t tmpfs -o size=4m tmpfs /srv/transfer');
  const failure = await send().catch((error) => error);
  await hosts[0].sh('umount /srv/transfer');
  expect(failure.output).toContain('No space left on device');
  expect(await hosts[0].sh('ls /run | grep upload || :')).toBe('');
});

test('a damaged partial copy is sent again from the start', async () => {
  await hosts[0].sh(`head -c ${10 * MB} /dev/zero >${TARGET}.part`);
  await send();
  await expectWhole();
  expect(await bytesBySftp()).toBe(bytes.length);
});

test('the login user cannot swap the inbox for a link, and what it writes there is not accepted', async () => {
  let swap;
  async function meddle(count) {
    if (count !== 1) return;
    const inbox = await hosts[0].sh('ls /run/provision-upload-*');
    swap = await hosts[0].run(`runuser -u lab -- ln -sf /etc/hostname ${inbox}`);
    await hosts[0].sh(`runuser -u lab -- dd if=/dev/zero of=${inbox} count=1 status=none`);
  }
  await expect(send({ afterPiece: meddle })).rejects.toThrow('has another checksum');
  expect(swap.output).toContain('Permission denied');
  expect(await hosts[0].sh('ls /srv/transfer')).toBe('file.part');
});

test('a secret never lies where the login user can read it, on the way there or back', async () => {
  const readable = [];
  const find =
    'find /srv/transfer /run /tmp /var/tmp /home -xdev -readable \\( -type f -size +500k -o -name provision-upload\\* \\)';
  const look = async () => readable.push((await hosts[0].run(`cd /; runuser -u lab -- ${find}`)).stdout.trim());
  await send({ afterPiece: look }, true);
  await expectWhole();
  const back = join(scratchFolder(), 'back');
  await asChange(({ download }) => download(TARGET, back), { afterPiece: look });
  expect(readFileSync(back).equals(bytes)).toBe(true);
  expect(readable).toEqual(['', '', '', '', '', '']);
  expect(await hosts[0].sh(`cat ${SFTP_LOG}`)).toBe('');

  // The same search does find the inbox of a file that is no secret.
  await send({ afterPiece: (count) => count === 1 && look() });
  expect(readable.at(-1)).toMatch(/^\/run\/provision-upload-/);
});
