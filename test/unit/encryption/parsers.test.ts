import { expect, test } from 'vitest';
import { KEY_FILE, keyFileText, parseKeyFile, PLAIN } from '../../../src/cluster/encryption/keys.js';
import { secretsIn } from '../../../src/tasks/doctor/report/known-secrets.js';
import { parseLoading } from '../../../src/tasks/encryption/reload.js';
import { encryptionExamination, encryptionStatus } from '../../../src/tasks/encryption/status.js';
import { parsePage } from '../../../src/tasks/encryption/stored-secrets.js';
import { cluster, controlPlaneOf, fakeHosts } from '../../support/fake-host.js';
import { FIRST_KEY } from '../../support/host-states.js';

test.each([[[FIRST_KEY]], [[PLAIN]], [[PLAIN, FIRST_KEY]], [[FIRST_KEY, PLAIN]]])(
  'a key file reads back: %#',
  (keys) => {
    expect(parseKeyFile(keyFileText(keys))).toEqual({ state: 'ours', keys });
  },
);

test('a key file that is cut anywhere never passes for a good one', () => {
  const text = keyFileText([FIRST_KEY]).trimEnd();
  for (let length = 0; length < text.length; length++) expect(parseKeyFile(text.slice(0, length)).keys).toBeUndefined();
});

test("doctor's report knows the keys, and masks them by value", () => {
  expect(secretsIn(keyFileText([FIRST_KEY]))).toContain(FIRST_KEY.secret);
});

const METRIC = 'apiserver_encryption_config_controller';
const DIGEST = 'a'.repeat(64);
const reloaded = (status, time) =>
  `${METRIC}_automatic_reload_last_timestamp_seconds{apiserver_id_hash="sha256:${DIGEST}",status="${status}"} ${time}`;
const named = (digest) => `${METRIC}_last_config_info{apiserver_id_hash="sha256:${DIGEST}",hash="sha256:${digest}"} 1`;

test.each([
  ['by its digest', 100, named(DIGEST), 'loaded'],
  ['not by another digest, whatever the times say', 300, named('b'.repeat(64)), 'pending'],
  ['by a later start', 300, '', 'loaded'],
  ['by a later reload', 100, reloaded('success', '2.5e+02'), 'loaded'],
  ['not by an earlier reload', 100, reloaded('success', '1.5e+02'), 'pending'],
  ['not by a reload that failed', 100, reloaded('failure', '2.5e+02'), 'pending'],
  ['not by silence', 100, '', 'pending'],
])('an API server is known to have its keys %s', (_, started, metric, state) => {
  expect(parseLoading(`started ${started}\nwritten 200.5\ndigest ${DIGEST}  -\n${metric}\n`)).toBe(state);
});

test("etcd's answer counts only if all of it was understood", () => {
  const key = `"key":"${btoa('/registry/secrets/a/b')}"`;
  const value = `"value":"${btoa(`k8s:enc:secretbox:v1:${FIRST_KEY.name}:xyz`)}`;
  const answer = (...lines) => ['"cluster_id":"1"', ...lines, ''].join('\n');
  expect(parsePage(answer(key, 'plain', key, value, '"count":"2"}')).values.map((one) => one.key)).toEqual([
    PLAIN.name,
    FIRST_KEY.name,
  ]);
  expect(parsePage(answer()).values).toEqual([]);
  expect(() => parsePage('')).toThrow('cannot read');
  expect(() => parsePage(answer(key, '"count":"1"}'))).toThrow('cannot read');
});

test.each([
  ['ok', `encrypted with ${FIRST_KEY.name}`, cluster(), {}],
  ['warning', 'in plain text', cluster({ encrypted: false }), {}],
  ['ok', 'in plain text', cluster({ origin: 'adopted' }), {}],
  ['failed', `cp2: ${KEY_FILE} is missing`, cluster(), { files: { [KEY_FILE]: undefined } }],
])('status and doctor say %s: %s', async (state, detail, of, changes) => {
  const hosts = fakeHosts({ cp1: controlPlaneOf(of), cp2: controlPlaneOf(of, changes) });
  expect(await hosts.read(encryptionStatus)).toMatchObject([{ state, detail: expect.stringContaining(detail) }]);
  const findings = await hosts.read(encryptionExamination.examine);
  expect(findings.map(({ warning }) => (warning ? 'warning' : 'failed'))).toEqual(state === 'ok' ? [] : [state]);
});
