import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { rpms, signingKey } from '../../lab/build/rpm.js';
import { statePath } from '../../lab/paths.js';
import { $ } from '../../lab/shell.js';
import { rpmRules } from '../../src/platform/el/bundle/version.js';
import { inventoryFor, provision, publishPath, scratchFolder, succeeds, useHosts } from './support/index.js';

const hosts = useHosts('rpmbundle', 1);
const SITE = 'https://bundle-packages.test/site';
const BASEOS = 'https://mirror.stream.centos.org/$stream/BaseOS/$basearch/os/';
let folder: string, inventory: string, bundle: string, byDnf: string[], requestsBefore: number, reposBefore: string;

const requests = () =>
  readFileSync(statePath('requests.log'), 'utf8')
    .split('\n')
    .filter((line) => line.split(/\s+/).includes(hosts[0].address)).length;
const repos = () => hosts[0].sh('tail -n +1 /etc/yum.repos.d/* /etc/dnf/dnf.conf');
const installed = async (pattern = 'site-*') =>
  (await hosts[0].sh(`rpm -qa --qf '%{NAME}-%{VERSION}\n' '${pattern}' | LC_ALL=C sort`)).split('\n');

function play(tasks: unknown[], ...flags: string[]) {
  writeFileSync(join(folder, 'play.yml'), stringify([{ name: 'packages', hosts: 'all', tasks }]));
  return provision(['run', join(folder, 'play.yml'), '-i', inventory, '--bundle', bundle, '--json', '-y', ...flags]);
}

/** Version 2.0 of the site's packages, of which one has lost its signature and one was changed after signing. */
async function publishSite(built: string) {
  const site = join(folder, 'site');
  cpSync(built, site, { recursive: true });
  await $`rpmsign --delsign ${site}/site-unsigned-2.0-1.el9.noarch.rpm`;
  const tampered = join(site, 'site-tampered-2.0-1.el9.noarch.rpm');
  writeFileSync(tampered, readFileSync(tampered, 'latin1').replace('Sample.', 'Simple.'), 'latin1');
  await $`createrepo_c --no-database --general-compress-type xz ${site}`;
  await publishPath(SITE, site);
}

beforeAll(async () => {
  const [host] = hosts;
  folder = scratchFolder();
  bundle = join(folder, 'site.bundle');
  const [old, current, key] = await Promise.all([
    rpms('site', { package_version: '1.0' }),
    rpms('site', { package_version: '2.0' }),
    signingKey(),
  ]);
  await publishSite(current);
  for (const name of ['libs', 'tools', 'libs-devel']) {
    await host.write(`/root/${name}.rpm`, readFileSync(`${old}/site-${name}-1.0-1.el9.noarch.rpm`));
  }
  await host.write('/etc/yum.repos.d/site.repo', `[site]\nname=site\nbaseurl=${SITE}\nskip_if_unavailable=0\n`);
  await host.sh('rpm -i /root/libs.rpm /root/tools.rpm');
  const trial = await host.run(
    'dnf --assumeno --setopt=optional_metadata_types=filelists --repo site install site-app',
  );
  byDnf = [...trial.stdout.matchAll(/^ (site-\S+) +noarch +(\S+)/gm)].map(
    ([, name, evr]) => `${name}-${evr}.noarch.rpm`,
  );
  // The bundle must bring the key, and check signatures on a host that is set not to.
  await host.sh(`dnf clean all; rpm -e --allmatches gpg-pubkey; sed -i '/^gpgcheck/d' /etc/dnf/dnf.conf
    printf 'gpgcheck=0\nrepo_gpgcheck=1\n[in-dnf-conf]\nname=x\nbaseurl=${SITE}/gone\n' >>/etc/dnf/dnf.conf`);

  const sections = Object.entries({ baseos: BASEOS, site: SITE });
  const text = sections.map(([id, url]) => `[${id}]\r\nbaseurl = ${url}\r\ngpgkey = file://${key}/key.asc\r\n`);
  writeFileSync(join(folder, 'mirror.repo'), `\ufeff${text.join('')}`);
  inventory = await inventoryFor(hosts, {
    ...{ db2: undefined, kubernetes: undefined, runtime: undefined },
    hosts: { [host.name]: { roles: [] } },
    mirrors: { ca: statePath('ca.crt'), rpm: { os: { 'centos:9': join(folder, 'mirror.repo') } } },
    bundle: { packages: ['site-app', 'site-unsigned', 'site-tampered', 'lab-sample', 'lab-sample-1.0'] },
  });
  await succeeds('bundle', inventory, '--os', 'centos:9', '--output', bundle);
  [requestsBefore, reposBefore] = [requests(), await repos()];
});

