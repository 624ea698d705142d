import { readFileSync } from 'node:fs';
import { packagePath } from '../../package-root.js';
import type { RunningCommand } from './running-command.js';
import { lines, type Script, sh, trusted } from '../script.js';

/** Each piece counts as a heartbeat, so a long upload on a slow link is not taken for silence. */
const PIECE_BYTES = 512 * 1024;

export function request({ source }: Script): Buffer {
  return Buffer.from(`${Buffer.byteLength(source)}\n${source}`);
}

export function programRequest(parameters: readonly (string | number)[]): Buffer {
  const program = readFileSync(packagePath('templates/ssh/shell.sh'), 'utf8').replace(/^\s*(#.*\n)?/gm, '');
  return request(lines([trusted(program), sh`pv_main ${parameters}`]));
}

function upload(id: number, stdin: string | Buffer = ''): Buffer[] {
  const bytes = typeof stdin === 'string' ? Buffer.from(stdin) : stdin;
  return Array.from({ length: Math.ceil(bytes.length / PIECE_BYTES) }, (_, index) => {
    const piece = bytes.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
    return [request(sh`pv_receive ${id} ${piece.length}`), piece];
  }).flat();
}

export function batchRequests(holders: readonly string[], commands: readonly [number, RunningCommand][]): Buffer[] {
  const slow = commands.filter(([, { inLine }]) => !inLine);
  const quick = commands.filter(([, { inLine }]) => inLine);
  const quickWords = quick.map(([id, { command }]) => [id, command.script.source]);
  return [
    ...holders.map((holder) => request(sh`pv_lock ${holder}`)),
    ...quick.flatMap(([id, { command }]) => upload(id, command.stdin)),
    ...(quick.length > 0 ? [request(sh`pv_quick ${quickWords} &`)] : []),
    ...slow.flatMap(([id, { command }]) => [
      ...upload(id, command.stdin),
      request(sh`pv_slow ${id} ${command.script.source} &`),
    ]),
  ];
}
