// Most facts cost a host less than the process that runs them, so the small ones of a batch share one.
import { randomBytes } from 'node:crypto';
import { namedFact, type Fact, type FactOutput, type NamedFactOptions, type Shortcut } from '../engine/fact.js';
import type { CommandResult } from '../ssh/connection.js';
import { sh, type Script } from '../ssh/script.js';

const MARK = `~${randomBytes(12).toString('hex')}`;

const ONE_SHELL: Shortcut = {
  script: (sources) => sh`
    for pv_part in ${sources}; do
      eval "$pv_part"
      printf '%s%s\n' ${MARK} $?
      printf %s ${MARK} >&2
    done`,
  answers({ stdout, stderr }) {
    const complaints = stderr.split(MARK).slice(0, -1);
    const parts = stdout.toString('latin1').split(new RegExp(`${MARK}(\\d+)\n`));
    return complaints.slice(0, Math.floor(parts.length / 2)).map((complaint, place): CommandResult => ({
      code: Number(parts[2 * place + 1]),
      stdout: Buffer.from(parts[2 * place] ?? '', 'latin1'),
      stderr: complaint,
      timedOut: false,
    }));
  },
};

/**
 * As `namedFact`, for a quick script that sets each variable that it reads, and changes no option, trap, descriptor or
 * working directory. An `exit` is safe, but sends it and the facts after it on another round trip.
 */
export function smallFact<T>(
  name: string,
  script: Script,
  parse: (output: FactOutput) => T,
  options?: Pick<NamedFactOptions, 'codes' | 'absent'>,
): Fact<T> {
  return { ...namedFact(name, script, parse, options), shortcut: { way: ONE_SHELL, subject: script.source } };
}
