import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { Secret } from '../../src/inventory/secret.js';
import { sh } from '../../src/ssh/script.js';
import { eventually, sshKey, useHosts } from './support/index.js';
import {
  addUser,
  authorize,
  CLIENTS,
  newKey,
  output,
  prepareForSsh,
  sshdLog,
  startSshd,
  useSsh,
} from './support/ssh.js';

const hosts = useHosts('ssh-route', 2);
const PORT = { bastion: 2201, hidden: 2202, full: 2203, penalties: 2204, resets: 2205, closed: 2299 };

/** Lets the client log in, then answers its goodbye with a reset. */
const RESETTING_RELAY = `
import select, socket, struct
server = socket.create_server(('', ${PORT.resets}))
while True:
    near, _ = server.accept()
    far = socket.create_connection(('127.0.0.1', 22))
    near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0))
    try:
        while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
            (far if ready is near else near).sendall(data)
    except OSError:
        pass
    near.close()
    far.close()
`;

const count = async (port: number, text: string) => (await sshdLog(hosts[0], port)).split(text).length - 1;
const bastion = (user = 'lab') => `${user}@${hosts[0].address}:${PORT.bastion}`;

beforeAll(async () => {
  await Promise.all(hosts.map(prepareForSsh));
  await hosts[0].write('/root/relay.py', RESETTING_RELAY);
  await Promise.all([
    hosts[0].sh('systemd-run -q python3 /root/relay.py'),
    addUser(hosts[0], 'guard', { password: 'gate', shell: '/bin/false' }),
    startSshd(hosts[0], PORT.bastion, 'MaxStartups 10:100:10'),
    startSshd(hosts[0], PORT.full, 'MaxStartups 1'),
    startSshd(hosts[0], PORT.penalties, 'PerSourcePenalties authfail:5s noauth:1s min:15s'),
    startSshd(hosts[1], PORT.hidden, 'ListenAddress 127.0.0.1', 'ListenAddress ::1'),
  ]);
});

describe.each(CLIENTS)('with the %s client', (client) => {
  const ssh = useSsh(() => ({ host: hosts[1].address, client }));
  const machineId = (index: number) => hosts[index].sh('cat /etc/machine-id');

  test('goes through two jump hosts named in an included file, and checks the key of each', async () => {
    ssh.write('config', `Include ${ssh.path('*.conf')}\nHost *\n User lab\n IdentityFile ${sshKey}\n`);
    ssh.write(
      'site.conf',
      `Host outer\n HostName ${hosts[0].address}\n Port ${PORT.bastion}\nHost inner\n HostName ${hosts[1].address}\n` +
        `Host hidden\n HostName 127.0.0.1\n Port ${PORT.hidden}\n ProxyJump outer,inner\n`,
    );
    const settings = { host: 'hidden', user: undefined, key: undefined };
    expect(await output(await ssh.connect(settings), sh`cat /etc/machine-id`)).toBe(await machineId(1));
    const [outer, inner, hidden] = readFileSync(ssh.path('known_hosts'), 'utf8').trim().split('\n');
    const names = [outer, inner, hidden].map((line) => line.split(' ')[0]);
    expect(names).toEqual([`[${hosts[0].address}]:${PORT.bastion}`, hosts[1].address, `[127.0.0.1]:${PORT.hidden}`]);
    ssh.write('known_hosts', `${inner.replace(hosts[1].address, names[0])}\n`);
    expect(await ssh.failure(settings)).toMatchObject({
      fault: 'host-key',
      message: expect.stringMatching(/^jump host: .* has changed/),
    });
  });

  // https://github.com/ansible/ansible/issues/3888
  test('takes IPv6 addresses, with a port in a jump host too', async () => {
    const jump = `lab@${hosts[1].address},lab@[::1]:${PORT.hidden}`;
    expect(await ssh.who({ host: '::1', port: PORT.hidden, jump })).toBe('lab as root');
  });

  // https://github.com/ansible/ansible/issues/25311
  test('keeps two machines behind one address apart by their ports', async () => {
    const connector = ssh.connector();
    const ends = [
      { host: '127.0.0.1', port: 22, jump: bastion() },
      { host: '127.0.0.1', port: PORT.hidden, jump: `lab@${hosts[1].address}` },
    ];
    const ids = ends.map(async (end) => output(await connector.connect(ssh.host(end)), sh`cat /etc/machine-id`));
    expect(await Promise.all(ids)).toEqual([await machineId(0), await machineId(1)]);
  });

  // https://github.com/pyinfra-dev/pyinfra/issues/1445
  test('takes ProxyJump none as direct, and finds a loop', async () => {
    ssh.write('config', `Host direct\n ProxyJump none\nHost *\n HostName ${hosts[1].address}\n ProxyJump looping\n`);
    expect(await ssh.who({ host: 'direct' })).toBe('lab as root');
    expect(await ssh.who({ jump: 'none' })).toBe('lab as root');
    expect((await ssh.failure()).message).toContain('the jump hosts form a loop');
  });

  test('runs a ProxyCommand, and passes on its complaint', async () => {
    const hop = `ssh -F none -i "${sshKey}" -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=no`;
    ssh.write('config', `Host *\n ProxyCommand ${hop} -W '[%h]:%p' lab@${hosts[1].address}\n`);
    expect(await ssh.who({ host: '127.0.0.1', port: PORT.hidden })).toBe('lab as root');
    const options = { ProxyCommand: `sh -c 'echo no tunnel today >&2'` };
    expect(await ssh.failure({ options })).toMatchObject({
      fault: 'unreachable',
      message: expect.stringContaining('no tunnel today'),
    });
  });

  test('tells a fault of the jump host from one behind it', async () => {
    expect(await ssh.failure({ jump: bastion('nobody') })).toMatchObject({
      fault: 'login',
      message: expect.stringMatching(/^jump host: login refused for nobody@/),
    });
    expect(await ssh.failure({ jump: bastion(), port: PORT.closed })).toMatchObject({
      fault: 'unreachable',
      message: `cannot reach ${hosts[1].address}:${PORT.closed} through ${hosts[0].address}:${PORT.bastion}: connection refused`,
    });
  });

  test("asks for a jump host's password, and never sends it the host's", async () => {
    await hosts[0].sh('rm -f ~guard/.ssh/authorized_keys');
    const prompt = vi.fn(async () => 'gate');
    expect(await ssh.who({ jump: bastion('guard') }, { prompt })).toBe('lab as root');
    expect(prompt).toHaveBeenCalledOnce();
    expect(await ssh.failure({ jump: bastion('guard'), password: new Secret('gate') })).toMatchObject({
      fault: 'login',
    });
  });

  test('opens a jump host with a default key when the hosts have their own', async () => {
    const key = await newKey('-t', 'ed25519');
    await authorize(hosts[1], 'lab', key);
    ssh.write('id_ed25519', readFileSync(sshKey));
    expect(await ssh.who({ jump: bastion(), key })).toBe('lab as root');
  });

  test('brings many hosts through a bastion under its MaxStartups', async () => {
    const before = await count(PORT.bastion, 'Accepted');
    const connector = ssh.connector();
    await Promise.all(Array.from({ length: 14 }, () => connector.connect(ssh.host({ jump: bastion(), user: 'root' }))));
    expect((await count(PORT.bastion, 'Accepted')) - before).toBe(client === 'builtin' ? 1 : 14);
    expect(await count(PORT.bastion, 'drop connection')).toBe(0);
  });
});

