// Fetches and sends archives through the real root shell, with this machine as the host.
import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { generateX25519Identity, identityToRecipient } from 'age-encryption';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { archiveSource, archiveTarget } from '../../../src/cli/archive-files.js';
import { fetchArchive } from '../../../src/cluster/archives/fetch.js';
import { keepOutOfGit } from '../../../src/cluster/archives/out-of-git.js';
import { inspectArchive, scanTar } from '../../../src/cluster/archives/read.js';
import { sendArchive } from '../../../src/cluster/archives/send.js';
import { withWriteAccess } from '../../../src/engine/converge.js';
import { Fleet } from '../../../src/engine/fleet.js';
import { describeArchive, openArchive } from '../../../src/tasks/backup/archive.js';
import { ensureProgram } from '../debian-program.js';
import { localShell } from '../ssh/local-shell.js';

const FORMAT_1 = join(import.meta.dirname, '../../fixtures/released/backup-format-1.tar.gz');
const bytes = randomBytes(9 * 2 ** 20);
const measured = { size: bytes.length, sha256: createHash('sha256').update(bytes).digest('hex') };
const host = { name: 'a' };
let root, shell, folder, out, remote, file, identity, recipient, progress, onProgress;

beforeAll(async () => {
  root = mkdtempSync(join(tmpdir(), 'provision-archives-'));
  ({ shell } = await localShell(join(root, 'shell')));
  identity = await generateX25519Identity();
  recipient = await identityToRecipient(identity);
});
afterAll(async () => {
  await shell.close();
  rmSync(root, { recursive: true });
});
beforeEach(() => {
  folder = mkdtempSync(join(root, 'test-'));
  [out, remote] = [join(folder, 'out'), join(folder, "the $(host)'s")];
  [file, progress, onProgress] = [join(out, 'backup'), [], undefined];
  mkdirSync(out);
  writeFileSync(remote, bytes);
});

function asChange(action) {
  const onEvent = ({ type, text }) => {
    if (type !== 'progress') return;
    progress.push(text.replace(/.*: /, ''));
    onProgress?.();
  };
  const fleet = new Fleet({
    inventory: { hosts: [host], secrets: [] },
    connector: { connect: async () => shell },
    onEvent,
  });
  return withWriteAccess(fleet, host, { host: 'a', task: 'archive' }, action);
}

const fetch = (recipients = [], inspect = buffer, changes = (context) => context) =>
  asChange((context) => fetchArchive(changes(context), remote, { file, recipients }, inspect));

describe.each([false, true])('a fetch, encrypted: %s', (encrypted) => {
  const recipients = () => (encrypted ? [recipient] : []);

  test('is private, is shown whole to its inspection, and goes back from where a send was cut', async () => {
    let seen;
    await fetch(recipients(), async (stream) => (seen = await buffer(stream)));
    expect(seen.equals(bytes)).toBe(true);
    expect([readdirSync(out), statSync(file).mode & 0o777]).toEqual([['backup'], 0o600]);
    expect(readFileSync(file).includes(bytes.subarray(0, 64))).toBe(!encrypted);

    const back = join(folder, 'back');
    writeFileSync(`${back}.part`, bytes.subarray(0, 3_000_001));
    progress = [];
    await asChange((context) => sendArchive(context, { file, identities: [identity], ...measured }, back));
    expect([readFileSync(back).equals(bytes), progress]).toEqual([true, ['9 MB of 9 MB']]);
  });

  test('leaves nothing after a cut link', async () => {
    const cutting = (context) => ({
      ...context,
      attempt: (...args) => (progress.length > 0 ? Promise.reject(new Error('link lost')) : context.attempt(...args)),
    });
    await expect(fetch(recipients(), buffer, cutting)).rejects.toThrow(/^link lost$/);
    expect(readdirSync(out)).toEqual([]);
  });

  test("leaves nothing if the host's file is no archive", async () => {
    await expect(fetch(recipients(), describeArchive)).rejects.toThrow('the archive that the host made cannot be used');
    expect(readdirSync(out)).toEqual([]);
  });
});

test('a fetch leaves nothing if the file changes on the way', async () => {
  onProgress = () => writeFileSync(remote, Buffer.alloc(bytes.length));
  await expect(fetch()).rejects.toThrow('has another checksum');
  expect(readdirSync(out)).toEqual([]);
});

test('a tar file that is not gzipped is read to its end, and refused if it is cut', async () => {
  writeFileSync(join(folder, 'data'), bytes);
  execFileSync('tar', ['-cf', remote, 'data'], { cwd: folder });
  const scan = (stream) => scanTar(stream, { gzip: false, texts: [] });
  await fetch([], scan);
  expect((await inspectArchive({ file }, scan)).digests).toEqual(new Map([['data', measured.sha256]]));
  truncateSync(file, 2 ** 20);
  await expect(inspectArchive({ file }, scan)).rejects.toThrow('it is truncated');
});

