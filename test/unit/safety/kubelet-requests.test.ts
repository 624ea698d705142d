// The approver's check of names, run by real bash on requests from real openssl. The lab tests the rest of the script.
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folderWith } from '../inventory/support.js';

const [CHECK] = readFileSync(new URL('../../../templates/approve-kubelets.sh', import.meta.url), 'utf8').split(
  '# Usage: judge',
);

function requestFor(names: string[]) {
  const extensions = names.length > 0 ? 'req_extensions = more\n[more]\nsubjectAltName = @names\n[names]\n' : '';
  const lines = names.map((name, index) => name.replace(':', `.${index} = `)).join('\n');
  const folder = folderWith({
    config: `[req]\nprompt = no\ndistinguished_name = subject\n${extensions}${lines}\n[subject]\nCN = node\n`,
  });
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', join(folder, 'key')];
  return execFileSync('openssl', ['req', '-new', '-config', join(folder, 'config'), ...key], { stdio: 'pipe' });
}

function passes(names: string[], node = 'node1') {
  const args = [requestFor(names).toString(), node, '192.0.2.1', '198.51.100.8'];
  return spawnSync('bash', ['-c', `${CHECK}\nhas_only "$@"`, 'check', ...args]).status === 0;
}

test.each([
  [true, ['DNS:node1', 'IP:192.0.2.1']],
  [true, ['IP:198.51.100.8', 'IP:192.0.2.1', 'DNS:node1']],
  [false, []],
  [false, ['DNS:node1', 'IP:192.0.2.10']],
  [false, ['DNS:node1', 'IP:::ffff:192.0.2.1']],
  [false, ['DNS:node10']],
  [false, ['DNS:node1', 'DNS:*']],
  [false, ['DNS:node1', 'DNS:kubernetes.default.svc']],
  [false, ['DNS:node1, IP Address:192.0.2.1']],
  [false, ['DNS:node1\\nDNS:node1']],
  [false, ['DNS:192.0.2.1']],
  [false, ['DNS:node1', 'URI:node1']],
  [false, ['DNS:node1', 'email:node1']],
])('%s for %j', (expected, names) => {
  expect(passes(names)).toBe(expected);
});

test.each([63, 127])('a node whose name has %i characters gets its certificate', (length) => {
  const name = 'a'.repeat(length);
  expect(passes([`DNS:${name}`, 'IP:192.0.2.1'], name)).toBe(true);
  expect(passes([`DNS:${name}`, 'IP:192.0.2.2'], name)).toBe(false);
});
