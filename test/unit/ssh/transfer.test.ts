import { randomBytes } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { withWriteAccess } from '../../../src/engine/converge.js';
import { Fleet } from '../../../src/engine/fleet.js';
import { localShell } from './local-shell.js';

const MB = 2 ** 20;
const bytes = randomBytes(9 * MB);
const host = { name: 'a' };
let root, shell, folder, source, target, progress, onProgress;

beforeAll(async () => {
  root = mkdtempSync(join(tmpdir(), 'provision-transfer-'));
  ({ shell } = await localShell(join(root, 'shell')));
});
afterAll(async () => {
  await shell.close();
  rmSync(root, { recursive: true });
});
beforeEach(() => {
  folder = mkdtempSync(join(root, 'test-'));
  [source, target] = [join(folder, "the $(source)'s"), join(folder, 'the target')];
  [progress, onProgress] = [[], undefined];
  writeFileSync(source, bytes);
});

function asChange(action) {
  const onEvent = ({ type, text }) => {
    if (type !== 'progress') return;
    progress.push(text.replace(/.*: /, ''));
    onProgress?.();
  };
  const connector = { connect: async () => shell };
  const fleet = new Fleet({ inventory: { hosts: [host], secrets: [] }, connector, onEvent });
  return withWriteAccess(fleet, host, { host: 'a', task: 'transfer' }, action);
}

describe.each(['upload', 'download'])('%s', (direction) => {
  const move = () => asChange((context) => context[direction](source, target));
  const expectWhole = (content = bytes) => {
    expect(readFileSync(target).equals(content)).toBe(true);
    expect(existsSync(`${target}.part`)).toBe(false);
  };

  test('copies in pieces, to a file that only its owner can read', async () => {
    await move();
    expectWhole();
    expect(progress).toEqual(['8 MB of 9 MB', '9 MB of 9 MB']);
    expect(statSync(target).mode & 0o777).toBe(0o600);
  });

  test('copies an empty file over what an earlier run left', async () => {
    writeFileSync(source, '');
    writeFileSync(`${target}.part`, 'left over');
    await move();
    expectWhole(Buffer.alloc(0));
  });

  test.each([
    ['goes on from a partial copy', bytes.subarray(0, 3 * MB + 1), ['9 MB of 9 MB']],
    ['sends nothing when the partial copy is whole', bytes, []],
    ['starts again when the partial copy is damaged', randomBytes(3 * MB), ['8 MB of 9 MB', '9 MB of 9 MB']],
    ['starts again when it is too long', Buffer.concat([bytes, Buffer.from('x')]), ['8 MB of 9 MB', '9 MB of 9 MB']],
  ])('%s', async (_, partial, expected) => {
    writeFileSync(`${target}.part`, partial);
    await move();
    expectWhole();
    expect(progress).toEqual(expected);
  });

  test.each([
    ['changes', randomBytes(9 * MB)],
    ['shrinks', bytes.subarray(0, MB)],
  ])('fails, and keeps the old target, when the source %s on the way', async (_, changed) => {
    writeFileSync(target, 'old');
    onProgress = () => writeFileSync(source, changed);
    await expect(move()).rejects.toThrow('has another checksum');
    expect(readFileSync(target, 'utf8')).toBe('old');
  });

  test('fails on a source that is missing', async () => {
    rmSync(source);
    await expect(move()).rejects.toThrow();
    expect(existsSync(target)).toBe(false);
  });
});

test('an upload is held to the checksum that it was given', async () => {
  const sending = asChange(({ upload }) => upload(source, target, { sha256: '0'.repeat(64) }));
  await expect(sending).rejects.toThrow('has another checksum');
  expect(existsSync(target)).toBe(false);
});
