import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Secret } from '../../src/inventory/secret.js';
import { eventually, run, scratchFolder, sshKey, start, useHosts } from './support/index.js';
import { addUser, authorize, CLIENTS, newKey, prepareForSsh, sshdLog, startSshd, useSsh } from './support/ssh.js';

const hosts = useHosts('ssh-login', 1);
const PASSWORD = `p'a"s $(s) é`;
const password = new Secret(PASSWORD);
const PORT = {
  passwords: 2201,
  keyboard: 2202,
  twoFactor: 2203,
  certificates: 2204,
  postQuantum: 2205,
  keyTypes: 2206,
  fewTries: 2207,
  hardened: 2208,
  signed: 2209,
};
let keys: Record<'locked' | 'stranger' | 'rsa' | 'pkcs8' | 'certified' | 'authority', string>;

async function startAgent(...files: string[]) {
  const socket = join(scratchFolder(), 'agent');
  const agent = start(['ssh-agent', '-D', '-a', socket]);
  onTestFinished(() => agent.kill());
  await eventually(() => existsSync(socket), { intervalMs: 10 });
  vi.stubEnv('SSH_AUTH_SOCK', socket);
  expect((await run(['ssh-add', ...files])).code).toBe(0);
}

const hostKey = (type: string) => hosts[0].sh(`cut -d' ' -f1,2 /etc/ssh/ssh_host_${type}_key.pub`);
const publicKey = (file: string) => readFileSync(`${file}.pub`, 'utf8').trim();
const fingerprintOf = async (key: string) =>
  (await run(['ssh-keygen', '-lf', '-'], { input: key })).stdout.split(' ')[1]!;

beforeAll(async () => {
  const [host] = hosts;
  const authority = await newKey('-t', 'ed25519');
  keys = {
    authority,
    locked: await newKey('-t', 'ed25519', '-a', '1', '-N', 'open sesame'),
    stranger: await newKey('-t', 'ed25519'),
    rsa: await newKey('-t', 'rsa', '-b', '2048', '-m', 'PEM'),
    pkcs8: await newKey('-t', 'ecdsa', '-m', 'PKCS8'),
    certified: await newKey('-t', 'ed25519'),
  };
  await run(['ssh-keygen', '-s', authority, '-I', 'test', '-n', 'lab', `${keys.certified}.pub`]);
  const signed = await newKey('-t', 'ed25519');
  await run(['ssh-keygen', '-s', authority, '-h', '-I', 'host', '-n', host.address, `${signed}.pub`]);
  await host.write('/etc/ssh/signed', readFileSync(signed, 'utf8'), '600');
  await host.write('/etc/ssh/signed-cert.pub', readFileSync(`${signed}-cert.pub`, 'utf8'));
  await host.write('/etc/ssh/authority.pub', publicKey(authority));
  await host.sh(`ssh-keygen -q -t rsa -b 2048 -N '' -f /etc/ssh/ssh_host_rsa_key`);
  await prepareForSsh(host);
  await addUser(host, 'pat', { password: PASSWORD });
  for (const key of [keys.locked, keys.rsa, keys.pkcs8]) await authorize(host, 'lab', key);
  await Promise.all([
    startSshd(host, PORT.passwords),
    startSshd(host, PORT.keyboard, 'PasswordAuthentication no'),
    startSshd(host, PORT.twoFactor, 'AuthenticationMethods publickey,keyboard-interactive'),
    startSshd(host, PORT.certificates, 'TrustedUserCAKeys /etc/ssh/authority.pub'),
    startSshd(host, PORT.postQuantum, 'KexAlgorithms mlkem768x25519-sha256,sntrup761x25519-sha512@openssh.com'),
    startSshd(host, PORT.keyTypes),
    startSshd(host, PORT.signed, 'HostKey /etc/ssh/signed', 'HostCertificate /etc/ssh/signed-cert.pub'),
    startSshd(host, PORT.fewTries, 'MaxAuthTries 2'),
    // EL9's default for root, and a stand-in for FIPS mode's list of key types.
    startSshd(host, PORT.hardened, 'PermitRootLogin prohibit-password', 'PubkeyAcceptedAlgorithms -ssh-ed25519'),
    host.sh('chpasswd', { input: `root:${PASSWORD}\n` }),
  ]);
});

