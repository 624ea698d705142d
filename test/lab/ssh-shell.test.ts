import { createHash, randomBytes } from 'node:crypto';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import type { Host } from '../../src/inventory/model.js';
import { Secret } from '../../src/inventory/secret.js';
import type { ConnectionError, Shell } from '../../src/ssh/connection.js';
import { createConnector } from '../../src/ssh/connector.js';
import { sh } from '../../src/ssh/script.js';
import { eventually, sshKey, useHosts, type LabHost } from './support/index.js';
import { addUser, CLIENTS, output, prepareForSsh, useSsh } from './support/ssh.js';

const hosts = useHosts('ssh-shell', 3);
const PASSWORD = `s'u"do $(x) é`;
const sudoPassword = new Secret(PASSWORD);

// The lab's hosts have no translations, so these settings stand in for a sudo that speaks French.
const FRENCH = 'passprompt="Mot de passe : ", badpass_message="Désolé, réessayez.", authfail_message="%d essais"';
const NOISE = `printf '\\033]0;title\\007Bienvenue'; echo 'Password: ' >&2
export LANG=fr_FR.UTF-8 TMOUT=1 http_proxy=http://proxy.invalid; umask 077`;

async function expectBinarySafe(shell: Shell) {
  const stdin = Buffer.concat([Buffer.from('\r\n~.\x03\x04\x11\x13\x16\x1a\n'), randomBytes(1_000_000)]);
  for (const quick of [true, false]) {
    const { stdout, stderr } = await shell.run({ script: sh`cat; id -un >&2`, stdin, quick, timeoutSeconds: 60 });
    expect([stdout.equals(stdin), stderr]).toEqual([true, 'root\n']);
  }
}

function startSleeper(shell: Shell) {
  let ended!: Promise<unknown>;
  const pid = new Promise<string>((onLine) => {
    ended = shell.run({ script: sh`sleep 600 & echo $!; wait`, timeoutSeconds: 600, onLine }).catch((error) => error);
  });
  return pid.then((id) => ({ pid: id, ended }));
}

const login = ({ address }: LabHost, client: string) =>
  ({
    ssh: {
      host: address,
      user: 'lab',
      key: sshKey,
      hostKeys: 'off',
      knownHosts: '/dev/null',
      config: '/dev/null',
      client,
    },
  }) as Host;

async function cutTheLink(host: LabHost) {
  const connector = createConnector();
  const shells = await Promise.all(CLIENTS.map((client) => connector.connect(login(host, client))));
  await shells[0].lock('the first run');
  const holder = await shells[1].lock('the second run');
  const sleepers = await Promise.all(shells.map(startSleeper));
  await host.cutLink();
  const faults = await Promise.all(sleepers.map(async ({ ended }) => ((await ended) as ConnectionError).fault));
  const lockedMeanwhile = (await host.run('flock -n /run/provision/lock true')).code === 1;
  await host.sh('flock -w 60 /run/provision/lock true');
  await eventually(() => host.sh(sleepers.map(({ pid }) => `test ! -e /proc/${pid}`).join('; ')));
  await connector.close();
  return { holder, faults, lockedMeanwhile };
}

/** Once the link is back, the kernel still delivers the heartbeats of the run that gave up. */
async function lockAfterACut(host: LabHost) {
  const connector = createConnector();
  const first = await connector.connect(login(host, 'builtin'));
  await first.lock('the run that gave up');
  const { ended } = await startSleeper(first);
  await host.cutLink();
  await ended;
  await host.restoreLink();
  const holder = await (await connector.connect(login(host, 'builtin'))).lock('the next run');
  await connector.close();
  return holder;
}

let cutLink: Promise<unknown>;
let holderAfterACut: Promise<unknown>;

beforeAll(async () => {
  // These are mostly waiting, so they go on beside the other tests, on hosts of their own.
  cutLink = cutTheLink(hosts[1]).catch((error) => error);
  holderAfterACut = lockAfterACut(hosts[2]).catch((error) => error);
  const [host] = hosts;
  const asks = { password: PASSWORD, sudo: 'ALL' };
  await prepareForSsh(host);
  await addUser(host, 'asks', asks);
  await addUser(host, 'french', { ...asks, defaults: FRENCH });
  await addUser(host, 'needstty', { defaults: 'requiretty' });
  await addUser(host, 'ttyasks', { ...asks, defaults: 'requiretty, use_pty' });
  await addUser(host, 'noisy', { ...asks, defaults: '!env_reset' });
  await addUser(host, 'dash', { ...asks, shell: '/usr/bin/dash' });
  await addUser(host, 'plain', { ...asks, sudo: '' });
  await addUser(host, 'barred');
  await host.write('/home/barred/.bashrc', 'echo This account is currently not available.; exit 1');
  await host.write('/home/noisy/.bashrc', NOISE);
  // https://github.com/pyinfra-dev/pyinfra/issues/880: every test here runs with a noexec /tmp.
  await host.sh('mount -t tmpfs -o noexec,size=1m tmpfs /tmp');
}, 120_000);

