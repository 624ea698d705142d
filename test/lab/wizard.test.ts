import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { DOWN, inTerminal } from './support/terminal.js';
import { provision, scratchFolder, sshKey, useHosts } from './support/index.js';

const hosts = useHosts('wiz-', 2);
const PASSWORD = `it's "pa$$"`;

beforeAll(async () => {
  for (const host of hosts) {
    await host.write('/etc/sudoers.d/admin', 'admin ALL=(ALL) ALL\n', '440');
    await host.sh('useradd -m -s /bin/bash admin; chpasswd', { input: `admin:${PASSWORD}\n` });
    await host.sh('cp -r ~lab/.ssh ~admin/; chown -R admin: ~admin/.ssh');
  }
});

test('a user pastes hosts, corrects the login and sudo, and sees a plan', async () => {
  const [first, second] = [hosts[0]!, hosts[1]!];
  const home = scratchFolder();
  const wizard = inTerminal(['init'], home);

  await wizard.answer('Where are your hosts listed?');
  await wizard.answer(
    /then an empty line.*> /s,
    `127.0.0.1 localhost\r\r${first.address}\tmaster # rack 1\r${second.address} node_a\r`,
  );
  await wizard.answer('SSH user', 'admin');
  await wizard.answer('How do you log in?');
  await wizard.answer(/What now\?.*Change the user, key or password/s);
  await wizard.answer('SSH user: (admin)');
  await wizard.answer('How do you log in?', DOWN);
  await wizard.answer('Private key file', sshKey);
  await wizard.answer(/What now\?.*Enter the sudo password/s);
  await wizard.answer('? sudo password:', PASSWORD);

  const cpus = await first.sh('nproc');
  const os = await first.sh('. /etc/os-release; echo "$PRETTY_NAME"');
  await wizard.answer('Control planes');
  expect(wizard.screen().replace(/ +/g, ' ')).toContain(`master ${os} ${cpus} `);
  expect(wizard.screen()).toContain(`${second.address}/16 (eth0)`);
  await wizard.answer('Workers');
  await wizard.answer('Db2 servers', `${DOWN} `);
  await wizard.answer('Kubernetes version');
  await wizard.answer('A name for the cluster', 'shop');
  await wizard.answer(/Add-ons:.*archived.*maintained choice/s);
  await wizard.answer("Do you accept IBM's licence", 'y');
  await wizard.answer('Where does Db2 come from?');
  await wizard.answer("Who are Db2's clients?", DOWN);
  await wizard.answer('Their addresses or networks', '198.51.100.0/24');
  await wizard.answer('Write this to inventory.yml?');
  await wizard.answer('Show the plan now?');
  await wizard.answer('A password for Db2', 'db2-secret');
  await wizard.answer('The same again', 'db2-secret');
  await wizard.answer(/kubeadm.*Run "provision up" now\?/s, 'n');

  expect(await wizard.exitCode, wizard.screen()).toBe(0);
  expect(wizard.screen()).not.toMatch(/pa\$\$|db2-secret/);
  const cgroupV2 = (await first.run('test -e /sys/fs/cgroup/cgroup.controllers')).code === 0;
  expect(parse(readFileSync(join(home, 'inventory.yml'), 'utf8'))).toEqual({
    name: 'shop',
    ssh: { user: 'admin', key: sshKey, sudoPassword: { env: 'SUDO_PASSWORD' } },
    hosts: {
      master: { address: first.address, roles: ['control-plane'] },
      'node-a': { address: second.address, roles: ['worker', 'db2'] },
    },
    kubernetes: { version: cgroupV2 ? '1.36' : '1.34' },
    addons: { dashboard: true },
    db2: {
      acceptLicense: true,
      password: { env: 'DB2_PASSWORD' },
      database: 'sample',
      allowFrom: ['hosts', 'pods', 'subnet', '198.51.100.0/24'],
    },
  });
  expect((await first.run('command -v kubeadm')).code).not.toBe(0);
});

test('flags alone write an inventory that reaches the hosts', async () => {
  const env = { HOME: scratchFolder() };
  const addresses = hosts.map((host) => host.address).join(',');
  const result = await provision(['init', '--host', addresses, '-u', 'admin', '--private-key', sshKey, '-K'], {
    env,
    input: `${PASSWORD}\n`,
  });
  expect(result.code, result.output).toBe(0);

  const written = parse(readFileSync(join(env.HOME, 'inventory.yml'), 'utf8'));
  expect(Object.values(written.hosts)).toEqual([
    { address: hosts[0]!.address, roles: ['control-plane'] },
    { address: hosts[1]!.address, roles: ['worker'] },
  ]);
  const exec = await provision(['exec', 'all', '--', 'touch', '/root/reached'], {
    env: { ...env, SUDO_PASSWORD: PASSWORD },
  });
  expect(exec.code, exec.output).toBe(0);
  for (const host of hosts) await host.sh('test -e /root/reached');
});

test('without a terminal, a failed sudo writes nothing', async () => {
  const env = { HOME: scratchFolder() };
  const result = await provision(['init', '--host', hosts[0]!.address, '-u', 'admin', '--private-key', sshKey], {
    env,
  });
  expect([result.code, existsSync(join(env.HOME, 'inventory.yml'))]).toEqual([1, false]);
  expect(result.stderr).toMatch(/sudo.*--offline/s);
});

test('Ctrl-C after the hosts were read leaves only their keys in known_hosts', async () => {
  const home = scratchFolder();
  const wizard = inTerminal(['init', '--host', hosts[0]!.address, '-u', 'lab', '--private-key', sshKey], home);
  await wizard.press('Control planes', '\x03');
  expect(await wizard.exitCode).toBe(130);
  expect(readdirSync(home, { recursive: true }).sort()).toEqual(['.ssh', '.ssh/known_hosts']);
});

test('an existing file is kept unless the user agrees, and Ctrl-C ends a paste', async () => {
  const home = scratchFolder();
  writeFileSync(join(home, 'inventory.yml'), 'mine');
  const wizard = inTerminal(['init'], home);
  await wizard.answer('inventory.yml exists. Replace it?');
  await wizard.answer('Another name', 'other.yml');
  await wizard.answer('Where are your hosts listed?');
  await wizard.press(/then an empty line.*> /s, '192.0.2.1\r\x03');
  expect(await wizard.exitCode).toBe(130);
  expect([readdirSync(home), readFileSync(join(home, 'inventory.yml'), 'utf8')]).toEqual([['inventory.yml'], 'mine']);
});

test('add-ons are offered, and a licence that is not accepted leaves its add-on out', async () => {
  const home = scratchFolder();
  const wizard = inTerminal(
    ['init', '--offline', '--control-plane', '192.0.2.1', '-u', 'lab', '--private-key', sshKey],
    home,
  );
  await wizard.answer('Kubernetes version', DOWN);
  await wizard.answer('A name for the cluster');
  await wizard.answer('Add-ons', ` ${DOWN} ${DOWN} ${DOWN} `);
  await wizard.answer('for MetalLB', '192.0.2.15-192.0.2.19');
  await wizard.answer('Do you accept the licence for DataStax');
  await wizard.answer('Write this to inventory.yml?');
  await wizard.answer('Show the plan now?', 'n');
  expect(await wizard.exitCode).toBe(0);
  const { kubernetes, addons } = parse(readFileSync(join(home, 'inventory.yml'), 'utf8'));
  expect([kubernetes, addons]).toEqual([
    { version: '1.35' },
    { dashboard: false, headlamp: true, metallb: { addresses: ['192.0.2.15-192.0.2.19'] } },
  ]);
});