test('what the bundle lacks is refused before the first change, with the list', async () => {
  await hosts[0].sh('rpm -i /root/libs-devel.rpm');
  const first = { file: { path: '/root/first', content: 'x' } };
  const result = await play([first, { package: { name: ['site-app', 'socat'] } }]);
  await hosts[0].sh('rpm -e site-libs-devel');
  expect(result.code, result.output).toBe(1);
  expect(result.output).toContain(
    'for centos:9, the bundle lacks socat, a newer site-libs-devel, as the installed one needs site-libs = 1.0-1.el9',
  );
  expect(await hosts[0].sh('ls /root/first /var/lib/provision/bundle 2>/dev/null || :')).toBe('');
});

test('a host gets just the packages that dnf would choose, and a rerun changes nothing', async () => {
  const tasks = [{ package: { name: ['site-app'] } }];
  const result = await play(tasks);
  expect(result.code, result.output).toBe(0);
  const names = ['app', 'choice', 'data', 'libs', 'plugin', 'tools'];
  expect(await installed()).toEqual(names.map((name) => `site-${name}-2.0`));
  const sent = (await hosts[0].sh('cat /root/sent')).split('\n');
  expect(sent.filter((name) => name.endsWith('.rpm')).sort()).toEqual(byDnf.sort());
  // Besides those, only the key was sent.
  expect(sent.filter((name) => /^[0-9a-f]{64}$/.test(name))).toHaveLength(byDnf.length + 1);
  expect(await hosts[0].sh('ls -A /var/lib/provision/bundle')).toBe('');
  expect((await play(tasks)).changed).toEqual([]);
});

test.each([
  ['site-unsigned', /is not signed/],
  ['site-tampered', /Problem opening package site-tampered/],
])('%s is not installed', async (name, cause) => {
  const result = await play([{ package: { name: [name] } }]);
  expect(result.code, result.output).toBe(1);
  expect(result.output).toMatch(cause);
  expect(await installed(name)).toEqual(['']);
});

test('a package is installed, given its documentation, downgraded and removed', async () => {
  await hosts[0].sh(`sed -i '/^tsflags/d; s/^gpgcheck=0/&\\ntsflags=nodocs/' /etc/dnf/dnf.conf`);
  const steps = [
    [{}, '2.0'],
    [{ docs: true }, '2.0 README'],
    [{ version: '1.0' }, '1.0'],
    [{ state: 'absent' }, ''],
  ] as const;
  const before = await repos();
  for (const [settings, expected] of steps) {
    const result = await play([{ package: { name: ['lab-sample'], ...settings } }]);
    expect(result.changed, result.output).toHaveLength(1);
    expect(await hosts[0].sh('echo $(lab-sample 2>/dev/null; ls /usr/share/doc/lab-sample 2>/dev/null)')).toBe(
      expected,
    );
  }
  expect(await repos()).toBe(before);
});

test("the host's own repositories were never asked", async () => {
  expect(requestsBefore).toBeGreaterThan(0);
  expect(requests()).toBe(requestsBefore);
  const withoutDocs = (text: string) => text.replace(/^tsflags.*\n/m, '');
  expect(withoutDocs(await repos())).toBe(withoutDocs(reposBefore));
});

test('versions and ranges compare as they do for the real rpm', async () => {
  let seed = 1;
  const pick = <T>(choices: readonly T[]): T => choices[(seed = (seed * 48_271) % 2_147_483_647) % choices.length];
  const part = () =>
    pick(['1', '1', '01', '2', 'a']) + pick(['', '', '.', '_', '~', '^']) + pick(['', '1', '10', 'b', 'B']);
  const evr = () => pick(['', '', '0:', '1:']) + pick(['1', part()]) + pick(['', '-1', `-${part()}`]);
  const range = () => ({ name: 'a', relation: pick(['<', '<=', '=', '>=', '>'] as const), version: evr() });
  const pairs = Array.from({ length: 5000 }, () => [range(), range()]);
  const program = `import json, rpm, sys
ds = lambda one: rpm.ds((one['name'], one['relation'], one['version']), 'provides')
print(json.dumps([bool(ds(left).Compare(ds(right))) for left, right in json.load(sys.stdin)]))`;
  await hosts[0].write('/root/compare.py', program);
  const verdicts = JSON.parse(await hosts[0].sh('python3 /root/compare.py', { input: JSON.stringify(pairs) }));
  expect(pairs.filter(([left, right], index) => rpmRules.satisfies(left, right) !== verdicts[index])).toEqual([]);
});
