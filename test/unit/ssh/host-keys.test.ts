// Both clients against a stand-in for an impostor: an SSH server on loopback that notes what it is offered, and lets nobody in.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import ssh2 from 'ssh2';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Secret } from '../../../src/inventory/secret.js';
import { createConnector } from '../../../src/ssh/connector.js';
import { folderWith } from '../inventory/support.js';

const newKey = () => ssh2.utils.generateKeyPairSync('ecdsa', { bits: 256 });
const [itsKey, trueKey, userKey] = [newKey(), newKey(), newKey()];
const password = new Secret('hush-hush');

async function logIn(settings: object, known: (name: string) => string, config = '') {
  const offered = new Set<string>();
  const server = new ssh2.Server({ hostKeys: [itsKey.private] }, (client) => {
    client.on('error', () => undefined);
    client.on('authentication', (attempt) => {
      if (attempt.method !== 'none') offered.add(attempt.method);
      attempt.reject(['publickey', 'password', 'keyboard-interactive']);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const before = known(`[127.0.0.1]:${port}`);
  const folder = folderWith({ known: before, config: `${config}\nIdentitiesOnly yes\n` });
  writeFileSync(join(folder, 'key'), userKey.private, { mode: 0o600 });
  const files = { knownHosts: join(folder, 'known'), config: join(folder, 'config'), key: join(folder, 'key') };
  const connector = createConnector();
  onTestFinished(async () => {
    await connector.close();
    server.close();
  });
  const ssh = { host: '127.0.0.1', port, user: 'me', password, ...files, ...settings };
  const { fault, message } = await connector.connect({ name: 'host', ssh }).catch((error) => error);
  return { fault, message, offered: [...offered], recorded: readFileSync(files.knownHosts, 'utf8') !== before };
}

const NO = 'StrictHostKeyChecking no';
const nothing = () => '';
const changed = (name: string) => `${name} ${trueKey.public}\n`;
const revoked = () => `@revoked * ${itsKey.public}\n`;
const authority = () => `@cert-authority * ${trueKey.public}\n`;
const LOGS_IN = { fault: 'login', offered: expect.arrayContaining(['publickey']) };

describe.each(['builtin', 'openssh'])('with checking off, the %s client', (client) => {
  test.each([
    ['changed, by ssh_config', changed, {}, NO],
    ['changed, by the inventory', changed, { hostKeys: 'off' }, ''],
    ['revoked', revoked, {}, NO],
  ])('offers only its key to a host whose key is %s', async (_, known, settings, config) => {
    expect(await logIn({ client, ...settings }, known, config)).toMatchObject({
      fault: 'host-key',
      offered: ['publickey'],
      recorded: false,
    });
  });

  test("does not log in there at all, if sudo's password would follow", async () => {
    expect(await logIn({ client, sudoPassword: password }, changed, NO)).toMatchObject({
      fault: 'host-key',
      offered: [],
    });
  });

  test('records a new key as OpenSSH does, unless the inventory says off', async () => {
    const [asOpenssh, off] = [await logIn({ client }, nothing, NO), await logIn({ client, hostKeys: 'off' }, nothing)];
    expect([asOpenssh, off]).toMatchObject([
      { fault: 'login', recorded: true },
      { fault: 'login', recorded: false },
    ]);
    expect(off.offered.length).toBeGreaterThan(1);
  });
});

describe.each([undefined, 'builtin', 'openssh'])(
  'a host under a certificate authority, with the client %s',
  (client) => {
    test('is refused without a certificate', async () => {
      expect(await logIn({ client }, authority)).toEqual({
        fault: 'host-key',
        message: expect.stringMatching(/no certificate from the authority at .*known:1 /),
        offered: [],
        recorded: false,
      });
    });

    test('is taken if its own key is on record, or its owner accepts new keys', async () => {
      expect(await logIn({ client }, (name) => `${authority()}${name} ${itsKey.public}\n`)).toMatchObject(LOGS_IN);
      expect(await logIn({ client, hostKeys: 'accept-new' }, authority)).toMatchObject(LOGS_IN);
    });
  },
);

test('a key that RevokedHostKeys lists is refused', async () => {
  const list = join(folderWith({ list: `${itsKey.public}\n` }), 'list');
  expect(await logIn({}, nothing, `RevokedHostKeys ${list}`)).toMatchObject({ offered: [], recorded: false });
});
