import type { RunRequest } from '../engine/run.js';
import { RISKS, type Risk } from '../engine/task.js';
import { changesView } from '../report/changes.js';
import { styled } from '../report/lines.js';
import type { Flags } from './flags.js';
import type { Invocation } from './invocation.js';
import { askYesOrNo } from './prompts.js';

export function grantedRisks({ allow = [], yes }: Flags): Risk[] {
  return RISKS.filter((risk) => allow.includes(risk) || (yes && risk !== 'adopt'));
}

export type Question = (risks: readonly Risk[]) => Promise<boolean>;

/** Shows the risky changes. On a terminal it asks; elsewhere it names the flag to pass, and declines. */
export function consent(
  { flags, terminal }: Invocation,
  ask: Question = (risks) => askYesOrNo(terminal, `Go ahead (${risks.join(', ')})?`),
): NonNullable<RunRequest['confirm']> {
  return async (risks, planned) => {
    const steps = planned.map((step) => ({
      ...step,
      changes: step.changes.filter(({ risk }) => risk && risks.includes(risk)),
    }));
    terminal.err.print([
      '',
      styled('yellow', 'These changes need your consent:'),
      ...changesView(steps, flags.diff),
      '',
    ]);
    if (terminal.interactive) {
      try {
        return await ask(risks);
      } catch (error) {
        // After Ctrl-C the run still ends with its summary.
        if (terminal.signal.aborted) return false;
        throw error;
      }
    }

    const allow = `--allow ${RISKS.filter((risk) => risks.includes(risk) || flags.allow?.includes(risk)).join(',')}`;
    const other = risks.includes('adopt') ? ' (--yes does not cover adopt)' : ', or --yes';
    terminal.err.line(`To go ahead, run again with ${allow}${other}.`);
    if (flags.json) {
      const changes = steps.flatMap(({ host, task, changes }) => changes.map((change) => ({ host, task, ...change })));
      terminal.out.json({ type: 'consent', risks, hint: `Run again with ${allow}.`, changes });
    }
    return false;
  };
}
