import type { NextStep } from '../cluster/feature.js';
import { waysToKeep } from '../engine/consent.js';
import type { FleetReader } from '../engine/context.js';
import type { RunEvent } from '../engine/events.js';
import type { RunRequest } from '../engine/run.js';
import { NAMED_RISKS, RISKS, type Play, type Risk } from '../engine/task.js';
import type { Inventory } from '../inventory/model.js';
import { changesView } from '../report/changes.js';
import { jsonLinesReporter } from '../report/json-lines.js';
import { styled } from '../report/lines.js';
import type { Reporter } from '../report/reporter.js';
import { textReporter } from '../report/text.js';
import { startRun, type StartOptions } from '../run/start.js';
import type { Flags } from './flags.js';
import { EXIT, OUTCOME_CODES, type ExitCode } from './invocation.js';
import { askYesOrNo } from './prompts.js';
import { startRecording } from './recording.js';
import type { Session } from './session.js';

/** The risks that `--allow` and `--yes` consent to in advance. */
export function grantedRisks({ allow = [], yes }: Flags): Risk[] {
  return RISKS.filter((risk) => allow.includes(risk) || (yes && !NAMED_RISKS.includes(risk)));
}

type Question = (risks: readonly Risk[], fleet: FleetReader) => Promise<boolean>;

/** Shows the risky changes. On a terminal it asks; elsewhere it names the flag to pass, and declines. */
function consent(
  { flags, terminal, fleet }: Session,
  ask: Question = (risks) => askYesOrNo(terminal, `Go ahead (${risks.join(', ')})?`),
): NonNullable<RunRequest['confirm']> {
  return async (risks, planned) => {
    const steps = planned.map((step) => ({
      ...step,
      changes: step.changes.filter(({ risk }) => risk && risks.includes(risk)),
    }));
    const heading = styled('yellow', 'These changes need your consent:');
    const otherwise = waysToKeep(steps.flatMap(({ changes }) => changes));
    terminal.err.print(['', heading, ...changesView(steps, flags.diff), '', ...otherwise]);
    if (terminal.interactive) {
      return ask(risks, fleet.reader).catch((error: unknown) => {
        // After Ctrl-C the run still ends with its summary.
        if (terminal.signal.aborted) return false;
        throw error;
      });
    }

    const allow = `--allow ${RISKS.filter((risk) => risks.includes(risk) || flags.allow?.includes(risk)).join(',')}`;
    const named = NAMED_RISKS.filter((risk) => risks.includes(risk));
    const other = named.length > 0 ? ` (--yes does not cover ${named.join(' or ')})` : ', or --yes';
    terminal.err.line(`To go ahead, run again with ${allow}${other}.`);
    if (flags.json) {
      const changes = steps.flatMap(({ host, task, changes }) => changes.map((change) => ({ host, task, ...change })));
      const hint = [`Run again with ${allow}.`, ...otherwise].join(' ');
      terminal.out.json({ type: 'consent', risks, hint, changes });
    }
    return false;
  };
}

/** A drained host is left alone, unless `--limit` gives its very name. */
export function unlessNamed({ limit = '' }: Flags): StartOptions['sparesDrained'] {
  return { except: limit.split(/[,:]/).map((term) => term.trim()) };
}

export interface PlayOptions extends Pick<StartOptions, 'sparesDrained' | 'approve' | 'installs'> {
  /** The id of the saved plan that the run applies. */
  readonly plan?: string;
  /** In place of the report as text or as JSON. */
  readonly reporter?: () => Reporter;
  /** Standard output is the command's result, so the run reports on standard error. */
  readonly onStderr?: boolean;
  /** How to ask for consent on a terminal, in place of yes or no. */
  readonly ask?: Question;
  /** The run is a test: it shows what its steps checked, and is not recorded. */
  readonly proofs?: boolean;
  /** Shown if the run succeeds. */
  readonly nextSteps?: (inventory: Inventory) => readonly NextStep[];
}

function openReporters(session: Session, plays: readonly Play[], options: PlayOptions): Reporter[] {
  const { flags, terminal, fleet, inventory } = session;
  const { check, diff, timings, verbose } = flags;
  const nextSteps = check ? undefined : fleet.redactor.data(options.nextSteps?.(inventory));
  const recorder = check || options.proofs ? undefined : startRecording(session, options.plan);
  const report = { plays, check, diff, timings, verbose, nextSteps, proofs: options.proofs, run: recorder?.run };
  const outputs = options.onStderr ? { out: terminal.err, err: terminal.err } : terminal;
  const reporter =
    options.reporter?.() ?? (flags.json ? jsonLinesReporter(outputs.out, report) : textReporter(outputs, report));
  return recorder ? [recorder, reporter] : [reporter];
}

/** Runs plays as the flags ask, with progress, consent, history and a recap. */
export async function runPlays(session: Session, plays: readonly Play[], options: PlayOptions = {}): Promise<ExitCode> {
  const { flags, fleet } = session;
  const { sparesDrained, approve, proofs, installs } = options;
  const granted = grantedRisks(flags);
  const ask = consent(session, options.ask);
  // With a saved plan, the flags cover only the changes in it, as a yes at the prompt does.
  const allow = options.plan ? [] : granted;
  const confirm: typeof ask = async (risks, steps) => {
    const lacking = risks.filter((risk) => !granted.includes(risk));
    return lacking.length === 0 || ask(lacking, steps);
  };
  const request = { plays, check: flags.check, testsOnly: proofs, allow, confirm, sparesDrained, approve, installs };
  // Reporters are opened at the first event, so that a run that stops at bad input is not put in the history.
  let reporters: Reporter[] | undefined;
  const listener = (event: RunEvent): void => {
    reporters ??= openReporters(session, plays, options);
    for (const reporter of reporters) reporter.event(event);
  };

  try {
    const { outcome, hosts } = await session.listening(listener, () => startRun(fleet, request));
    const drifted = Object.values(hosts).some((host) => host.changed > 0);
    return outcome === 'done' && flags.exitCode && drifted ? EXIT.drift : OUTCOME_CODES[outcome];
  } finally {
    for (const reporter of reporters ?? []) await reporter.close?.();
  }
}
