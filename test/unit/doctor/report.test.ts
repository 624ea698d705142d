import { execFileSync, spawnSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { allSections } from '../../../src/playbook/section.js';
import { sh } from '../../../src/ssh/script.js';
import { writeArchive } from '../../../src/tasks/doctor/report/archive.js';
import { textOf } from '../../../src/tasks/doctor/report/collect.js';
import { shareableInventory } from '../../../src/tasks/doctor/report/inventory.js';
import { secretsIn } from '../../../src/tasks/doctor/report/known-secrets.js';
import { scrubbed } from '../../../src/tasks/doctor/scrub.js';
import { cli, inFolderWith } from '../cli/support.js';
import { hostsWith } from './support.js';

const SECRET = 'hunter2hunter2';
const HEX = '0123456789abcdef'.repeat(4);

describe('secrets that provision was never told', () => {
  test.each([
    `kubeadm join api:6443 --token abcdef.0123456789abcdef`,
    `[bootstrap-token] Using token: abcdef.0123456789abcdef`,
    `a line with abcdef.0123456789abcdef in it`,
    `--control-plane --certificate-key ${HEX}`,
    `[upload-certs] Using certificate key:\n${HEX}\n`,
    `certificateKey: ${HEX}`,
    `sent eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4eXoifQ.${SECRET}`,
    `eyJhbGciOiJSUzI1NiJ9.${'eyJzdWIiOiJ4'.repeat(20)}.${SECRET}-x`,
    `proxyconnect http://bob:${SECRET}@proxy:3128 failed`,
    `GET https://cdn.example/blob?X-Amz-Signature=${SECRET}`,
    `Authorization: Basic ${SECRET}`,
    `authorization = ["Basic ${SECRET}"]`,
    `{"auths":{"r.example":{"auth":"${SECRET}"}}}`,
    `msg="config {\\"Password\\":\\"two ${SECRET}\\"}"`,
    `{Username:bob Password:${SECRET} Auth:}`,
    `DB2INST1_PASSWORD=two ${SECRET}`,
    `    auth_pass ${SECRET}`,
    `db2 connect to sample user db2inst1 using ${SECRET}`,
    `run --password '${SECRET}' --verbose`,
    `splunk-token=${SECRET}`,
  ])('%s', (text) => {
    expect(scrubbed(text)).not.toMatch(/hunter2|0123456789abcdef/);
  });

  test('a private key, whole, cut at either end, on one line, or in base64', () => {
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const pem = privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
    const encoded = Buffer.from(pem).toString('base64');
    const lines = pem.split('\n');
    for (const text of [
      pem,
      lines.slice(1).join('\n'),
      lines.slice(0, 3).join('\n'),
      JSON.stringify(pem),
      `x ${encoded}`,
    ]) {
      expect(scrubbed(text)).not.toContain(lines[2].slice(0, 30));
      expect(scrubbed(text)).not.toContain(encoded.slice(100, 130));
    }
    const logged = lines.slice(1).map((line) => `10:00 kubelet[1]: ${line}`);
    expect(scrubbed(logged.join('\n'))).toMatch(/^(10:00 kubelet\[1\]: \*{8}\n){3}.*END PRIVATE/);
  });

  test.each([
    `failed to fetch anonymous token: Get "https://auth.example/token": dial tcp: i/o timeout`,
    `StopContainer for "${HEX}" with image sha256:${HEX}`,
    `    - --tls-private-key-file=/etc/kubernetes/pki/apiserver.key`,
    `    - --peer-key=/etc/kubernetes/pki/etcd/peer.key`,
    `    - --enable-bootstrap-token-auth=true`,
    `    - --authorization-mode=Node,RBAC`,
    `authorization:\n  mode: Webhook`,
  ])('what a vendor needs stays: %s', (text) => {
    expect(scrubbed(text)).toBe(text);
  });
});

test("a host's own secrets are found where they are kept", () => {
  const login = Buffer.from('bob:registry-pw').toString('base64');
  const kept = `https_proxy='http://bob:pro%40xy-pw@proxy:3128'
{"auths":{"a":{"auth":"${login}"}},"log-opts":{"splunk-token":"splunk-pw","tag":"x"}}
  password = "toml pw, long"
    auth_pass vrrp-pw
# the password is not here
DB2INST1_PASSWORD=db2 pw!
DBNAME=sample`;
  const expected = [login, 'registry-pw', 'splunk-pw', 'toml pw, long', 'vrrp-pw', 'db2 pw!', 'pro@xy-pw'];
  expect(secretsIn(kept).sort()).toEqual(expected.sort());
});

test('the inventory loses its secrets, and all free-form values', async () => {
  const entry = { vars: { note: SECRET }, ssh: { password: SECRET, options: { SetEnv: `A=${SECRET}` } } };
  const settings = {
    proxy: { url: 'http://proxy:3128', username: 'bob', password: SECRET },
    runtime: { docker: { 'log-opts': { anything: SECRET } } },
    db2: { password: 'Other1234', env: { ANYTHING: `${SECRET}x` } },
  };
  const hosts = hostsWith({ node1: { entry, roles: ['worker', 'db2'] } }, settings);
  const text = await hosts.read(async ({ inventory }) => stringify(shareableInventory(inventory, allSections)));
  expect(text).not.toMatch(/hunter2|Other1234/);
  expect(text).toContain('url: http://proxy:3128');
});

describe('a file of the report', () => {
  function read(file, limit) {
    const fact = textOf({ file: 'x', ...file }, limit);
    const { status, stdout } = spawnSync('/bin/bash', ['-c', fact.script.source]);
    return fact.parse({ code: status, stdout: stdout.toString(), stderr: '', bytes: stdout });
  }

  test('is cut to its last whole lines', () => {
    const script = sh`seq 100000; echo password=${SECRET}; echo end >&2`;
    expect(read({ script }, 12)).toBe('(cut to its last 12 bytes)\nend\n');
  });

  test('that is a config is never taken in part, or unmasked', () => {
    const mask = () => 'masked';
    expect(read({ script: sh`echo short`, mask }, 12)).toBe('masked');
    expect(() => read({ script: sh`seq 100`, mask }, 12)).toThrow('larger than 12 bytes');
  });
});

test('the archive is private, and tar reads it', async () => {
  inFolderWith();
  const name = `report/hosts/${'long'.repeat(40)}/a.log`;
  await writeArchive(
    'a.tgz',
    new Map([
      [name, 'ä\n'],
      ['report/b', 'b'.repeat(3_000_000)],
    ]),
  );
  expect(statSync('a.tgz').mode & 0o777).toBe(0o600);
  expect(execFileSync('tar', ['-xzOf', 'a.tgz', name]).toString()).toBe('ä\n');
  expect(execFileSync('tar', ['-tzf', 'a.tgz']).toString()).toBe(`${name}\nreport/b\n`);
});

test.each([
  ['old.tgz', 'never replaces a file'],
  ['missing/new.tgz', 'missing'],
  ['', '--report is empty'],
])('--report "%s" is refused before any login', async (path, message) => {
  inFolderWith({ 'inventory.yml': 'hosts: { a: { address: 127.0.0.1, ssh: { port: 1 } } }', 'old.tgz': 'old' });
  expect(await cli(['doctor', '--report', path])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readFileSync('old.tgz', 'utf8')).toBe('old');
});
