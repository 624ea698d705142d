import { join } from 'node:path';
import { checkout, statePath } from '../lab/paths.js';
import { timed, type Sample } from './timing.js';

export const benchPath = (name: string): string => statePath('bench', name);

export const provisionCommand = (...args: string[]): string[] => [
  process.execPath,
  join(checkout, 'bin/provision.js'),
  ...args,
];

export const provision = (...args: string[]): Promise<Sample> => timed(provisionCommand(...args));

export function expectUnchanged(sample: Sample): Sample {
  if (!/nothing to change/i.test(sample.output)) throw new Error(`provision changed something:\n${sample.output}`);
  return sample;
}

/** The shell script does not test the network, so the comparison with it leaves that out. */
export const upWithoutProof = (inventory: string): Promise<Sample> =>
  provision('up', inventory, '--skip-tags', 'network-proof');
