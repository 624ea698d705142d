// The real sudo-rs, uutils and cloud-init, on the lab's stand-in for Ubuntu 26.04.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { checkout } from '../../lab/paths.js';
import { Secret } from '../../src/inventory/secret.js';
import { sh } from '../../src/ssh/script.js';
import { inventoryFor, longTest, sshKey, succeeds, useHosts } from './support/index.js';
import { addUser, CLIENTS, useSsh } from './support/ssh.js';

const hosts = useHosts('ubuntu', 1, { os: 'ubuntu:26.04' });
const PASSWORD = `s'u"do $(x) é`;
const sudoPassword = new Secret(PASSWORD);

beforeAll(async () => {
  const [host] = hosts;
  expect(await host.sh('sudo --version; head --version')).toMatch(/^sudo-rs [^]*uutils/);
  await host.sh("sed -i '/pam_unix.so/ s/$/ nodelay/' /etc/pam.d/common-auth");
  await addUser(host, 'asks', { password: PASSWORD, sudo: 'ALL' });
  await addUser(host, 'plain', { password: PASSWORD, sudo: '' });
});

describe.each(CLIENTS)('sudo-rs with the %s client', (client) => {
  const ssh = useSsh(() => ({ host: hosts[0].address, client }));

  test.each(['asks', 'lab'])('gives %s a root shell that carries any bytes', async (user) => {
    const shell = await ssh.connect({ user, sudoPassword });
    const inputs = [1, 8191, 1_000_000].map((size) => randomBytes(size));
    for (const quick of [true, false]) {
      const results = await Promise.all(
        inputs.map((stdin) => shell.run({ script: sh`cat; id -un >&2`, stdin, quick, timeoutSeconds: 60 })),
      );
      expect(results.map(({ stdout, stderr }, index) => [stdout.equals(inputs[index]), stderr])).toEqual(
        inputs.map(() => [true, 'root\n']),
      );
    }
  });

  test('tells a wrong password from a missing one, and from no right to sudo', async () => {
    const messageFor = async (settings) => (await ssh.failure(settings)).message;
    expect(await messageFor({ user: 'asks', sudoPassword: new Secret('wrong') })).toBe('wrong sudo password for asks');
    expect(await messageFor({ user: 'asks' })).toBe('sudo needs a password for asks');
    expect(await messageFor({ user: 'plain', sudoPassword })).toMatch(
      /^plain cannot start a root shell: sudo: I'm sorry/,
    );
  });
});

longTest('the examples for time and accounts use the names of this OS', async () => {
  const [host] = hosts;
  const key = readFileSync(`${sshKey}.pub`, 'utf8').trim();
  const inventory = await inventoryFor(hosts, {
    db2: undefined,
    vars: { admins: [{ name: 'ann', key, keys: [key] }] },
  });
  for (const name of ['baseline.yml', 'accounts.yml']) {
    const args = ['run', join(checkout, 'examples', name), '-i', inventory];
    await succeeds(...args, '--allow', 'remove,restrict');
    await succeeds(...args, '--exit-code');
  }
  expect(await host.sh('grep -c "^server .*pool.ntp.org" /etc/chrony/chrony.conf; id -Gn ann')).toMatch(/^2\nann sudo/);
});

describe("cloud-init's /etc/hosts", () => {
  const rewrite = () => hosts[0].sh('cloud-init single --name update_etc_hosts --frequency always');

  longTest.each(['true', 'localhost'])('stays right under manage_etc_hosts: %s', async (mode) => {
    const [host] = hosts;
    await host.sh(
      'type cloud-init || { apt-get -q update; DEBIAN_FRONTEND=noninteractive apt-get -qy install cloud-init; }',
    );
    await host.write('/etc/hosts', '127.0.0.1 localhost\n');
    await host.write(
      '/etc/cloud/cloud.cfg.d/90-site.cfg',
      `datasource_list: [None]\nmanage_etc_hosts: ${mode}\nhostname: ${host.name}\nfqdn: ${host.name}.site.test\n`,
    );
    await rewrite();
    const args = [await inventoryFor(hosts, { db2: undefined }), '--tags', 'hosts-file'];

    await succeeds('up', ...args);
    await rewrite();
    await succeeds('plan', ...args, '--exit-code');
    expect(await host.sh('hostname -f')).toBe(`${host.name}.site.test`);
    expect(await host.sh('cat /etc/hosts')).toContain(`${host.address} ${host.name}\n`);
  });
});
