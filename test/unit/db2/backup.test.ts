import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { create } from 'tar';
import { describe, expect, test } from 'vitest';
import { parse } from '../../../src/cli/parse.js';
import { commands } from '../../../src/cli/program.js';
import { db2ToRestore, describeDb2Archive } from '../../../src/tasks/db2/backup/archive.js';
import { db2BackupFile } from '../../../src/tasks/db2/backup/fetch.js';
import { db2Status } from '../../../src/tasks/db2/health.js';
import { fakeHosts, prints, RECORDED, recorded } from '../../support/fake-host.js';

const IMAGE = 'SAMPLE.0.db2inst1.DBPART000.20261230010000.001';
const ABOUT = {
  version: 1,
  created: '2026-12-30T01:00:00Z',
  host: 'db',
  database: 'SAMPLE',
  mode: 'online',
  image: IMAGE,
  container: 'icr.io/db2_community/db2:12.1.5.0',
} as const;
const CIRCULAR = { 'logging of sample': prints(' (LOGARCHMETH1) = OFF\n 4\n') };

const db2With = (facts = {}, db2 = {}) => fakeHosts({ [RECORDED.name]: recorded({ facts }) }, { db2 });

function packed(about: object, afterSums: Record<string, string> = {}): Buffer {
  const folder = mkdtempSync(join(tmpdir(), 'provision-db2-'));
  const summed = { 'db2-backup.json': JSON.stringify(about), [IMAGE]: 'pages' };
  const sums = Object.entries(summed).map(
    ([name, text]) => `${createHash('sha256').update(text).digest('hex')}  ${name}\n`,
  );
  const files = { ...summed, SHA256SUMS: sums.join(''), ...afterSums };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  create({ cwd: folder, file: join(folder, 'out'), gzip: true, sync: true }, Object.keys(files));
  const bytes = readFileSync(join(folder, 'out'));
  rmSync(folder, { recursive: true });
  return bytes;
}

describe('an archive', () => {
  const open = (bytes: Buffer) => describeDb2Archive(Readable.from([bytes]));

  test('says what it holds', async () => {
    expect(await open(packed(ABOUT))).toMatchObject({ database: 'SAMPLE', mode: 'online', image: IMAGE });
  });

  test.each([
    ['does not match its checksum', packed(ABOUT, { [IMAGE]: 'other pages' })],
    ['unexpected end', packed(ABOUT).subarray(0, -9)],
    ['use a newer one', packed({ ...ABOUT, version: 2 })],
    ['is damaged', packed({ ...ABOUT, database: 'A; reboot' })],
    ['a backup of a cluster', packed(ABOUT, { 'backup.json': '{}' })],
  ])('is refused: %s', async (message, bytes) => {
    await expect(open(bytes)).rejects.toThrow(message);
  });
});

describe('db2 backup', () => {
  const plan = (facts?: object) =>
    db2With(facts).plan('db2-backup', RECORDED.name, { parameters: [db2BackupFile.is({ file: '/out.tar.gz' })] });

  test('is online, and needs no consent', async () => {
    expect(await plan()).toMatchObject({ plans: ['save an online backup of sample in /out.tar.gz'], risks: [] });
  });

  test('is offline for a database that logs circularly, with consent', async () => {
    expect(await plan(CIRCULAR)).toMatchObject({ plans: [expect.stringContaining('an offline')], risks: ['restart'] });
  });

  test('does not guess how the database logs', async () => {
    expect((await plan({ 'logging of sample': prints('') })).error).toContain('does not say how it logs');
  });

  test('is a command of two words, with the format and the help of any other', () => {
    const request = parse(commands, ['db2', 'backup', 'a.yml', '--json', '-o', 'b']);
    expect(request).toMatchObject({ name: 'db2 backup', args: ['a.yml'], flags: { output: 'b' }, format: 'steps' });
    expect(parse(commands, ['db2', 'restore', '--nonsense'])).toMatchObject({
      kind: 'misuse',
      text: expect.stringContaining('provision db2 restore --help'),
    });
    expect(parse(commands, ['db2']).kind).toBe('misuse');
  });
});

describe('db2 restore', () => {
  const plan = (about: object, facts?: object) => {
    const archive = { ...ABOUT, file: '/in.tar.gz', size: 1, sha256: '', ...about };
    return db2With(facts).plan('db2-restore', RECORDED.name, { parameters: [db2ToRestore.is(archive)] });
  };

  test('needs consent, also to finish one that was cut short', async () => {
    const cut = { 'connection to sample': prints('provision: start-up is over\nSQL1119N  RESTORE PENDING') };
    expect(await plan({})).toMatchObject({ risks: ['remove'] });
    expect(await plan({}, cut)).toMatchObject({ risks: ['remove'], error: undefined });
  });

  test.each([
    ['online', '11.5.9.0', false],
    ['offline', '11.5.9.0', true],
    ['offline', '13.1.0.0', false],
    ['online', '12.1.0.0', true],
  ])('of an %s backup of %s under 12.1.5.0 is possible: %s', async (mode, version, possible) => {
    const { error } = await plan({ mode, container: `icr.io/db2_community/db2:${version}` });
    expect(error).toEqual(possible ? undefined : expect.stringContaining('cannot restore'));
  });
});

describe('status', () => {
  const WELL = 'ActiveState=active\nResult=success\nSubState=dead\n';
  const TAKEN = `${WELL}Newest=/b/one.tar.gz\nAge=11000\n`;

  test.each([
    [TAKEN, {}, {}, 'ok', 'the last good one is 3 hours old: /b/one.tar.gz'],
    [WELL, {}, {}, 'ok', 'none is due yet'],
    [
      `${TAKEN}Failure=no room \n`,
      {},
      {},
      'warning',
      'the last one failed (no room); the last good one is 3 hours old',
    ],
    [`${TAKEN}Failure=it was cut short\nSubState=start\n`, {}, {}, 'ok', 'one is being taken'],
    [`${WELL}Result=timeout\n`, {}, {}, 'warning', 'the last one failed'],
    ['ActiveState=inactive\n', {}, {}, 'warning', 'the timer is not running; there is none yet'],
    [WELL, CIRCULAR, {}, 'warning', 'logs circularly'],
    ['ActiveState=inactive\n', CIRCULAR, { backup: false }, 'ok', 'db2.backup is off'],
    ['ActiveState=inactive\n', {}, { backup: false }, 'warning', 'does not prune'],
  ])('%#: %j', async (output, facts, settings, state, detail) => {
    const items = await db2With({ "Db2's backups": prints(output), ...facts }, settings).read(db2Status);
    expect(items.find(({ kind }) => kind === 'db2-backup')).toMatchObject({
      state,
      detail: expect.stringContaining(detail),
    });
  });
});
