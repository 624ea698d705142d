import { setTimeout as sleep } from 'node:timers/promises';
import type { Host } from '../inventory/model.js';
import type { Command, CommandResult } from '../ssh/connection.js';
import { checkedScript, sh, type Script } from '../ssh/script.js';
import type { HostWriter, RunOptions } from './context.js';
import { lastLines, StepError } from './errors.js';
import type { Fleet } from './fleet.js';
import { jobCommand, jobLog } from './jobs.js';
import { download, upload, type TransferHost } from './transfer.js';

const COMMAND_SECONDS = 300;
const JOB_SECONDS = 1800;
const LONGEST_RETRY_PAUSE_SECONDS = 10;
const TIMEOUT_EXIT_CODE = 124;

/** The step on whose behalf commands run. It may be another host's. */
export interface Origin {
  readonly host: string;
  readonly task: string;
}

export function hostWriter(fleet: Fleet, host: Host, origin: Origin): HostWriter {
  const machine = fleet.machine(host);
  const where = host.name === origin.host ? '' : ` on ${host.name}`;
  const announce = ({ source }: Script): void =>
    fleet.emit({ type: 'command', ...origin, text: source.trim().split('\n')[0] + where });

  async function succeed(what: string, command: Command, seconds: number, options: RunOptions): Promise<string> {
    const deadline = performance.now() + (options.retry?.seconds ?? 0) * 1000;
    for (let pause = 1; ; pause = Math.min(pause * 2, LONGEST_RETRY_PAUSE_SECONDS)) {
      const result = await machine.write(command);
      if (result.code === 0) return result.stdout.toString();
      // Masked before it is cut, so that no secret is cut in two.
      const output = fleet.redactor.text(result.stdout.toString() + result.stderr);
      const passing = !options.retry?.unless?.test(output) && options.retry?.on.exec(output);
      if (!passing || performance.now() >= deadline) {
        throw new StepError(options.failure ? options.failure + where : `${what}${where} ${ending(result, seconds)}`, {
          output: lastLines(output),
          hint: options.hint,
        });
      }
      fleet.emit({ type: 'progress', ...origin, text: `trying again in ${pause} s: ${passing[0]}` });
      await sleep(pause * 1000, undefined, { signal: fleet.signal });
    }
  }

  const writer: HostWriter = {
    ...fleet.hostReader(host, true),
    attempt(script, { stdin, timeoutSeconds = COMMAND_SECONDS } = {}) {
      announce(checkedScript('attempt', script));
      return machine.write({ script, stdin, timeoutSeconds });
    },
    run(script, options = {}) {
      const { stdin, timeoutSeconds = COMMAND_SECONDS } = options;
      announce(checkedScript('run', script));
      const command = { script: sh`set -euo pipefail; ${script}`, stdin, timeoutSeconds };
      return succeed('a command', command, timeoutSeconds, options);
    },
    job(name, script, options = {}) {
      const { timeoutSeconds = JOB_SECONDS, hint = '' } = options;
      announce(checkedScript('job', script));
      const command = {
        ...jobCommand(name, script, timeoutSeconds),
        timeoutSeconds: timeoutSeconds + 60,
        onLine: (line: string): void => fleet.emit({ type: 'output', ...origin, line }),
      };
      const fullHint = `${hint} The whole output is in ${jobLog(name)} on ${host.name}.`.trim();
      return succeed(name, command, timeoutSeconds, { ...options, hint: fullHint });
    },
    upload: (local, remote, options = {}) => upload(transferHost, local, remote, options),
    download: (remote, local) => download(transferHost, remote, local),
    disconnect: () => machine.disconnect(),
  };
  const transferHost: TransferHost = {
    ...writer,
    openSftp: async () => (await machine.shell()).openSftp?.().catch(() => undefined),
    progress: (text) => fleet.emit({ type: 'progress', ...origin, text: text + where }),
  };
  return writer;
}

function ending({ code, timedOut }: CommandResult, seconds: number): string {
  return timedOut || code === TIMEOUT_EXIT_CODE ? `did not end within ${seconds} s` : `failed with exit code ${code}`;
}
