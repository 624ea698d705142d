import { expect, it } from 'vitest';
import { Board } from '../../../src/report/board.js';
import { numbered, step } from './support.js';

function boardOf(hosts: string[]) {
  const board = new Board();
  board.event({ type: 'phase', phase: 'connect', hosts }, 0);
  board.event({ type: 'plan', steps: hosts.flatMap((host) => [step(host, 'one'), step(host, 'two')]) }, 0);
  return board;
}

const start = (host: string) => ({ ...step(host, 'one'), type: 'step-start' }) as const;

it('shows a host’s step, its times and its last line, until it is done', () => {
  const board = boardOf(['node1']);
  board.event(start('node1'), 5000);
  board.event({ type: 'output', host: 'node1', task: 'one', line: '10%\r\x1b[32m90%\x1b[2J' }, 6000);
  board.event({ type: 'output', host: 'node1', task: 'one', line: '' }, 6000);
  expect(board.row('node1', 70_000)).toEqual({
    state: 'working',
    title: 'node1  1:10  [1/2] Title of one (1:05)',
    detail: '90%\\u001b[2J',
  });

  board.event(step('node1', 'one', { changes: [{ summary: 'x' }] }), 71_000);
  board.event(step('node1', 'two'), 72_000);
  expect(board.row('node1', 99_000)).toEqual({ state: 'done', title: 'node1  1:12  2 steps, 1 changed', detail: '' });
});

it('fits 250 hosts into ten rows, failures and the longest steps first', () => {
  const board = boardOf(numbered(250));
  for (const [index, host] of numbered(100).entries()) board.event(start(host), 1000 - index);
  board.event(step('node3', 'one', { error: { message: 'no space left' } }), 2000);
  const { title, detail } = board.overview(10, 3000);
  expect(title).toBe('250 hosts  0:03  99 working, 150 waiting, 0 done, 1 failed');
  const rows = detail.split('\n');
  expect(rows).toHaveLength(10);
  expect(rows.slice(0, 2)).toEqual([
    'node3    0:02  one failed: no space left',
    'node100  0:03  [1/2] Title of one (0:02)',
  ]);
});