test('a fetch does not replace a file that appeared meanwhile', async () => {
  onProgress = () => writeFileSync(file, "someone else's");
  await expect(fetch()).rejects.toThrow('EEXIST');
  expect([readFileSync(file, 'utf8'), readdirSync(out)]).toEqual(["someone else's", ['backup']]);
});

test('neither way starts without room', async () => {
  const huge = (context) => ({ ...context, run: async () => String(2 ** 52) });
  await expect(fetch([], buffer, huge)).rejects.toThrow(/the archive takes \d+ MB, and .* has \d+ MB free/);
  const sending = asChange((context) => sendArchive(context, { file: remote, ...measured }, file, 2 ** 52));
  await expect(sending).rejects.toThrow('the archive needs');
  expect(readdirSync(out)).toEqual([]);
});

test('an archive that changed after it was inspected does not arrive', async () => {
  writeFileSync(remote, 'another');
  const sending = asChange((context) => sendArchive(context, { file: remote, ...measured }, file));
  await expect(sending).rejects.toThrow('has another checksum');
  expect(existsSync(file)).toBe(false);
});

describe('an encrypted backup', () => {
  beforeEach(async () => {
    remote = FORMAT_1;
    await fetch([recipient], describeArchive);
  });

  test('opens with its identity, and with no other', async () => {
    expect(await openArchive(file, [identity])).toMatchObject({ size: statSync(FORMAT_1).size, isOurs: true });
    await expect(openArchive(file)).rejects.toThrow('--identity FILE');
    await expect(openArchive(file, [await generateX25519Identity()])).rejects.toThrow('not encrypted to that identity');
  });

  test.each([
    ['cut', (whole) => whole.subarray(0, -1)],
    ['cut in its header', (whole) => whole.subarray(0, 60)],
    ['altered', (whole) => whole.map((byte, at) => (at === 900 ? byte ^ 1 : byte))],
  ])('is refused when it is %s', async (_, damage) => {
    writeFileSync(file, damage(readFileSync(file)));
    await expect(openArchive(file, [identity])).rejects.toThrow('it is damaged or truncated');
  });
});

test.runIf(ensureProgram('age', 'age'))('the real age opens what provision encrypts, and the other way', async () => {
  const key = join(folder, 'key.txt');
  execFileSync('age-keygen', ['-o', key], { stdio: 'ignore' });
  const own = execFileSync('age-keygen', ['-y', key], { encoding: 'utf8' }).trim();
  await fetch([recipient, own]);
  expect(execFileSync('age', ['-d', '-i', key, file], { maxBuffer: 2 ** 24 }).equals(bytes)).toBe(true);

  execFileSync('age', ['-r', own, '-o', `${file}.age`, FORMAT_1]);
  const { identities } = await archiveSource(`${file}.age`, { identity: key });
  expect(await openArchive(`${file}.age`, identities)).toMatchObject({ kubernetesVersion: '1.33.4' });
});

test('a wrong key is refused without being shown', async () => {
  writeFileSync(file, `${identity}X\n`);
  const failures = await Promise.allSettled([
    ...[identity, `${recipient}x`, ''].map((text) => archiveTarget({ output: out, encryptTo: [text] }, 'a', 'tar')),
    ...[identity, file].map((text) => archiveSource(remote, { identity: text })),
  ]);
  const messages = failures.map(({ reason }) => reason?.message);
  expect(messages).toEqual(Array(5).fill(expect.stringMatching(/--encrypt-to|--identity|age-keygen/)));
  expect(messages.join()).not.toContain(identity.slice(20));
});

describe('git', () => {
  const git = (...words) => execFileSync('git', words, { cwd: folder, encoding: 'utf8', stdio: 'pipe' });
  const addable = () => git('ls-files', '--others', '--exclude-standard', 'out').split('\n').filter(Boolean);
  const save = async (name, isDefault = false) => {
    await keepOutOfGit(join(out, name), isDefault);
    for (const ending of ['', '.1234.part']) writeFileSync(join(out, name + ending), '');
  };

  test('is not offered a fetched archive, whatever its name, and no tracked file changes', async () => {
    git('init');
    await fetch();
    for (const name of ['#a [b]* ', '!c\\', 'd-20260101T000000Z.tar.gz']) await save(name);
    const list = readFileSync(join(folder, '.git/info/exclude'), 'utf8');
    await save('d-20260102T000000Z.tar.gz');
    writeFileSync(join(out, 'backup.sh'), '');
    expect(addable()).toEqual(['out/backup.sh']);
    expect(readFileSync(join(folder, '.git/info/exclude'), 'utf8')).toBe(list);
  });

  test("nor where the checkout's own rules let it in", async () => {
    git('init');
    writeFileSync(join(out, '.gitignore'), '!*.gz');
    await save('a.tar.gz');
    expect(addable()).toEqual(['out/.gitignore']);
  });

  test('nor once the working folder becomes a checkout', async () => {
    await save('a.tar.gz', true);
    git('init');
    expect(addable()).toEqual(['out/.gitignore']);
  });
});
