// A round is one `patch` or `reboot` over its hosts. Each host that it changes has a note until the round has ended, so
// that the run after an interruption knows which hosts it need not reboot again, and which it must still check.

import { dirname } from 'node:path';
import * as z from 'zod';
import type { HostReader, HostWriter } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import { parsedFile } from '../facts/files.js';
import { bootId } from '../facts/system.js';
import { sh } from '../ssh/script.js';

export const ROUND_NOTE = '/var/lib/provision/round.json';

const roundSchema = z.object({
  command: z.string(),
  started: z.iso.datetime(),
  /** The boot id that each host had when the round began. */
  boots: z.record(z.string(), z.string()),
});

export type Round = z.output<typeof roundSchema>;

export const roundNote = parsedFile('note of a patch or reboot', ROUND_NOTE, (text): Round | undefined => {
  try {
    return text === '' ? undefined : roundSchema.parse(JSON.parse(text));
  } catch {
    throw new StepError(`${ROUND_NOTE} is damaged`, { hint: 'Delete it, and run again.' });
  }
});

export async function noteRound({ run }: HostWriter, round: Round): Promise<void> {
  const draft = `${ROUND_NOTE}.new`;
  await run(sh`mkdir -p ${dirname(ROUND_NOTE)}; cat >${draft}; sync ${draft}; mv ${draft} ${ROUND_NOTE}`, {
    stdin: `${JSON.stringify(round)}\n`,
  });
}

export async function hasRebootedIn(round: Round | undefined, { host, read }: HostReader): Promise<boolean> {
  const before = round?.boots[host.name];
  return before !== undefined && before !== (await read(bootId));
}
