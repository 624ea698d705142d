import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { quote } from 'shell-quote';
import { onTestFinished } from 'vitest';
import { eventually } from '../../../lab/eventually.js';
import { checkout } from '../../../lab/paths.js';

export const DOWN = '\x1b[B';

/** Runs the built CLI on a real pseudo-terminal, which util-linux's `script` provides. */
export function inTerminal(args: string[], home: string) {
  const command = `stty cols 160 rows 50; exec ${quote([process.execPath, join(checkout, 'bin/provision.js'), ...args])}`;
  const env = { PATH: process.env.PATH, HOME: home, TERM: 'xterm', SHELL: '/bin/sh' };
  const child = spawn('script', ['-qefc', command, '/dev/null'], { cwd: home, env });
  onTestFinished(() => void child.kill());
  let raw = '';
  let seen = 0;
  child.stdout.setEncoding('utf8').on('data', (chunk) => (raw += chunk));
  const screen = () => stripVTControlCharacters(raw);

  /** Waits for text that has come since the last keys, then sends more. */
  async function press(prompt: string | RegExp, keys: string) {
    const fresh = () => stripVTControlCharacters(raw.slice(seen));
    const shown = () => (typeof prompt === 'string' ? fresh().includes(prompt) : prompt.test(fresh()));
    await eventually(() => shown() || child.exitCode !== null, { timeoutMs: 120_000, intervalMs: 20 }).catch(
      () => undefined,
    );
    if (!shown()) throw new Error(`The terminal never showed ${prompt}:\n${screen()}`);
    seen = raw.length;
    child.stdin.write(keys);
  }
  return {
    screen,
    press,
    answer: (prompt: string | RegExp, keys = '') => press(prompt, `${keys}\r`),
    exitCode: once(child, 'close').then(([code]) => code),
  };
}
