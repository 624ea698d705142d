import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { FileTooLarge } from '../../../src/facts/files.js';
import { sha256 } from '../../../src/resources/replace-file.js';
import { bare, fakeHosts } from '../../support/fake-host.js';
import { folderWith } from '../playbook/support.js';
import { plansOf } from './table.js';

const LARGE = 'x'.repeat(2 ** 20 + 1);
const tooLarge = () => {
  throw new FileTooLarge('/srv/a is over 32 MB');
};
const watching = (watch) => ({ service: { name: 'app', watch } });
const RESTARTS = [/^have app.service note/, /^restart app: .* changed$/];
const units = { 'app.service': 'running' } as const;

plansOf('file', {
  'compares a large source by its checksum': {
    tasks: { file: { path: '/srv/a', source: 'large' } },
    files: { large: LARGE },
    host: { files: { '/srv/a': 'old' } },
    plans: ['replace /srv/a'],
    diff: [`-3 bytes, SHA-256 ${sha256('old')}\n+1048577 bytes, SHA-256 ${sha256(LARGE)}`],
  },
  'changes only the mode of a large file that is there': {
    tasks: { file: { path: '/srv/a', source: 'large', mode: '0600' } },
    files: { large: LARGE },
    host: { files: { '/srv/a': LARGE } },
    plans: ['change /srv/a: mode 0644 to 0600'],
  },
  'replaces a file that is too large to read, and hides the checksum of a private one': {
    tasks: { file: { path: '/srv/a', content: 'new' } },
    host: { files: { '/srv/a': { text: 'old', mode: '0600' } }, facts: { 'file /srv/a': tooLarge } },
    plans: ['replace /srv/a'],
    hides: sha256('old'),
  },
  'removes a file that is too large to read': {
    tasks: { file: { path: '/srv/a', state: 'absent' } },
    host: { files: { '/srv/a': 'old' }, facts: { 'file /srv/a': tooLarge } },
    plans: ['remove /srv/a'],
  },
  'copies what differs in a folder, and leaves the rest': {
    tasks: { file: { path: '/srv/site/', source: 'site' } },
    files: { 'site/same': '1\n', 'site/edited': '2\n', 'site/sub/new': '3\n' },
    host: { files: { '/srv/site/same': '1\n', '/srv/site/edited': 'old\n', '/srv/site/theirs': '' } },
    plans: ['edit /srv/site/edited', 'create the directory /srv/site/sub', 'create /srv/site/sub/new'],
    diff: ['-old\n+2', '+3'],
  },
  'copies a file into a path that ends with a slash': {
    tasks: { file: { path: '/srv/site/', source: 'site/index' } },
    files: { 'site/index': '1\n' },
    plans: ['create /srv/site/index'],
  },
  'warns of Jinja around a variable, and not of other braces': {
    tasks: { loop: ['a'], file: { path: '/srv/{{ item }}', template: 'a.j2' } },
    files: { 'a.j2': '{{ host }} {{ .Name }} {{ instance }} {{ ansible_hostname }}' },
    plans: ['create /srv/{{ item }}'],
    warns: ['{{ item }} stays as it is', '{{ ansible_hostname }} stays as it is'],
  },
  'shows nothing of a secret folder': {
    tasks: { file: { path: '/srv/keys', source: 'keys', secret: true } },
    files: { 'keys/a': 'hunter2' },
    plans: ['create the directory /srv/keys', 'create /srv/keys/a (secret, so no diff)'],
    hides: 'hunter2',
  },
  'needs its source': { tasks: { file: { path: '/a', source: 'nothing' } }, rejects: /nothing: no such file/ },
  'needs a place for the draft in validate': {
    tasks: { line: { path: '/a', line: 'b', validate: 'sshd -t' } },
    rejects: 'put %s where',
  },
  'restarts a service that watches the folder': {
    tasks: [{ file: { path: '/srv/site', source: 'site' } }, watching('/srv/site')],
    files: { 'site/a': '1' },
    host: { units, files: { '/srv/site/a': '0' } },
    plans: RESTARTS,
  },
});

const download = { path: '/opt/agent', url: 'https://example.com/agent?token=hunter2', sha256: sha256('v2') };

