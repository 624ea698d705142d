import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { adviceFor, replaceableKeys } from '../../../src/platform/el/failures.js';
import { expandNoProxy } from '../../../src/platform/proxy.js';
import { sh } from '../../../src/ssh/script.js';
import { loadAddons } from '../addons/support.js';
import { folderWith } from '../inventory/support.js';

test.each([
  ['localhost,192.0.2.0/25', 'http://192.0.2.7/rpm/', ',192.0.2.7'],
  ['192.0.2.0/25', 'https://me:pw@192.0.2.127:8443/$basearch', ',192.0.2.127'],
  ['192.0.2.9/32,192.0.0.0/8', 'http://192.0.2.9', ',192.0.2.9'],
  ['192.0.2.0/25', 'http://192.0.2.128/', ''],
  ['192.0.2.0/25', 'http://192.0.2.7.example.com/', ''],
  ['.example.com,fd00::/8,192.0.2.0/99', 'http://192.0.2.7/', ''],
])('no_proxy=%s gains, for %s, "%s"', (list, url, added) => {
  const script = sh`no_proxy=${list}; ${expandNoProxy(sh`echo ${url}`)}; printf %s "$no_proxy"`;
  expect(execFileSync('bash', ['-euo', 'pipefail', '-c', script.source], { encoding: 'utf8' })).toBe(list + added);
});

describe("dnf's failure", () => {
  const expired = '  1. Certificate 234654DA9A296436 invalid: certificate is not alive\n';
  const offered = (id: string) => `GPG key at https://example.com/key (0x${id}) is already installed\n`;
  const unregistered = 'This system is not registered with an entitlement server.\n';

  test('drops a key only if it has expired and a repository offers it again', () => {
    expect(replaceableKeys(expired + offered('9A296436'))).toEqual(['9A296436']);
    expect(replaceableKeys(offered('9A296436'))).toEqual([]);
    expect(replaceableKeys(expired + offered('621E9F35'))).toEqual([]);
    expect(adviceFor(expired)).toContain('rpm -e gpg-pubkey-9a296436');
  });

  test('blames a missing subscription only for a missing package', () => {
    expect(adviceFor(`${unregistered} - nothing provides container-selinux`)).toContain(
      'subscription-manager register',
    );
    expect(adviceFor(`${unregistered}No space left on device`)).toBeUndefined();
    expect(adviceFor(' - nothing provides container-selinux')).toBeUndefined();
  });
});

test.each([
  ['CA:TRUE', 0],
  ['CA:FALSE', 1],
])('a certificate with %s in mirrors.ca gets %i warnings', async (constraint, count) => {
  const folder = folderWith({ config: '[req]\ndistinguished_name=name\n[name]\n' });
  const request = 'req -x509 -config config -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mirror';
  const words = `${request} -keyout key -out ca.pem -addext basicConstraints=${constraint}`.split(' ');
  execFileSync('openssl', words, { cwd: folder, stdio: 'ignore' });
  const { warnings } = await loadAddons({}, { mirrors: { ca: join(folder, 'ca.pem') } });
  expect(warnings.filter(({ message }) => message.includes("holds no CA's certificate"))).toHaveLength(count);
});
