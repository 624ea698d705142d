// The real tasks against a stand-in for etcd and the API servers, stopped at each of their commands in turn.
import { describe, expect, test } from 'vitest';
import { restoreKeys } from '../../../src/cluster/encryption/archives.js';
import { KEY_FILE, keyFileText, parseKeyFile, PLAIN } from '../../../src/cluster/encryption/keys.js';
import { task } from '../../../src/engine/task.js';
import { change } from '../../../src/resources/compose.js';
import { encryptionStatus } from '../../../src/tasks/encryption/status.js';
import { cluster, controlPlaneOf, fails, fakeHosts } from '../../support/fake-host.js';
import { FIRST_KEY } from '../../support/host-states.js';

const SECOND_KEY = { name: 'key2-20260202-0d0e0f', secret: Buffer.alloc(32, 'second').toString('base64') };
const built = cluster();
const writing = (path) => `# write '"${path}"'`;

/** An API server loads its file only when it is asked whether it has, so a stage that does not wait is found out. */
function standIn(count, keys, settings = {}) {
  const names = ['cp1', 'cp2', 'cp3'].slice(0, count);
  const loaded = Object.fromEntries(names.map((name) => [name, keys]));
  const etcd = new Map([['old', keys[0].name]]);
  const stuck = new Set<string>();
  const inFile = (name) => parseKeyFile(hosts.state[name].files[KEY_FILE].text).keys;
  const plane = (name) =>
    controlPlaneOf(built, {
      files: { [KEY_FILE]: { text: keyFileText(keys), mode: '0600' } },
      facts: {
        'whether the API server has loaded its keys': () => ((loaded[name] = inFile(name)), 'loaded'),
        'Secrets in etcd': () => ({
          values: [...etcd].map(([secret, key]) => ({ path: `/registry/secrets/default/${secret}`, key })),
        }),
      },
    });
  const hosts = fakeHosts(Object.fromEntries(names.map((name) => [name, plane(name)])), settings);
  const unreadable = new Set<string>();

  function obey({ host, script, stdin }) {
    if (script.includes(writing(KEY_FILE))) hosts.state[host].files[KEY_FILE] = { text: stdin, mode: '0600' };
    if (script.includes(' patch ')) {
      for (const { metadata } of JSON.parse(stdin).items) {
        if (!stuck.has(metadata.name)) etcd.set(metadata.name, loaded[host][0].name);
      }
    }
    // Users go on writing through every server, and any server may restart with its file.
    for (const name of names) etcd.set(`through-${name}`, loaded[name][0].name);
    for (const name of names) {
      for (const [secret, key] of etcd) {
        if (![loaded[name], inFile(name)].every((own) => own.some((one) => one.name === key)))
          unreadable.add(`${secret} on ${name}`);
      }
    }
  }

  function run(id, commands = Infinity) {
    const onWrite = (write) => (commands-- > 0 ? obey(write) : fails(137, 'killed'));
    return hosts.runTask(id, 'cp1', { onWrite });
  }
  return { hosts, run, etcd, stuck, unreadable, files: () => names.map(inFile) };
}

describe.each([
  ['a rotation, finished by another', 3, [FIRST_KEY], 'rotate-key', 'rotate-key', {}],
  ['a rotation, finished by up', 3, [FIRST_KEY], 'rotate-key', 'encrypt-secrets', {}],
  ['a rotation on one control plane', 1, [FIRST_KEY], 'rotate-key', 'encrypt-secrets', {}],
  ['switching on', 2, [PLAIN, FIRST_KEY], 'encrypt-secrets', 'encrypt-secrets', {}],
  ['switching off', 2, [FIRST_KEY], 'decrypt-secrets', 'decrypt-secrets', { kubernetes: { encryptSecrets: false } }],
])('%s', (_, count, keys, first, second, settings) => {
  test('keeps every Secret readable on every server, wherever it is stopped', async () => {
    const whole = await standIn(count, keys, settings).run(first);
    expect(whole.errors).toEqual([]);
    for (let commands = 1; commands <= whole.writes.length; commands++) {
      const { run, etcd, unreadable, files } = standIn(count, keys, settings);
      await run(first, commands);
      const { errors, events, writes } = await run(second);
      const [[key]] = files();

      expect({ commands, errors, unreadable: [...unreadable] }).toEqual({ commands, errors: [], unreadable: [] });
      expect(files()).toEqual(Array(count).fill([key]));
      expect(key.name).not.toBe(keys[0].name);
      expect([...new Set(etcd.values())]).toEqual([key.name]);
      const shown = JSON.stringify([events, writes.map(({ script }) => script)]);
      for (const { secret } of [key, FIRST_KEY]) if (secret) expect(shown).not.toContain(secret);
    }
  }, 120_000);
});

