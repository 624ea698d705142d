// The host's backup program, with every path moved into a scratch folder. Db2 is the lab's stand-in, and the
// functions in STAND_INS stand in for Docker, systemd and the clock.
import { spawnSync } from 'node:child_process';
import {
  createReadStream,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { describeDb2Archive } from '../../../src/tasks/db2/backup/archive.js';
import { backupProgram, FAILURE_NOTE } from '../../../src/tasks/db2/backup/program.js';

const PRODUCT = new URL('../../../lab/images/db2/root/opt/ibm/db2/V12.1/', import.meta.url);
const STAND_INS = String.raw`
  docker() {
    case "$*" in
      'exec db2 su '*) HOME=$ROOT DB2INSTANCE=db2inst1 PATH=$ROOT/bin:$PATH bash -c "$7" ;;
      'exec db2 chown '* | *StartedAt*) ;;
      'exec db2 sh '*) mkdir -p "$ROOT/db2/logs" ;;
      *Config.Image*) echo db2:12.1.5.0 ;;
      *State.Status*) echo running ;;
      *) return 1 ;;
    esac
  }
  systemctl() { :; }
  date() {
    [ "$2" = +%Y%m%dT%H%M%SZ ] || { command date "$@"; return; }
    echo >>"$ROOT/ticks"
    printf '20260101T%06dZ\n' "$(wc -l <"$ROOT/ticks")"
  }
  stat() { if [ "$1" = -f ]; then cat "$ROOT/disk"; else [[ $* != *kubelet* ]] && command stat "$@"; fi; }`;
const DISK = { roomy: '4096 1000000 900000\n', full: '4096 1000000 100\n' };

describe.runIf(process.platform === 'linux')('the backup program', () => {
  let root: string;
  const at = (path: string) => join(root, path);
  const moved = (text: string) =>
    text
      .replace(/(?<=[ "=])\/database\b/g, at('db2'))
      .replaceAll('/tmp/db2-', at('db2-'))
      .replace('/run/provision-db2.lock', at('lock'))
      .replace(FAILURE_NOTE, at('failed'));

  function bash(script: string) {
    const input = `set -euo pipefail\n${STAND_INS}\n${script}`;
    writeFileSync(at('script'), input);
    const { status, stdout, stderr } = spawnSync('bash', [at('script')], {
      env: { ...process.env, ROOT: root },
      encoding: 'utf8',
    });
    return { code: status, output: stdout + stderr };
  }

  function program(code: number, action, ...words: string[]) {
    const settings = { dataDir: at('db2'), backup: { directory: at('my backups') } };
    const result = bash(moved(backupProgram(settings, { name: 'db' }, action, ...words).source));
    expect(result.code, result.output).toBe(code);
    return result.output;
  }

  const db2 = (command: string) => bash(`docker exec db2 su - db2inst1 -c 'db2 ${command}'`).output;
  const write = (text: string) => writeFileSync(at('db2/data/SAMPLE.db'), text);
  const content = () => readFileSync(at('db2/data/SAMPLE.db'), 'utf8');
  const backups = () => readdirSync(at('my backups')).sort();
  const logs = () =>
    readdirSync(at('db2/logs'), { recursive: true })
      .flatMap((path) => /S0*(\d+)\.LOG/.exec(basename(String(path)))?.[1] ?? [])
      .sort()
      .join();
  const fetched = () => {
    program(0, 'back_up', 'SAMPLE', 'online', at('my backups/transit'));
    return at('my backups/transit');
  };

  beforeEach(() => {
    root = mkdtempSync(join(tmpdir(), 'provision-backup-'));
    for (const folder of ['bin', 'lib', 'sqllib', 'db2-ipc', 'db2/config', 'db2/data'])
      mkdirSync(at(folder), { recursive: true });
    for (const name of ['bin/db2', 'bin/db2ckbkp', 'lib/recovery.sh']) {
      writeFileSync(at(name), moved(readFileSync(new URL(name, PRODUCT), 'utf8')), { mode: 0o755 });
    }
    writeFileSync(at('bin/pgrep'), '#!/bin/sh\n', { mode: 0o755 });
    writeFileSync(at('sqllib/settings'), `DFTDBPATH=${at('db2/data')}\n`);
    writeFileSync(at('disk'), DISK.roomy);
    db2('create database sample');
    write('first');
    program(0, 'archive_logs', 'SAMPLE');
  });
  afterEach(() => rmSync(root, { recursive: true }));

  test('keeps the newest backups, and the logs from the first that the oldest of them needs', () => {
    for (const left of ['0', '0,1', '1,2']) {
      program(0, 'scheduled', 'SAMPLE', '2');
      expect(logs()).toBe(left);
    }
    expect(backups()).toEqual([3, 4].map((tick) => `db2-db-SAMPLE-20260101T00000${tick}Z.tar.gz`));
    expect(existsSync(at('failed'))).toBe(false);
  });

  test('never removes the backups of an earlier database of the same name', () => {
    const [earlier] = backups();
    db2('deactivate database sample');
    db2('drop database sample');
    db2('create database sample');
    program(0, 'archive_logs', 'SAMPLE');
    program(0, 'scheduled', 'SAMPLE', '1');
    expect(backups()).toEqual([earlier, expect.stringContaining('000003Z')]);
  });

  test.each([
    ['disk', DISK.full, 'no room in'],
    ['db2/damage-backup', '', 'db2ckbkp finds the image damaged'],
  ])('removes nothing after a fault in %s, and notes why', (path, text, reason) => {
    const before = backups();
    writeFileSync(at(path), text);
    program(1, 'scheduled', 'SAMPLE', '1');
    expect(backups()).toEqual(before);
    expect(readFileSync(at('failed'), 'utf8')).toContain(reason);
    expect(existsSync(at('db2/provision-work'))).toBe(false);
  });

  test('ends a backup that is about to fill the disk', () => {
    writeFileSync(at('db2/hold-backup'), '');
    const fills = `[ "$1" = -f ] && grep -qs Performing "$ROOT"/db2-clp-*/status && echo ${DISK.full.trim()}`;
    const settings = { dataDir: at('db2'), backup: { directory: at('my backups') } };
    const { source } = backupProgram(settings, { name: 'db' }, 'back_up', 'SAMPLE', 'online', at('never'));
    const { code, output } = bash(`stat() { ${fills} || echo ${DISK.roomy.trim()}; }\n${moved(source)}`);
    expect({ code, output }).toEqual({ code: 1, output: expect.stringMatching(/no room in[^]*SQL1224N/) });
  });

  test('makes an archive that provision reads, and restores it', async () => {
    const [before, archive] = [backups(), fetched()];
    expect(await describeDb2Archive(createReadStream(archive))).toMatchObject({ database: 'SAMPLE', mode: 'online' });
    write('second');
    program(0, 'restore', 'SAMPLE', archive);
    expect(content()).toBe('first');
    expect(backups()).toEqual(before);
  });

  test('puts the database back if a restore fails', () => {
    const archive = fetched();
    write('second');
    writeFileSync(at('db2/fail-restore'), '1');
    expect(program(1, 'restore', 'SAMPLE', archive)).toContain('SAMPLE is as it was before');
    expect(content()).toBe('second');
  });

  test('keeps the files of a database that cannot be backed up, until a restore succeeds', () => {
    const archive = fetched();
    write('damaged');
    writeFileSync(at('db2/data/SAMPLE.cfg'), 'state=restore\n');
    writeFileSync(at('db2/fail-restore'), '1');
    for (let attempt = 0; attempt < 2; attempt += 1) program(1, 'restore', 'SAMPLE', archive);
    expect(bash(`tar -xzOf "$ROOT/my backups"/before-restore-* data/SAMPLE.db`).output).toBe('damaged');
    rmSync(at('db2/fail-restore'));
    program(0, 'restore', 'SAMPLE', archive);
    expect(content()).toBe('first');
    expect(backups().join()).not.toContain('before-restore');
  });

  test('backs up every database before an upgrade, in place of the last such backups', () => {
    db2('create database other');
    program(0, 'before_upgrade');
    program(0, 'before_upgrade');
    expect(backups().filter((name) => name.startsWith('before-upgrade'))).toEqual([
      expect.stringContaining('OTHER-20260101T000004Z'),
      expect.stringContaining('SAMPLE-20260101T000005Z'),
    ]);
  });
});