describe.each(CLIENTS)('sudo with the %s client', (client) => {
  const ssh = useSsh(() => ({ host: hosts[0].address, client }));

  test.each([
    ['a password', 'asks'],
    // https://github.com/ansible/ansible/issues/13289
    ['a password that it never asks for', 'lab'],
    // https://github.com/pyinfra-dev/pyinfra/issues/1125
    ['another language', 'french'],
    ['requiretty', 'needstty'],
    ['requiretty, use_pty and a password', 'ttyasks'],
    // https://github.com/ansible/ansible/issues/25961
    ['a noisy .bashrc', 'noisy'],
    ['a login shell that is not bash', 'dash'],
  ])('works with %s', async (_, user) => {
    const shell = await ssh.connect({ user, sudoPassword });
    await expectBinarySafe(shell);
    expect(await output(shell, sh`echo "$(umask) [$LANG$TMOUT$http_proxy]"; cat; cat </dev/tty`)).toBe('0022 []');
    expect(await hosts[0].sh('ps -eww -o args')).not.toContain(PASSWORD.slice(0, 9));
    await shell.close();
    await eventually(async () => (await hosts[0].sh('ls /run/provision; pgrep -f "[p]v_text" || true')) === '');
  });

  test.each(['asks', 'french', 'ttyasks'])('tells a wrong password from a missing one for %s', async (user) => {
    expect(await ssh.failure({ user, sudoPassword: new Secret('wrong') })).toMatchObject({
      fault: 'sudo',
      message: `wrong sudo password for ${user}`,
    });
    expect(await ssh.failure({ user })).toEqual({
      fault: 'sudo',
      message: `sudo needs a password for ${user}`,
      hint: expect.stringContaining('-K'),
    });
  });

  test("passes on the host's reason for an account that cannot become root", async () => {
    expect((await ssh.failure({ user: 'plain', sudoPassword })).message).toMatch(
      /^plain cannot .*not in the sudoers file/,
    );
    expect((await ssh.failure({ user: 'barred' })).message).toMatch(
      /^barred cannot .*account is currently not available/,
    );
  });
});

describe('the shell on a host', () => {
  const ssh = useSsh(() => ({ host: hosts[0].address }));

  // https://github.com/mscdex/ssh2/issues/1190
  test('runs more commands at once than sshd allows sessions, in one round trip', async () => {
    const shell = await ssh.connect();
    const script = sh`cat > "$(mktemp -p /srv)"; until [ "$(ls /srv | wc -l)" = 15 ]; do sleep 0.2; done`;
    const results = await Promise.all(
      Array.from({ length: 15 }, () => shell.run({ script, stdin: 'x', timeoutSeconds: 60 })),
    );
    expect(results.map(({ code }) => code)).toEqual(Array(15).fill(0));
    expect(shell.roundTrips).toBe(2);
  });

  test('moves output that is larger than /run, and says so when /run is full', async () => {
    await hosts[0].sh('mkdir -p /run/provision; mount -t tmpfs -o size=12m tmpfs /run/provision');
    onTestFinished(async () => void (await hosts[0].sh('umount -l /run/provision')));
    const shell = await ssh.connect();
    const stdin = randomBytes(8 << 20);
    const script = sh`for _ in {1..15}; do cat /dev/stdin; done`;
    const { stdout } = await shell.run({ script, stdin, timeoutSeconds: 120 });
    const expected = Array.from({ length: 15 }).reduce(
      (hash: ReturnType<typeof createHash>) => hash.update(stdin),
      createHash('sha1'),
    );
    expect(createHash('sha1').update(stdout).digest('hex')).toBe(expected.digest('hex'));
    for (const command of [
      { script: sh`head -c 20M /dev/zero`, quick: true },
      { script: sh`wc -c`, stdin: Buffer.alloc(20 << 20) },
    ]) {
      const result = (await ssh.connect()).run({ ...command, timeoutSeconds: 60 });
      await expect(result.then(({ code }) => code)).rejects.toThrow('there is no room left in /run/provision');
      await eventually(() => hosts[0].sh('test "$(du -sm /run/provision | cut -f1)" -le 1'));
    }
  });

  test('works with a full /tmp, here-documents too', async () => {
    await hosts[0].run('cat /dev/zero > /tmp/full');
    onTestFinished(async () => void (await hosts[0].sh('rm /tmp/full')));
    const shell = await ssh.connect();
    for (const quick of [true, false]) {
      const { stdout } = await shell.run({ script: sh`wc -c <<< ${'x'.repeat(99_999)}`, quick, timeoutSeconds: 60 });
      expect(stdout.toString()).toBe('100000\n');
    }
  });

  // https://github.com/steelbrain/node-ssh/issues/421
  test.each(CLIENTS)('fails only the shell whose connection is reset, and ends its commands (%s)', async (client) => {
    const connector = ssh.connector();
    const [doomed, other] = await Promise.all(
      [1, 2].map(() => connector.connect(ssh.host({ client, user: 'needstty' }))),
    );
    await doomed.lock('doomed');
    const { pid, ended } = await startSleeper(doomed);
    await hosts[0].sh(
      `pid=${pid}; until [[ $(cat /proc/$pid/comm) == sshd* ]]; do pid=$(ps -o ppid= $pid | xargs); done; kill -9 $pid`,
    );
    expect(await ended).toMatchObject({ fault: 'lost', message: expect.stringContaining('lost the connection') });
    expect(await other.lock('other')).toBeUndefined();
    await eventually(() => hosts[0].sh(`test ! -e /proc/${pid}`));
  });

  test('notices a cut link, and the host frees the lock by itself', async () => {
    expect(await cutLink).toEqual({ holder: 'the first run', faults: ['lost', 'lost'], lockedMeanwhile: true });
  });

  test('gives the lock to the next run when the link is back before the host has given up', async () => {
    expect(await holderAfterACut).toBeUndefined();
  });
});