plansOf('download', {
  'replaces a file with another checksum, and does not show the query': {
    tasks: { download },
    host: { files: { '/opt/agent': 'v1' } },
    plans: ['replace /opt/agent from https://example.com/agent?...'],
    diff: [`+SHA-256 ${sha256('v2')}`],
    hides: 'hunter2',
  },
  'leaves a file with the checksum': {
    tasks: { download: { ...download, sha256: `sha256:${sha256('v2').toUpperCase()}` } },
    host: { files: { '/opt/agent': 'v2' } },
  },
  'restarts a service that watches it': {
    tasks: [{ download }, watching('/opt/agent')],
    host: { units },
    plans: RESTARTS,
  },
  'shows only the server of a secret URL': {
    tasks: { download: { ...download, url: { command: 'echo https://example.com/hunter2/agent?a=b' } } },
    plans: ['create /opt/agent from https://example.com'],
  },
  'needs a checksum': { tasks: { download: { ...download, sha256: undefined } }, rejects: 'sha256' },
  'takes only http and https': {
    tasks: { download: { ...download, url: 'file:///etc/shadow' } },
    rejects: 'expected a URL',
  },
  'takes no login in the URL': {
    tasks: { download: { ...download, url: 'https://a:b@example.com/' } },
    rejects: 'put the login in',
  },
});

test("download goes through the inventory's proxy on a bare host, and keeps its password out of the output", async () => {
  const proxy = { url: 'http://proxy.example.com:3128', username: 'me', password: { command: 'echo swordfish' } };
  const { writes, events } = await fakeHosts({ one: bare() }, { proxy }).run(
    [{ hosts: 'one', tasks: [{ download }] }],
    {
      onWrite: () => undefined,
    },
  );
  const job = writes.find(({ stdin }) => stdin?.includes('curl'));
  expect(job.stdin).toContain("https_proxy='http://me:swordfish@proxy.example.com:3128'");
  expect(JSON.stringify([events, writes.map(({ script }) => script)])).not.toMatch(/swordfish|hunter2/);
});

const link = { path: '/opt/current', target: 'v2' };
const linked = (target) => ({ 'link /opt/current': { type: 'symlink', target } });

plansOf('link', {
  'switches a link': {
    tasks: { link },
    host: { facts: linked('v1') },
    plans: ['link /opt/current to v2'],
    diff: ['--> v1\n+-> v2'],
  },
  'leaves a link that is right': { tasks: { link }, host: { facts: linked('v2') } },
  'asks before it replaces a file': {
    tasks: { link },
    host: { files: { '/opt/current': 'data' } },
    plans: ['link /opt/current to v2, in place of the file that is there'],
    risks: ['remove'],
  },
  'never replaces a directory': { tasks: { link }, host: { files: { '/opt/current/a': '' } }, fails: 'is a directory' },
  'removes only a link': {
    tasks: { link: { ...link, state: 'absent' } },
    host: { files: { '/opt/current': '' } },
    fails: 'is a file',
  },
  'restarts a service that watches a file behind it': {
    tasks: [{ link }, watching('/opt/current/agent')],
    host: { units, facts: linked('v1') },
    plans: RESTARTS,
  },
});

plansOf('fetch', {
  'cannot be led out of the folder of its host': {
    tasks: { fetch: { path: '/../../etc/motd', to: 'out' } },
    host: { files: { '/etc/motd': 'hello' } },
    plans: [/^fetch \/etc\/motd to .*\/out\/one\/etc\/motd$/],
    diff: ['+5 bytes'],
  },
  'takes no folder from what a host says': {
    tasks: { fetch: { path: '/etc/motd', to: 'out/<%= facts.hostname %>' } },
    host: { files: { '/etc/motd': 'hello' } },
    fails: /to: .*host/,
  },
  'fails for a missing file': {
    tasks: { fetch: { path: '/srv/report', to: 'out' } },
    fails: 'there is no /srv/report',
  },
  'waits for a file that an earlier task may make': {
    tasks: [{ command: 'make-report' }, { fetch: { path: '/srv/report', to: 'out' } }],
    plans: [/^fetch \/srv\/report/],
    deferred: true,
  },
});

test('a plan of fetch writes nothing on this machine, and is empty once the copy is there', async () => {
  const to = join(folderWith({}), 'out');
  const hosts = fakeHosts({ one: bare({ files: { '/motd': 'hello' } }) });
  const changed = async () =>
    (await hosts.planPlaybook([{ hosts: 'one', tasks: [{ fetch: { path: '/motd', to } }] }])).changed;
  expect(await changed()).toEqual(['one fetch:/motd']);
  expect(existsSync(to)).toBe(false);
  mkdirSync(join(to, 'one'), { recursive: true });
  writeFileSync(join(to, 'one/motd'), 'hello');
  expect(await changed()).toEqual([]);
});
