import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import { historyFolder, runFile } from '../../../src/report/history/format.js';
import { readRun } from '../../../src/report/history/read.js';
import { recordRun } from '../../../src/report/history/record.js';
import { runJson, runView } from '../../../src/report/history/view.js';
import { step, text } from './support.js';

// Every later release must open this file. Add a fixture for a new format; never edit this one.
const format1 = readFileSync(new URL('history-format-1.jsonl', import.meta.url), 'utf8');
const about = { command: 'up', release: '0.1.0' };

let root: string;
beforeEach(() => void (root = mkdtempSync(join(tmpdir(), 'history-'))));
afterEach(() => rmSync(root, { recursive: true }));

function read(content: string) {
  writeFileSync(runFile(root, 7), content);
  return readRun(root, 7);
}

function record(name: string, warnings: string[] = []) {
  writeFileSync(join(root, name), '');
  return recordRun(join(root, name), about, (message) => warnings.push(message));
}

describe('format 1', () => {
  it('is shown with each stage’s start, end, result and output', async () => {
    expect(text(runView(await read(format1)))).toBe(`Run 7: provision up inventory.yml --yes
By admin@laptop at 2026-12-01 10:00:00 UTC: failed, 5.0 s

START     END       HOST   TASK      RESULT
10:00:01  10:00:01  node1  hostname  unchanged
10:00:01  10:00:03  node1  swap      changed
    ~ edit /etc/fstab
    | $ swapoff -a
10:00:01  10:00:05  node2  docker    failed
    | No match for argument

warning: node2: the clock is 3 s ahead

docker failed on node2: dnf failed with exit code 1
  | No match for argument
  Next: Check the repo.

HOST   CHANGED  UNCHANGED  SKIPPED  FAILED
node1  1        1          0        0
node2  0        0          0        1`);
  });

  it('reads as interrupted when it is cut at any byte after its first line', async () => {
    for (let length = format1.indexOf('\n'); length < format1.length - 1; length += 37) {
      expect((await read(format1.slice(0, length))).overview.outcome).toBe('interrupted');
    }
  });

  it('names the stages that a killed run left unfinished', async () => {
    expect(runJson(await read(format1.split('\n').slice(0, 8).join('\n')))).toMatchObject({
      durationMs: 3000,
      steps: [{ status: 'unchanged' }, { status: 'changed' }, { task: 'docker', status: 'unfinished' }],
    });
  });
});

it('says which release a later format needs', async () => {
  const later = format1.replace('"version":1', '"version":2').replace('0.1.0', '3.0.0');
  await expect(read(later)).rejects.toThrow('format 2, which needs provision 3.0.0 or later');
});

describe('recording', () => {
  it('numbers the runs of each inventory, also while others are open', () => {
    const recorders = ['a.yml', 'a.yml', 'b.yml', 'a.yml'].map((name) => record(name));
    expect(recorders.map(({ run }) => run)).toEqual([1, 2, 1, 3]);
    recorders.forEach((recorder) => recorder.close?.());
  });

  it('writes each event at once, for the owner alone', async () => {
    const recorder = record('a.yml');
    recorder.event(step('node1', 'swap', { changes: [{ summary: 'edit' }] }));
    const folder = join(root, '.provision/history/a.yml');
    expect((await readRun(folder, 1)).overview).toMatchObject({ outcome: 'running', changed: 1, command: 'up' });
    expect([folder, runFile(folder, 1)].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    recorder.close?.();
  });

  it('keeps the history with the file that a link points to', () => {
    mkdirSync(join(root, 'sites'));
    writeFileSync(join(root, 'sites/prod.yml'), '');
    symlinkSync('sites/prod.yml', join(root, 'inventory.yml'));
    expect(historyFolder(join(root, 'inventory.yml'))).toMatch(/sites\/\.provision\/history\/prod\.yml$/);
  });

  it('keeps no history of an inventory that is not a file', () => {
    const warnings: string[] = [];
    execFileSync('mkfifo', [join(root, 'pipe')]);
    expect(recordRun(join(root, 'pipe'), about, (message) => warnings.push(message)).run).toBeUndefined();
    expect(warnings).toEqual([expect.stringContaining('through a pipe')]);
  });

  it('warns once, and goes on, when the folder cannot be made', () => {
    writeFileSync(join(root, '.provision'), '');
    const warnings: string[] = [];
    const recorder = record('a.yml', warnings);
    recorder.event(step('node1', 'swap'));
    recorder.close?.();
    expect(recorder.run).toBeUndefined();
    expect(warnings).toEqual([expect.stringContaining('not recorded in the history')]);
  });
});
