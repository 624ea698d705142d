// The file that `plan --out` writes and `up --plan` reads. docs/review.md describes its format.

import { stat } from 'node:fs/promises';
import * as z from 'zod';
import type { StepResult } from '../../engine/events.js';
import { RISKS } from '../../engine/task.js';
import { valueAt } from '../../inventory/data.js';
import { inputError, InputError } from '../../inventory/errors.js';
import { describeFileError, readTextFile } from '../../inventory/text-file.js';
import { release } from '../../package-root.js';
import { requireWritableFolder } from '../output-folder.js';
import { replaceFile } from '../private-file.js';

export const PLAN_FORMAT = 'provision-plan';
export const PLAN_VERSION = 1;

const names = z.array(z.string());

const changeSchema = z.object({
  summary: z.string(),
  diff: z.string().optional(),
  risk: z.enum(RISKS).optional(),
  deferred: z.boolean().optional(),
});

const stepSchema = z.object({ host: z.string(), play: z.string(), task: z.string(), changes: z.array(changeSchema) });

const planSchema = z.object({
  format: z.literal(PLAN_FORMAT),
  version: z.literal(PLAN_VERSION),
  /** Random. It salts the digests, and names the plan in the history. */
  id: z.string(),
  created: z.iso.datetime(),
  release: z.string(),
  inventory: z.string(),
  /** What `--bundle` named. */
  bundle: z.string().optional(),
  selection: z.object({ limit: z.string().optional(), tags: names.optional(), skipTags: names.optional() }),
  digests: z.object({ settings: z.string(), files: z.string(), bundle: z.string().optional() }),
  steps: z.array(stepSchema),
});

export type SavedPlan = z.output<typeof planSchema>;
export type SavedStep = SavedPlan['steps'][number];

/** The steps that would change something, without what only describes them. */
export function savedSteps(steps: readonly StepResult[]): SavedStep[] {
  return steps.filter(({ changes }) => changes.length > 0).map((step) => stepSchema.parse(step));
}

const LARGEST_MB = 200;

export async function readPlan(file: string): Promise<SavedPlan> {
  const text = await readTextFile(file, LARGEST_MB);
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch {
    throw inputError({ file }, 'this is not a whole plan; `provision plan --out` writes one');
  }
  if (valueAt(data, ['format']) !== PLAN_FORMAT) {
    throw inputError({ file }, 'this is not a plan; `provision plan --out` writes one');
  }
  const madeBy = valueAt(data, ['release']);
  if (madeBy !== release()) {
    throw inputError({ file }, `provision ${String(madeBy)} made this plan, and this is ${release()}; make a new plan`);
  }
  const { data: plan, error } = planSchema.safeParse(data);
  if (plan) return plan;
  throw inputError({ file }, `the plan is damaged at ${error.issues[0]?.path.join('.')}; make a new plan`);
}

/** Checked before any connection. Only an earlier plan is replaced, so that a slip cannot cost the inventory. */
export async function requirePlanTarget(file: string): Promise<void> {
  if (!file.trim()) throw new InputError('--out is empty');
  await requireWritableFolder(file);
  const found = await stat(file).catch(() => undefined);
  if (!found) return;
  const isPlan =
    found.isFile() &&
    (found.size === 0 || (await readTextFile(file, LARGEST_MB)).includes(`"format": "${PLAN_FORMAT}"`));
  if (!isPlan) throw inputError({ file }, 'it exists and is not a plan, so it was left as it is; name another file');
}

export function writePlan(file: string, plan: SavedPlan): Promise<void> {
  return replaceFile(file, `${JSON.stringify(plan, undefined, 2)}\n`).catch((error: unknown) => {
    throw inputError({ file }, describeFileError(error));
  });
}
