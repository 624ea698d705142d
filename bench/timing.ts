import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';

export interface Sample {
  readonly seconds: number;
  readonly output: string;
}

export interface Contender {
  /** Not timed. */
  readonly before?: () => Promise<unknown>;
  readonly run: () => Promise<Sample>;
}

export interface Series {
  readonly name: string;
  readonly median: number;
  readonly seconds: readonly number[];
}

/** From the start of a command to its exit. One that fails has no time worth keeping. */
export async function timed([program = '', ...args]: string[], cwd?: string): Promise<Sample> {
  const started = performance.now();
  const child = spawn(program, args, { cwd, stdio: ['ignore', 'pipe', 'pipe'] });
  const streams = Promise.all([text(child.stdout), text(child.stderr)]);
  const [code] = (await once(child, 'exit')) as [number | null];
  const seconds = (performance.now() - started) / 1000;
  const output = (await streams).join('');
  if (code !== 0) throw new Error(`${[program, ...args].join(' ')} exited with ${code}:\n${output.slice(-6000)}`);
  return { seconds, output };
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = sorted.slice(Math.ceil(sorted.length / 2) - 1, Math.floor(sorted.length / 2) + 1);
  return middle.reduce((sum, value) => sum + value, 0) / middle.length;
}

/** Contenders take turns, so that a slow spell of the machine falls on them all. */
export async function inTurn<Name extends string>(
  runs: number,
  contenders: Record<Name, Contender>,
): Promise<Record<Name, Series>> {
  const entries = Object.entries<Contender>(contenders).map(([name, one]) => ({ name, one, seconds: [] as number[] }));
  for (let round = 0; round < runs; round++) {
    for (const { name, one, seconds } of entries) {
      await one.before?.();
      const sample = await one.run();
      seconds.push(sample.seconds);
      if (sample.seconds > 2) console.error(`  ${name}: ${sample.seconds.toFixed(1)} s`);
    }
  }
  const series = entries.map(({ name, seconds }) => [name, { name, seconds, median: median(seconds) }]);
  return Object.fromEntries(series) as Record<Name, Series>;
}
