// `vagrant` here is a stand-in script that prints what Vagrant's ssh-config template gives for VirtualBox machines.
import { chmodSync, readFileSync } from 'node:fs';
import { afterEach, expect, test, vi } from 'vitest';
import { folderWith, load, refusal } from './support.js';

afterEach(() => void vi.unstubAllEnvs());

const block = (name: string, port: number) => `Host ${name}
  HostName 127.0.0.1
  User vagrant
  Port ${port}
  UserKnownHostsFile /dev/null
  StrictHostKeyChecking no
  PasswordAuthentication no
  IdentityFile "/my vms/${name}/key.ed25519"
  IdentityFile "/my vms/${name}/key.rsa"
  IdentitiesOnly yes
  LogLevel FATAL

`;

function standInVagrant(script: string) {
  const folder = folderWith({ vagrant: `#!/bin/sh\n${script}` });
  chmodSync(`${folder}/vagrant`, 0o755);
  vi.stubEnv('PATH', `${folder}:${process.env.PATH}`);
}

const text = `vagrant: .
hosts:
  cp: { address: 192.168.56.10, roles: control-plane }
  w1: { roles: worker }
  metal: { ssh: { host: 192.0.2.9 } }`;

test('SSH goes where Vagrant says, and the node address stays apart', async () => {
  standInVagrant(`echo "$@" > asked; cat <<'END'\n${block('cp', 2222)}${block('w1', 2200)}END`);
  const inventory = await load(text);
  expect(readFileSync(`${inventory.folder}/asked`, 'utf8')).toBe('ssh-config cp w1\n');
  expect(inventory.hosts).toMatchObject([
    {
      address: '192.168.56.10',
      discoverAddress: false,
      ssh: { host: '127.0.0.1', port: 2222, user: 'vagrant', key: '/my vms/cp/key.ed25519', hostKeys: 'off' },
    },
    { discoverAddress: true, ssh: { host: '127.0.0.1', port: 2200 } },
    { ssh: { host: '192.0.2.9' } },
  ]);
  expect(inventory.hosts[2]!.ssh.hostKeys).toBeUndefined();
});

test('a machine that is not up is an error at the key', async () => {
  standInVagrant('echo "not yet ready for SSH" >&2; exit 1');
  expect(await refusal(load(text))).toEqual([
    expect.stringMatching(/^inventory.yml:1:1: vagrant: .*vagrant up.*not yet ready for SSH/),
  ]);
});