test('keeps the old key while one Secret cannot be rewritten, and names it', async () => {
  const { hosts, run, stuck, files } = standIn(1, [FIRST_KEY]);
  stuck.add('old');
  expect((await run('rotate-key')).errors).toEqual([expect.stringContaining('such as default/old')]);
  expect(files()[0]).toContainEqual(FIRST_KEY);
  expect(await hosts.read(encryptionStatus)).toMatchObject([
    { state: 'warning', detail: expect.stringContaining('unfinished') },
  ]);
}, 60_000);

test.each([
  [
    'takes no flag out before the Secrets are decrypted',
    built,
    { kubernetes: { encryptSecrets: false } },
    'Secrets may need',
  ],
  ['adds no flag before the keys are there', cluster({ encrypted: false }), {}, 'has no /etc'],
])('cluster-settings by itself %s', async (_, of, settings, error) => {
  const run = await fakeHosts({ cp: controlPlaneOf(of) }, settings).runTask('cluster-settings', 'cp', {
    allow: ['restart'],
    onWrite() {},
  });
  expect(run.errors).toEqual([expect.stringContaining(error)]);
  expect(run.writes.filter(({ script }) => script.includes('upload-config'))).toEqual([]);
});

describe('a restore onto a control plane that is not wiped', () => {
  const MANIFEST = '/etc/kubernetes/manifests/kube-apiserver.yaml';
  const encrypted = { apiServer: { extraArgs: [{ name: 'encryption-provider-config', value: KEY_FILE }] } };

  async function restored(present, archived) {
    const files = {
      [MANIFEST]: '    - kube-apiserver\n    - --secure-port=6443\n',
      [KEY_FILE]: present && keyFileText(present),
      '/unpacked/pki/provision/encryption.yaml': archived && keyFileText(archived),
    };
    const apply = (host) => restoreKeys(host, { config: archived ? encrypted : {}, files: '/unpacked', data: '/data' });
    const step = task('restore-keys', 'test', () => change({ summary: 'restore', repeats: true, apply }));
    const { writes } = await fakeHosts({ cp: controlPlaneOf(built, { files }) }).runTask(step, 'cp', { onWrite() {} });
    const written = (path) => writes.find(({ script }) => script.includes(writing(path)))?.stdin;
    return { keys: parseKeyFile(written(KEY_FILE)).keys, manifest: written(MANIFEST) };
  }

  test('reads an archive from before a rotation, and keeps the newer key', async () => {
    expect((await restored([SECOND_KEY], [FIRST_KEY])).keys).toEqual([FIRST_KEY, SECOND_KEY]);
  });

  test('reads an archive in plain text', async () => {
    expect(await restored([FIRST_KEY], undefined)).toEqual({ keys: [PLAIN, FIRST_KEY], manifest: undefined });
  });

  test('gets the flags back if encryption was switched off since', async () => {
    expect(await restored(undefined, [FIRST_KEY])).toEqual({
      keys: [FIRST_KEY],
      manifest: expect.stringContaining(`- kube-apiserver\n    - --encryption-provider-config=${KEY_FILE}\n`),
    });
  });
});