describe('the built-in client', () => {
  const ssh = useSsh(() => ({ host: hosts[0].address }));

  // https://github.com/mscdex/ssh2/issues/610
  test('reports an sshd at its connection limit, and gets in once there is room', async () => {
    await hosts[0].sh(
      `systemd-run -q --unit idler bash -c 'exec 3<>/dev/tcp/127.0.0.1/${PORT.full}; read -u 3; touch /run/idling; sleep 100'`,
    );
    await eventually(() => hosts[0].sh('test -e /run/idling'), { intervalMs: 30 });
    expect(await ssh.failure({ port: PORT.full })).toMatchObject({
      fault: 'unreachable',
      hint: expect.stringContaining('MaxStartups'),
    });
    await hosts[0].sh('systemctl stop idler');
    expect(await ssh.who({ port: PORT.full })).toBe('lab as root');
  });

  test("does not earn sshd's penalties when many hosts share a bastion that refuses the login", async () => {
    const connector = ssh.connector();
    const behind = ssh.host({
      host: hosts[1].address,
      jump: `lab@${hosts[0].address}:${PORT.penalties}`,
      key: await newKey('-t', 'ed25519'),
    });
    for (let index = 0; index < 8; index++)
      await expect(connector.connect(behind)).rejects.toMatchObject({ fault: 'login' });
    expect(await ssh.who({ port: PORT.penalties })).toBe('lab as root');
  });

  // https://github.com/mscdex/ssh2/issues/902. An error that nothing hears would fail the test run.
  test('lets a reset after its goodbye pass, and connects again', async () => {
    const connector = ssh.connector();
    for (let round = 0; round < 2; round++) {
      const shell = await connector.connect(ssh.host({ port: PORT.resets }));
      expect(await output(shell, sh`echo fine`)).toBe('fine');
      await shell.close();
    }
  });

  test('fails the hosts behind a bastion that goes away, and then finds it again', async () => {
    const connector = ssh.connector();
    const behind = ssh.host({ host: hosts[1].address, jump: bastion() });
    const waiting = output(await connector.connect(behind), sh`sleep 100`).catch((error) => error);
    await hosts[0].sh(`kill -9 $(ss -Htnp state established sport ${PORT.bastion} | grep -oP 'pid=\\K\\d+') || true`);
    expect(await waiting).toMatchObject({ fault: 'lost' });
    expect(await output(await connector.connect(behind), sh`echo back`)).toBe('back');
  });
});
