// How a command's output gets from the host to the tasks that use it.
import { namedFact, type Fact, type FactOutput } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';

export const LARGEST_OUTPUT_MB = 1;
export const LARGEST_OUTPUT_BYTES = LARGEST_OUTPUT_MB * 2 ** 20;

export type Stream = 'stdout' | 'stderr';

const NO_OUTPUT = 3;

/** The output of a command with a guard must last, as later runs skip the command and still need what it printed. */
export function outputPath(id: string, lasting: boolean): string {
  return `${lasting ? '/var/lib' : '/run'}/provision/output/${id}`;
}

/** Runs a script to its end, and passes on at most one byte more than the limit from each of its streams. */
export function withLimitedOutput(script: Script): Script {
  const limit = LARGEST_OUTPUT_BYTES + 1;
  return sh`set -o pipefail
    { (set -eu; eval ${script.source}) 2>&1 >&3 3>&- | tail -c ${limit} >&2; } 3>&1 | tail -c ${limit}`;
}

/**
 * Leaves a script's output at `path` if it succeeds, and prints the `shown` streams if it fails. An earlier output goes
 * first, so that it is never taken for this one.
 */
export function keepingOutput(script: Script, path: string, shown: readonly Stream[]): Script {
  const files = { stdout: `${path}.new`, stderr: `${path}.err` };
  const { stdout, stderr } = files;
  return sh`install -d -m 700 "$(dirname ${path})"
    rm -f ${path}
    (umask 077; : >${stdout}; : >${stderr})
    set +e
    (${withLimitedOutput(script)}) >${stdout} 2>${stderr}
    code=$?
    set -e
    if [ "$code" != 0 ]; then cat /dev/null ${shown.map((stream) => files[stream])}; exit "$code"; fi
    mv ${stdout} ${path}`;
}

export function keptOutput(summary: string, path: string): Fact<FactOutput | undefined> {
  const script = sh`[ -e ${path} ] || exit ${NO_OUTPUT}; cat ${path} && cat ${`${path}.err`} >&2`;
  const parse = (output: FactOutput): FactOutput | undefined => (output.code === 0 ? output : undefined);
  return namedFact(`the output of "${summary}"`, script, parse, { codes: [0, NO_OUTPUT] });
}

export function removeOutput(path: string): Script {
  return sh`rm -f ${path} ${`${path}.err`}`;
}
