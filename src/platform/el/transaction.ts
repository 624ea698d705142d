import type { HostWriter } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { jobLog } from '../../engine/jobs.js';
import { sh, type Script, type ScriptPart } from '../../ssh/script.js';
import { useProxy } from '../proxy.js';
import { adviceFor, replaceableKeys } from './failures.js';

const JOB = 'dnf';
const LOCKED = /can't create transaction lock|Could not run transaction|holding the yum lock/;
const PASSING_FAULTS = new RegExp(
  [
    'Failed to download (metadata|packages)',
    'Error downloading packages',
    'No more mirrors to try',
    'Cannot retrieve repository metadata',
    'Curl error \\((6|7|18|28|52|56)\\)',
    'Status code: 5\\d\\d',
    LOCKED.source,
  ].join('|'),
);
// These come inside one of the messages above, but trying again does not help.
const LASTING_FAULTS = /Status code: 40[0-7]|Error 40[0-7]|Curl error \(60\)|No space left|more space/;
const RETRY = { on: PASSING_FAULTS, unless: LASTING_FAULTS, seconds: 120 };

const repositoryUrls = sh`grep -sho '[a-z]*://[^[:space:],]*' /etc/yum.repos.d/*.repo`;

/** yum 3 and dnf 4 take the same options for all that is asked of them. */
export function packageManager(words: ScriptPart): Script {
  return sh`manager() { exec "$(command -v dnf || echo yum)" -y ${words}; }
    (${useProxy(repositoryUrls)}; manager)`;
}

interface Failed {
  readonly error: StepError;
  /** The error has only its last lines. */
  readonly log: string;
}

interface TransactionOptions {
  readonly hint?: string;
  /** The packages are on the host, so a failure to read them will not pass. */
  readonly isLocal?: boolean;
}

async function tryJob(
  host: HostWriter,
  script: Script,
  { hint, isLocal }: TransactionOptions,
): Promise<Failed | undefined> {
  try {
    await host.job(JOB, script, { retry: isLocal ? { ...RETRY, on: LOCKED } : RETRY, timeoutSeconds: 3600, hint });
    return undefined;
  } catch (error) {
    if (!(error instanceof StepError)) throw error;
    return { error, log: (await host.attempt(sh`cat ${jobLog(JOB)}`)).stdout.toString() };
  }
}

/**
 * Runs dnf, or yum, so that a lost link cannot cut the transaction. A signing key that has expired is dropped for one
 * more try, in which dnf imports the repository's current copy and checks the packages against that.
 */
export async function transaction(
  host: HostWriter,
  words: ScriptPart,
  options: TransactionOptions = {},
): Promise<void> {
  const script = packageManager(words);
  const dropped = new Set<string>();
  let failed = await tryJob(host, script, options);
  // dnf stops at the first repository whose key is bad, so a second try may name another.
  while (failed) {
    const keys = replaceableKeys(failed.log).filter((id) => !dropped.has(id));
    if (keys.length === 0) throw explained(failed);
    for (const id of keys) dropped.add(id);
    await host.run(sh`rpm -e --allmatches ${keys.map((id) => `gpg-pubkey-${id.toLowerCase()}`)}`);
    failed = await tryJob(host, script, options);
  }
}

function explained({ error, log }: Failed): StepError {
  const advice = adviceFor(log);
  if (!advice) return error;
  return new StepError(error.message, { output: error.output, hint: `${advice} ${error.hint ?? ''}`.trim() });
}
