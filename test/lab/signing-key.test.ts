// Real dnf, rpm and gpg, with a repository whose signing key expires and is then prolonged.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { asset } from '../../lab/paths.js';
import { $ } from '../../lab/shell.js';
import {
  eventually,
  inventoryFor,
  provision,
  publishFile,
  publishPath,
  scratchFolder,
  useHosts,
} from './support/index.js';

const [REPOSITORY, KEY] = ['https://signed.test/rpm', 'https://signed.test/key'];
const hosts = useHosts('key', 1);
const script = (name: string) => asset('scripts', name);
let folder: string;

/** Has the repository serve its key with another lifetime, and returns that key. */
async function serveKey(lifetime: string) {
  await $`bash -euc ${`key=${folder}; . ${script('use-signing-key.sh')}
    gpg --batch --quick-set-expire "$(gpg --list-keys --with-colons | awk -F: '/^fpr/ {print $10}')" ${lifetime}
    gpg --armor --export >$key/key.asc
    gpg --armor --export-secret-keys >$key/secret.asc`}`;
  const key = readFileSync(join(folder, 'key.asc'), 'utf8');
  await publishFile(KEY, key);
  return key;
}

/** rpm takes only a key that is alive, so it gets one that has seconds left. */
async function holdExpiredKey(installed: string) {
  await eventually(async () =>
    hosts[0]!.sh('cat >/root/key; rpm --import /root/key', { input: await serveKey('seconds=4') }),
  );
  await eventually(async () => expect((await hosts[0]!.run(`rpm -K ${installed}`)).code).not.toBe(0));
}

async function install(...names: string[]) {
  const playbook = join(folder, 'playbook.yml');
  writeFileSync(playbook, JSON.stringify([{ name: 'signed', hosts: 'all', tasks: [{ package: { name: names } }] }]));
  return provision(['run', playbook, '-i', await inventoryFor(hosts, { db2: undefined })]);
}

beforeAll(async () => {
  folder = scratchFolder();
  const [packages, repository] = [join(folder, 'packages'), join(folder, 'repository')];
  for (const path of [packages, repository]) mkdirSync(path);
  await $`${script('make-signing-key.sh')} ${folder}`;
  for (const name of ['first', 'second']) {
    const macros = ['-D', `package_name signed-${name}`, '-D', 'package_version 1'];
    await $`${script('build-rpms.sh')} ${asset('packages', 'sample')} ${packages} ${folder} ${macros}`;
  }
  // rpm ignores the expiry for a package that was signed since the key's last change, and signatures count whole seconds.
  await sleep(1100);
  await $`${script('build-repo.sh')} ${repository} ${folder} ${packages}`;
  await publishPath(REPOSITORY, repository);
  await hosts[0]!.write(
    '/etc/yum.repos.d/signed.repo',
    `[signed]\nname=Signed\nbaseurl=${REPOSITORY}\ngpgcheck=1\ngpgkey=${KEY}\n`,
  );
  await hosts[0]!.write('/root/first.rpm', readFileSync(join(packages, 'signed-first-1-1.el9.noarch.rpm')));
  await hosts[0]!.sh('rpm -i /root/first.rpm');
});

test('a key that has expired in rpm is replaced by its prolonged copy, and the other keys stay', async () => {
  await holdExpiredKey('/root/first.rpm');
  const keys = await hosts[0]!.sh("rpm -qa --nosignature gpg-pubkey --qf '%{VERSION}\\n' | sort");
  await serveKey('1y');
  expect((await hosts[0]!.run('dnf -y install signed-second')).output).toContain('is not alive');

  const { code, output } = await install('signed-second', '/usr/bin/signed-first');
  expect(code, output).toBe(0);
  await hosts[0]!.sh('signed-second; rpm -K /root/first.rpm');
  expect(await hosts[0]!.sh("rpm -qa gpg-pubkey --qf '%{VERSION}\\n' | sort")).toBe(keys);
});

test('a key that its repository has not prolonged is named, and nothing is installed', async () => {
  await hosts[0]!.sh('rpm -e signed-second $(rpm -qa --last gpg-pubkey | awk "NR == 1 {print \\$1}")');
  await holdExpiredKey('/root/first.rpm');
  // The second run finds no key in rpm, as on a new host.
  for (let run = 0; run < 2; run++) {
    const { code, output } = await install('signed-second');
    expect(code).toBe(1);
    expect(output).toContain(`has expired, and so has the copy at ${KEY}`);
  }
  await hosts[0]!.sh('! command -v signed-second');
});