describe.each(CLIENTS)('with the %s client', (client) => {
  const ssh = useSsh(() => ({ host: hosts[0].address, client }));
  const pat = { user: 'pat', key: undefined };

  test('logs in with a key, as a user or as root', async () => {
    expect(await ssh.who()).toBe('lab as root');
    expect(await ssh.who({ user: 'root' })).toBe('root as root');
  });

  test.each(['rsa', 'pkcs8'] as const)('reads a key in the %s format', async (kind) => {
    expect(await ssh.who({ key: keys[kind] })).toBe('lab as root');
  });

  test('logs in with the agent, and tries the named key before a full agent', async () => {
    await startAgent(keys.stranger, keys.certified, sshKey);
    expect(await ssh.who({ key: undefined })).toBe('lab as root');
    expect(await ssh.who({ port: PORT.fewTries })).toBe('lab as root');
    expect(await ssh.who({ ...pat, port: PORT.fewTries, password })).toBe('pat as root');
  });

  test('takes a passphrase from the inventory, or asks once for all hosts', async () => {
    expect(await ssh.who({ key: keys.locked, passphrase: new Secret('open sesame') })).toBe('lab as root');
    const prompt = vi.fn(async () => 'open sesame');
    const connector = ssh.connector({ prompt });
    await Promise.all([1, 2, 3].map(() => connector.connect(ssh.host({ key: keys.locked }))));
    expect(prompt.mock.calls).toEqual([[expect.stringMatching(/passphrase for/i)]]);
    expect(await ssh.failure({ key: keys.locked })).toMatchObject({ fault: 'login' });
  });

  test('logs in with a password, by keyboard-interactive, and with two factors', async () => {
    expect(await ssh.who({ ...pat, password })).toBe('pat as root');
    expect(await ssh.who({ ...pat, password, port: PORT.keyboard })).toBe('pat as root');
    expect(await ssh.who({ user: 'pat', password, port: PORT.twoFactor })).toBe('pat as root');
    await startAgent(sshKey);
    expect(await ssh.who({ ...pat, password, port: PORT.twoFactor })).toBe('pat as root');
  });

  test("puts the server's question to the user, whose time does not count", async () => {
    // ssh keeps its own time.
    const thinkingMs = client === 'builtin' ? 4200 : 0;
    const prompt = vi.fn(() => new Promise<string>((resolve) => setTimeout(resolve, thinkingMs, PASSWORD)));
    expect(await ssh.who({ user: 'pat', port: PORT.twoFactor, timeout: 4 }, { prompt })).toBe('pat as root');
    expect(prompt.mock.calls).toEqual([[`(pat@${hosts[0].address}) Password:`]]);
  });

  test('says that a login was refused, and tries a wrong password only once', async () => {
    expect(await ssh.failure({ key: keys.stranger })).toEqual({
      fault: 'login',
      message: expect.stringMatching(/^login refused for lab@[\d.]+:22: .*it takes publickey, password$/),
      hint: expect.stringContaining('ssh.user'),
    });
    const failures = async () =>
      (await sshdLog(hosts[0], PORT.passwords)).match(/Failed password|PAM: Auth/g)?.length ?? 0;
    const before = await failures();
    const { fault, message } = await ssh.failure({ ...pat, port: PORT.passwords, password: new Secret('hunter2') });
    expect([fault, message.includes('hunter2')]).toEqual(['login', false]);
    expect((await failures()) - before).toBe(1);
  });

  test("names the usual causes when root's right password or an ed25519 key is refused", async () => {
    const port = PORT.hardened;
    expect((await ssh.failure({ user: 'root', key: undefined, port, password })).hint).toContain('prohibit-password');
    expect((await ssh.failure({ port })).hint).toMatch(/FIPS mode refuses ed25519.*ECDSA or RSA/);
    expect((await ssh.failure({ user: 'pat', port, key: keys.rsa })).hint).not.toMatch(/FIPS|prohibit-password/);
  });

  test('says why a host cannot be reached', async () => {
    expect(await ssh.failure({ port: 2299 })).toMatchObject({
      fault: 'unreachable',
      message: `cannot reach ${hosts[0].address}:2299: connection refused`,
    });
    const silent = await ssh.failure({ host: hosts[0].spareAddress, timeout: 1 });
    expect(silent).toMatchObject({
      fault: 'unreachable',
      message: expect.stringMatching(/within 1 s|timed out|no route/),
    });
  });

  describe('host keys', () => {
    // https://github.com/pyinfra-dev/pyinfra/issues/1339
    test('records a new key once, beside lines of other kinds', async () => {
      const before = `@cert-authority *.example.com ${publicKey(keys.stranger)}\r\nnot a line\n# the end`;
      // Some releases of OpenSSH run on from a last line that has no newline.
      ssh.write('known_hosts', client === 'builtin' ? before : `${before}\n`);
      const notice = vi.fn();
      await ssh.connect({}, { notice });
      await ssh.connect({}, { notice });
      const added = `${hosts[0].address} ${await hostKey('ed25519')}`;
      expect(readFileSync(ssh.path('known_hosts'), 'utf8')).toBe(`${before}\n${added}\n`);
      expect(notice).toHaveBeenCalledOnce();
    });

    test('writes hashed names with the port, which OpenSSH finds', async () => {
      ssh.write('config', 'HashKnownHosts yes');
      await ssh.connect({ port: PORT.keyTypes });
      const found = await run([
        'ssh-keygen',
        '-F',
        `[${hosts[0].address}]:${PORT.keyTypes}`,
        '-f',
        ssh.path('known_hosts'),
      ]);
      expect(found.stdout).toMatch(/^\|1\|/m);
      expect(await ssh.who({ port: PORT.keyTypes, hostKeys: 'strict' })).toBe('lab as root');
    });

    test.each(['ecdsa', 'rsa'])('knows a host by its %s key alone', async (type) => {
      ssh.write('known_hosts', `[${hosts[0].address}]:${PORT.keyTypes} ${await hostKey(type)}\n`);
      expect(await ssh.who({ port: PORT.keyTypes, hostKeys: 'strict' })).toBe('lab as root');
    });

    test('refuses a changed key with both fingerprints, unless checking is off', async () => {
      const line = `# old\n${hosts[0].address} ${publicKey(keys.stranger)}\n`;
      ssh.write('known_hosts', line);
      const [now, old] = await Promise.all([await hostKey('ed25519'), publicKey(keys.stranger)].map(fingerprintOf));
      expect(await ssh.failure()).toEqual({
        fault: 'host-key',
        message: `the host key of ${hosts[0].address}:22 has changed: it shows ${now}, but ${ssh.path('known_hosts')}:2 has ${old}`,
        hint: expect.stringContaining(`ssh-keygen -R ${hosts[0].address}`),
      });
      expect(await ssh.who({ hostKeys: 'off' })).toBe('lab as root');
      expect(readFileSync(ssh.path('known_hosts'), 'utf8')).toBe(line);
    });

    test('sends no password after a changed key, though checking is off', async () => {
      ssh.write('config', 'StrictHostKeyChecking no');
      const login = { port: PORT.passwords, user: 'pat', key: undefined, password };
      expect(await ssh.who(login)).toBe('pat as root');
      const recorded = readFileSync(ssh.path('known_hosts'), 'utf8');
      ssh.write('known_hosts', recorded.replace(await hostKey('ed25519'), publicKey(keys.stranger)));
      const passwordsSent = async () =>
        (await sshdLog(hosts[0], PORT.passwords)).match(/(Accepted|Failed) (password|keyboard)/g);
      const before = await passwordsSent();
      expect(await ssh.failure(login)).toMatchObject({
        fault: 'host-key',
        message: expect.stringContaining('has changed'),
      });
      expect(await passwordsSent()).toEqual(before);
    });

    test('refuses an unknown key when strict, and a revoked one even if it is listed', async () => {
      expect(await ssh.failure({ hostKeys: 'strict' })).toMatchObject({
        fault: 'host-key',
        message: expect.stringContaining('is not known'),
      });
      ssh.write(
        'known_hosts',
        `${hosts[0].address} ${await hostKey('ed25519')}\n@revoked * ${await hostKey('ed25519')}\n`,
      );
      expect(await ssh.failure()).toMatchObject({
        fault: 'host-key',
        message: expect.stringMatching(/is revoked at .*:2$/),
      });
    });

    // https://github.com/pyinfra-dev/pyinfra/issues/850
    test("follows each host's own options, as Vagrant writes them", async () => {
      const block = (name: string, strict: string) =>
        `Host ${name}\n HostName ${hosts[0].address}\n User lab\n IdentityFile "${sshKey}"\n IdentitiesOnly yes\n` +
        ` UserKnownHostsFile /dev/null\n StrictHostKeyChecking ${strict}\n LogLevel FATAL\n`;
      ssh.write('config', block('box', 'no') + block('vault', 'yes'));
      const fromConfig = { user: undefined, key: undefined, knownHosts: undefined };
      expect(await ssh.who({ ...fromConfig, host: 'box' })).toBe('lab as root');
      expect(await ssh.failure({ ...fromConfig, host: 'vault' })).toMatchObject({ fault: 'host-key' });
      expect(existsSync(ssh.path('known_hosts'))).toBe(false);
    });
  });
});

