import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { cachePath } from './paths.js';

/** Does `work` under a lock shared by all processes. The lock frees itself when this process dies. */
export async function locked<T>(name: string, work: () => Promise<T>): Promise<T> {
  await mkdir(cachePath('locks'), { recursive: true });
  const holder = spawn('flock', [cachePath('locks', name), '-c', 'echo; cat'], { stdio: ['pipe', 'pipe', 'inherit'] });
  await new Promise((resolve, reject) => {
    holder.stdout.once('data', resolve);
    once(holder, 'exit').then(() => reject(new Error(`Could not take the lock ${name}.`)), reject);
  });
  try {
    return await work();
  } finally {
    holder.stdin.end();
  }
}
