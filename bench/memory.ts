import { installPrograms } from '../lab/machine.js';
import type { Verdict } from './findings.js';
import { timed, type Sample } from './timing.js';

const MEMORY_MB = 300;
const GNU_TIME = '/usr/bin/time';

export async function peakMemory(command: string[]): Promise<Sample & { readonly peakMb: number }> {
  await installPrograms({ [GNU_TIME]: 'time' });
  const sample = await timed([GNU_TIME, '--format=peak %M KB', ...command]);
  return { ...sample, peakMb: Number(/peak (\d+) KB/.exec(sample.output)?.[1]) / 1024 };
}

export function smallEnough(peakMb: number): Verdict {
  return {
    target: `the controller under ${MEMORY_MB} MB`,
    measured: `${peakMb.toFixed(0)} MB`,
    met: peakMb < MEMORY_MB,
  };
}
