import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { updatedSinceBoot } from '../../../src/platform/debian/boot.js';
import { controlsIn, entryOf } from '../../../src/platform/debian/bundle/control.js';
import { innerPath } from '../../../src/platform/debian/bundle/indexes.js';
import { compareVersions } from '../../../src/platform/debian/bundle/version.js';
import { adviceForSource, sourceFaults } from '../../../src/platform/debian/failures.js';
import { pinProblems } from '../../../src/platform/debian/holds.js';
import { binaryKey } from '../../../src/platform/debian/keys.js';
import { withoutSources } from '../../../src/platform/debian/sources.js';
import { roundRequest } from '../../../src/tasks/maintenance/round.js';
import { bare, bareDebian, cluster, controlPlaneOf, fakeHosts, memberOf, prints } from '../../support/fake-host.js';
import { useBundles } from '../bundle/small-bundle.js';
import { plansOf } from '../resources/table.js';

const host = bareDebian('debian:12', { packages: { mawk: '1.3-1 install ok installed awk' } });
const repo = { id: 'tools', baseurl: 'https://apt.example/tools', suites: 'bookworm', components: ['main'] };

plansOf('package and repo with apt', {
  'takes a package that provides the name': { host, tasks: { package: 'awk' } },
  'refuses a path': { host, tasks: { package: '/usr/bin/jq' }, fails: 'cannot be the name of a package' },
  'refuses a name that apt would take for a removal': {
    host,
    tasks: { package: 'sudo-' },
    fails: 'cannot be the name',
  },
  'installs on a relative of Debian that is not supported as a node': {
    host: bareDebian('linuxmint:22'),
    tasks: { package: 'jq' },
    plans: ['install jq'],
  },
  'writes a deb822 source after its key': {
    host,
    tasks: { repo: { ...repo, gpgkey: 'https://apt.example/key', options: { architectures: 'amd64' } } },
    plans: [/^fetch the signing key/, 'create /etc/apt/sources.list.d/tools.sources'],
    diff: ['+Architectures: amd64\n+Signed-By: /etc/apt/keyrings/provision-tools.gpg\n'],
  },
  "moves a URL's login to a file of root's": {
    host,
    tasks: {
      repo: {
        ...repo,
        baseurl: 'https://me:hunter22@apt.example/tools',
        gpgkey: 'https://me:hunter22@apt.example/key',
      },
    },
    plans: [/provision-tools.conf \(secret/, /key https:..apt.example.key to/, /tools.sources$/],
    diff: ['+URIs: https://apt.example/tools\n'],
    hides: 'hunter22',
  },
  'refuses a repository that the host lists with another key': {
    host: bareDebian('debian:12', {
      files: { '/etc/apt/sources.list': `deb [signed-by=/k.gpg] ${repo.baseurl}/ bookworm main\n` },
    }),
    tasks: { repo: { ...repo, gpgkey: 'https://apt.example/key' } },
    fails: '/etc/apt/sources.list has the repository tools already',
  },
  'needs suites': { host, tasks: { repo: { id: 'epel', baseurl: 'https://x.example' } }, fails: 'needs `suites`' },
  "refuses dnf's key": { host, tasks: { repo: { ...repo, exclude: 'a' } }, fails: '`exclude` is for dnf' },
  "refuses dnf's option": {
    host,
    tasks: { repo: { ...repo, options: { priority: '1' } } },
    fails: 'no option priority',
  },
  "refuses apt's key on EL": { tasks: { repo }, fails: 'which uses dnf: `suites` is for apt' },
});

test("reads nothing of apt's on an EL host but whether dpkg manages it", async () => {
  const hosts = fakeHosts({ cp: bare() });
  await hosts.planPlaybook('cluster');
  expect([...new Set(hosts.reads.filter((read) => /\bapt\b|dpkg/.test(read)))]).toEqual(["cp: dpkg's packages"]);
});

describe('preflight', () => {
  const problemsOf = async (said: string, os?: string) => {
    const hosts = fakeHosts({ cp: bareDebian(os, { facts: { "apt's trial install": said } }) });
    const { error, warnings } = await hosts.plan('preflight', 'cp');
    return { error, warnings: warnings.filter((warning) => warning.includes('apt')) };
  };
  const DEAD =
    'Err:1 http://old.example/debian trixie Release\n  404  Not Found\nE: No Release file.\nThe update failed.\n';

  test('only warns of a dead source that nothing is needed from', async () => {
    expect(await problemsOf(DEAD)).toEqual({
      warnings: [expect.stringContaining('old.example/debian (404 Not Found)')],
    });
  });

  test('names it if a package is then missing', async () => {
    const { error } = await problemsOf(`${DEAD}E: Unable to locate package conntrack\n`);
    expect(error).toMatch(/old\.example[^]*no source offers conntrack/);
  });

  test('names entries that stop all of apt', async () => {
    const { error } = await problemsOf('The update failed.\nE: Conflicting values set for option Signed-By\n');
    expect(error).toContain('apt cannot install: E: Conflicting values');
  });

  test('refuses another release by name', async () => {
    expect((await problemsOf('', 'debian:11')).error).toMatch(/Debian 11 is not supported.*Debian 12 and 13/);
  });
});

test('patch --security refuses on a host that has no source of security fixes', async () => {
  const listing = prints(
    '-- simulation --\n     release o=Debian,a=stable\nInst sudo [1] (2 Debian:13/stable [amd64])\n',
  );
  const hosts = fakeHosts({ one: bareDebian(undefined, { facts: { "apt's updates": listing } }) });
  const parameters = [roundRequest.is({ command: 'patch', securityOnly: true })];
  expect((await hosts.plan('patch', 'one', { parameters })).error).toContain(
    'cannot tell which of the updates of sudo',
  );
});

test('a reboot is due for core packages that are newer than the boot, and for those that ask', () => {
  const stdout = `UserspaceTimestamp=Thu 1970-01-01 00:01:40 UTC
installed 99 systemd
installed 101 linux-image-6.12.1-amd64
installed 101 linux-image-amd64
config-files 101 linux-image-6.1.0-amd64
installed 101 curl
asked
asked agent
`;
  expect(updatedSinceBoot.parse({ ...prints(stdout), bytes: Buffer.of() })).toEqual([
    'linux-image-6.12.1-amd64',
    'agent',
  ]);
});

test('of a deb822 file, only the unwanted URIs go', () => {
  const lines = ['Types: deb', 'URIs: http://a http://bad', '', '# note', 'uris:', ' http://bad', 'Suites: x', ''];
  const off = ['Enabled: no', 'URIs: http://bad'];
  const edited = withoutSources('x.sources', [...lines, ...off], (uri) => uri === 'http://bad');
  expect(edited.join('\n').replaceAll('# disabled by provision: ', '#')).toBe(
    'Types: deb\n#URIs: http://a http://bad\nURIs: http://a\n\n# note\n#uris:\n# http://bad\n#Suites: x\n\nEnabled: no\nURIs: http://bad',
  );
});

test.each([
  ['kubelet', 'version 1.34.*', 1001, '1.34.3', undefined],
  ['kubelet', 'version 1.34.3-1.1', 1001, '1.34', undefined],
  ['kubelet', 'version 1.34.3-*', 1001, '1.34.30', 'pins kubelet'],
  ['/^kube/', 'version 5:1.33*', 600, '1.34', 'pins kubelet'],
  ['kubelet', 'version 1.33*', 100, '1.34', undefined],
  ['kubelet', 'version *', -1, undefined, 'forbids kubelet'],
  ['kubelet', 'version 1.34.1*', -1, '1.34', undefined],
  ['kubelet', 'release o=Debian', -1, '1.34', undefined],
  ['kubectl', 'version *', -1, '1.34', undefined],
])('the pin of %s to %s at %d, with %s wanted', (name, pin, priority, version, problem) => {
  const text = `Package: ${name}\nPin: ${pin}\nPin-Priority: ${priority}\n`;
  const found = (path: string) => pinProblems([{ path, text }], [{ name: 'kubelet', version }]);
  expect(found('/etc/apt/preferences')).toEqual(problem ? [expect.stringContaining(problem)] : []);
  expect(found('/etc/apt/preferences.d/old.bak')).toEqual([]);
});

test.each([
  ['Error: Policy rejected packet type  Caused by:     Signature Packet v3 is not considered secure', 'never turns'],
  ['Signing key on B5E0 is not bound:   No binding signature at time 2020-01-02T00:00:00Z', 'must sign it again'],
  ['The following signatures were invalid: EXPKEYSIG 234654DA9A296436 isv:kubernetes', 'has expired'],
  ['Certificate verification failed: The certificate is NOT trusted.', 'mirrors.ca'],
])('apt says %s', (cause, advice) => {
  const [fault] = sourceFaults(
    `Get:1 https://a.example  InRelease\nErr:1 https://a.example  InRelease\n  ${cause}\nW: x\n`,
  );
  expect(adviceForSource(fault, 'https://a.example/key')).toContain(advice);
});

test("a key is read from its armour, and a proxy's page is none", () => {
  const key = Buffer.from([0x99, 1, 2, 3]);
  const armour = ['-----BEGIN PGP PUBLIC KEY BLOCK-----', 'Version: 1', '', key.toString('base64'), '=abcd'];
  expect(binaryKey(Buffer.from([...armour, '-----END PGP PUBLIC KEY BLOCK-----'].join('\r\n')))).toEqual(key);
  expect(binaryKey(key)).toEqual(key);
  expect(binaryKey(Buffer.from('<html>Log in'))).toBeUndefined();
});

describe('for a bundle', () => {
  const ASCENDING = [
    '1.0~~',
    '1.0~rc1',
    '1.0',
    '1.0-1~bpo',
    '1.0-1',
    '1.0-1+b1',
    '1.0a',
    '1.0+a',
    '1.0.1',
    '1.10',
    '1:0.1',
  ];

  const makeBundle = useBundles();

  test("an upgrade is refused at its start if the bundle lacks a worker's release", async () => {
    const old = cluster({ version: '1.33.4' });
    const { files, packages } = bareDebian();
    const hosts = fakeHosts(
      { cp: controlPlaneOf(old), node: memberOf(old, { files, packages }) },
      { bundle: (await makeBundle()).path, kubernetes: { version: '1.34.3' } },
    );
    expect((await hosts.plan('preflight', 'node')).error).toContain('the bundle has no packages for debian:13');
  });

  test('versions have their order', () => {
    expect(ASCENDING.toReversed().sort(compareVersions)).toEqual(ASCENDING);
    expect(compareVersions('0:1.01-0', '1.1')).toBe(0);
  });

  test.runIf(spawnSync('dpkg', ['--version']).status === 0)('which is that of dpkg', () => {
    const isOlder = (version: string, index: number) =>
      spawnSync('dpkg', ['--compare-versions', ASCENDING[index], 'lt', version]).status === 0;
    expect(ASCENDING.slice(1).filter(isOlder)).toEqual(ASCENDING.slice(1));
  });

  test('relations are read with their alternatives, and a description is not', () => {
    const text = 'Package: a\nVersion: 1\nDepends: b:any (>> 1),\n c | d (<= 2)\nDescription: x\n Depends: e\n';
    expect(entryOf(controlsIn(text)[0]).needs).toEqual([
      { name: 'b', relation: '>', version: '1' },
      { any: [{ name: 'c' }, { name: 'd', relation: '<=', version: '2' }] },
    ]);
  });

  test("a file's path stays inside its repository", () => {
    expect(innerPath('./amd64/a.deb', { url: 'u' })).toBe('amd64/a.deb');
    expect(() => innerPath('pool/../../a.deb', { url: 'u' })).toThrow('lies outside');
  });
});