describe('a host under a certificate authority', () => {
  const ssh = useSsh(() => ({ host: hosts[0].address, port: PORT.signed }));
  const trust = (key: string) => ssh.write('known_hosts', `@cert-authority * ${publicKey(key)}\n`);
  const unproven = { fault: 'host-key', message: expect.stringContaining('no certificate from the authority at') };

  test('is known by its certificate, and by no other key', async () => {
    trust(keys.authority);
    expect(await ssh.who()).toBe('lab as root');
    expect(await ssh.failure({ port: PORT.keyTypes })).toMatchObject(unproven);
    trust(keys.stranger);
    expect(await ssh.failure()).toMatchObject(unproven);
  });
});

describe('where the clients differ', () => {
  const ssh = useSsh(() => ({ host: hosts[0].address }));

  test('the built-in one finds the usual files in the home folder, despite a stale agent', async () => {
    ssh.write('id_ed25519', readFileSync(keys.stranger));
    ssh.write('id_rsa', readFileSync(keys.rsa, 'utf8').replaceAll('\n', '\r\n'));
    ssh.write('config', `Host alias\n HostName ${hosts[0].address}\n User lab\n`);
    vi.stubEnv('SSH_AUTH_SOCK', ssh.path('gone'));
    expect(
      await ssh.who({ host: 'alias', user: undefined, key: undefined, config: undefined, knownHosts: undefined }),
    ).toBe('lab as root');
    expect(readFileSync(ssh.path('known_hosts'), 'utf8')).toContain(await hostKey('ed25519'));
  });

  // https://github.com/mscdex/ssh2/issues/1478
  test('a server with only post-quantum key exchange is named as such, and tried once', async () => {
    expect(await ssh.failure({ port: PORT.postQuantum })).toEqual({
      fault: 'handshake',
      message: expect.stringContaining('no matching key exchange'),
      hint: expect.stringMatching(/post-quantum.*openssh/),
    });
    await expect.poll(async () => (await sshdLog(hosts[0], PORT.postQuantum)).match(/preauth/g)).toHaveLength(1);
    expect(await ssh.who({ port: PORT.postQuantum, client: 'openssh' })).toBe('lab as root');
  });

  test('a certificate logs in through OpenSSH', async () => {
    const settings = { port: PORT.certificates, key: keys.certified };
    expect(await ssh.failure(settings)).toMatchObject({ fault: 'login' });
    expect(await ssh.who({ ...settings, client: 'openssh' })).toBe('lab as root');
  });

  test('OpenSSH gets no password in its arguments or environment', async () => {
    await ssh.connect({ user: 'pat', key: undefined, password, client: 'openssh' });
    const { stdout } = await run(['ps', 'eww', '--ppid', String(process.pid)], { env: { LC_ALL: 'C.UTF-8' } });
    expect(stdout).toContain('PROVISION_ASKPASS_SOCKET');
    expect(stdout).not.toContain(PASSWORD.slice(0, 9));
  });

  test('a session that PAM is slow to open is not taken for a lost link', async () => {
    await addUser(hosts[0], 'slow');
    await hosts[0].write('/usr/local/bin/stall', '#!/bin/sh\n[ "$PAM_USER" != slow ] || sleep 20\n', '755');
    await hosts[0].sh(`echo 'session optional pam_exec.so type=open_session /usr/local/bin/stall' >>/etc/pam.d/sshd`);
    expect(await ssh.who({ user: 'slow' })).toBe('slow as root');
  });
});
