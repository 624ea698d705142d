import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { provisionCommand } from '../../cluster/diagnosis.js';
import type { StepResult } from '../../engine/events.js';
import { InputError } from '../../inventory/errors.js';
import type { Inventory } from '../../inventory/model.js';
import { release } from '../../package-root.js';
import { filesOf } from '../../playbook/load.js';
import type { Playbook } from '../../playbook/select.js';
import { historyFolder, runNumbers } from '../../report/history/format.js';
import { readRun } from '../../report/history/read.js';
import { styled } from '../../report/lines.js';
import { failureLines } from '../../report/problems.js';
import { EXIT, type ExitCode, type Invocation } from '../invocation.js';
import type { PlayOptions } from '../run-plays.js';
import type { Session } from '../session.js';
import { differences } from './compare.js';
import { PLAN_FORMAT, PLAN_VERSION, savedSteps, writePlan, type SavedPlan, type SavedStep } from './file.js';
import { inputDigests } from './inputs.js';

export { readPlan, requirePlanTarget } from './file.js';

const MOST_LINES = 20;

/** Saves what a plan finds, if the plan is whole. */
export async function planAndSave(
  session: Session,
  file: string,
  playbook: Playbook,
  plan: (options: PlayOptions) => Promise<ExitCode>,
): Promise<ExitCode> {
  const { inventory, terminal, flags } = session;
  let found: readonly StepResult[] = [];
  const code = await plan({
    approve: (steps) => {
      found = steps;
      return Promise.resolve(true);
    },
  });
  if (code !== EXIT.done && code !== EXIT.drift) {
    terminal.err.line('No plan was saved, as this one is incomplete.');
    return code;
  }
  const id = randomUUID();
  await writePlan(file, {
    format: PLAN_FORMAT,
    version: PLAN_VERSION,
    id,
    created: new Date().toISOString(),
    release: release(),
    inventory: inventory.file,
    bundle: flags.bundle,
    selection: { limit: flags.limit, tags: flags.tags?.slice(), skipTags: flags.skipTags?.slice() },
    digests: await inputDigests(inventory, filesOf(playbook), id),
    steps: savedSteps(found),
  });
  terminal.err.line(`Saved the plan. To apply it: ${provisionCommand(inventory, 'up', '--plan', file)}`);
  return code;
}

/** The command line with the plan's inventory, bundle, `--limit` and tags, where it names none of its own. */
export function withPlanSelection(invocation: Invocation, { selection, inventory, bundle }: SavedPlan): Invocation {
  const { flags, args } = invocation;
  const names = { limit: '--limit', tags: '--tags', skipTags: '--skip-tags' } as const;
  for (const key of ['limit', 'tags', 'skipTags'] as const) {
    const saved = selection[key];
    if (flags[key] === undefined || String(flags[key]) === String(saved)) continue;
    const then = saved === undefined ? `without ${names[key]}` : `with ${names[key]} ${String(saved)}`;
    throw new InputError(`the plan was made ${then}; leave the flag out, or make a new plan`);
  }
  const namesNone = args.length === 0 && flags.inventory === undefined;
  return {
    ...invocation,
    args: namesNone ? [inventory] : args,
    flags: { ...flags, ...selection, bundle: flags.bundle ?? bundle },
  };
}

/** Whether the last run that applied this plan was stopped, or failed. */
async function wasBegun({ file }: Inventory, { id, created }: SavedPlan): Promise<boolean> {
  const folder = historyFolder(file);
  for (const number of existsSync(folder) ? runNumbers(folder).reverse() : []) {
    const run = await readRun(folder, number).catch(() => undefined);
    if (run && run.overview.startedAt < created) break;
    const hasStarted = run?.entries.some(({ type }) => type === 'step-start');
    if (run?.plan === id && hasStarted) return run.overview.outcome !== 'done';
  }
  return false;
}

async function objections(
  session: Session,
  playbook: Playbook,
  plan: SavedPlan,
  steps: readonly StepResult[],
): Promise<string[]> {
  const { settings, files, bundle } = await inputDigests(session.inventory, filesOf(playbook), plan.id);
  const unread = steps.filter(({ error, blocked }) => error ?? blocked);
  const wasRead = ({ host }: SavedStep): boolean => !unread.some((step) => step.host === host);
  return [
    ...(settings === plan.digests.settings ? [] : ["the inventory's hosts, settings or variables have changed"]),
    ...(bundle === plan.digests.bundle ? [] : ['it was made with another bundle, or without one']),
    ...(files === plan.digests.files ? [] : ['a playbook, or a file that it or the inventory names, has changed']),
    ...unread.map(({ host, task, error, reason }) => `${host} ${task}: cannot be planned: ${error?.message ?? reason}`),
    ...differences(
      plan.steps.filter(wasRead),
      savedSteps(steps).filter(wasRead),
      await wasBegun(session.inventory, plan),
    ),
  ];
}

/** The options with which a run goes ahead only if it is the saved plan. */
export function onlyAsPlanned(session: Session, playbook: Playbook, plan: SavedPlan): PlayOptions {
  const { terminal, flags } = session;
  return {
    plan: plan.id,
    async approve(steps) {
      const found = await objections(session, playbook, plan, steps);
      if (found.length === 0) return true;
      const more = found.length > MOST_LINES ? [`and ${found.length - MOST_LINES} more`] : [];
      const message = `the plan of ${plan.created} is out of date`;
      const hint = 'Make a new one with `provision plan --out`, and review it.';
      const lines = [...found.slice(0, MOST_LINES), ...more].map((line) => `- ${line}`);
      terminal.err.print(failureLines(styled('red', 'error: '), { message: [message, ...lines].join('\n'), hint }));
      if (flags.json) terminal.out.json({ type: 'outdated-plan', error: message, hint, differences: found });
      return false;
    },
  };
}
