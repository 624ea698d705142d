import pLimit from 'p-limit';
import { StepError } from '../../engine/errors.js';
import type { RunEvent } from '../../engine/events.js';
import { Tally } from '../../engine/tally.js';
import { ADMIN_CONF } from '../../facts/kubectl.js';
import { InputError } from '../../inventory/errors.js';
import type { Host } from '../../inventory/model.js';
import { execReporter, type Printed } from '../../report/exec.js';
import { TooMuchOutput, type Command } from '../../ssh/connection.js';
import { sh, trusted, type Script } from '../../ssh/script.js';
import { OUTCOME_CODES, type ExitCode, type Invocation } from '../invocation.js';
import { hostsMatching, openProject } from '../project.js';
import { startRecording } from '../recording.js';
import { withSession, type Session } from '../session.js';

const OUTPUT_LIMIT_MB = 16;
const OUTPUT_HINT = 'Narrow it with tail or grep, or send it to a file on the host.';

/** Root has no kubeconfig of its own on a control plane. */
const FIND_KUBECONFIG = sh`[ -e ~/.kube/config ] || [ ! -e ${ADMIN_CONF} ] || export KUBECONFIG=${ADMIN_CONF}`;

/** One word is a line of shell. Several are a program and its arguments, each kept as it was given. */
function scriptOf(words: readonly string[]): Script {
  const [first = ''] = words;
  if (!first.trim()) throw new InputError('the command is empty');
  return words.length === 1 ? trusted(first) : sh`${words}`;
}

/**
 * `exec` takes no lock, so that hosts can be looked at while a run is changing them. The history gets the command and its
 * results but not its output, which may hold secrets that were never resolved and so cannot be masked.
 */
async function runEverywhere(session: Session, command: Command): Promise<ExitCode> {
  const { fleet, selected, flags, terminal } = session;
  const tally = new Tally(fleet, selected);
  const printed = new Map<string, Printed>();
  const recorder = startRecording(session);
  const reporter = execReporter(terminal, printed, { json: flags.json, run: recorder.run });

  async function runOn(host: Host): Promise<void> {
    const id = { host: host.name, play: 'exec', task: 'exec', title: 'Run a command' };
    const started = performance.now();
    let error: unknown;
    try {
      const shell = await fleet.machine(host).shell();
      fleet.emit({ type: 'step-start', ...id });
      const { code, timedOut, ...streams } = await shell.run(command);
      const stdout = fleet.redactor.text(streams.stdout.toString());
      const stderr = fleet.redactor.text(streams.stderr);
      printed.set(host.name, { code, stdout, stderr });
      if (timedOut) error = new StepError(`did not end within ${command.timeoutSeconds} s (see --task-timeout)`);
      else if (code !== 0) error = new StepError(`exit code ${code}`);
    } catch (fault) {
      error = fault instanceof TooMuchOutput ? new StepError(fault.message, { hint: OUTPUT_HINT }) : fault;
    }
    const ran = { summary: 'run the command', apply: () => Promise.resolve() };
    tally.record(host, id, { changes: error ? [] : [ran], error }, Math.round(performance.now() - started));
    printed.delete(host.name);
  }

  const listener = (event: RunEvent): void => [recorder, reporter].forEach((each) => each.event(event));
  const { outcome } = await session.listening(listener, async () => {
    const limit = pLimit(fleet.forks);
    await Promise.all(selected.map((host) => limit(runOn, host)));
    return tally.finish(fleet.signal.aborted ? 'interrupted' : undefined);
  });
  await recorder.close?.();
  return OUTCOME_CODES[outcome];
}

export async function exec(invocation: Invocation<{ taskTimeout: number }>): Promise<ExitCode> {
  const [pattern = '', ...words] = invocation.args;
  const command = {
    script: scriptOf(words),
    setUp: FIND_KUBECONFIG,
    timeoutSeconds: invocation.flags.taskTimeout,
    outputLimitMb: OUTPUT_LIMIT_MB,
  };
  const project = await openProject(invocation, []);
  const limit = new Set(project.selected);
  const selected = hostsMatching(project.inventory, pattern).filter((host) => limit.has(host));
  if (selected.length === 0) throw new InputError(`--limit leaves none of the hosts that match "${pattern}"`);
  return withSession({ ...project, selected }, { discover: false }, (session) => runEverywhere(session, command));
}
