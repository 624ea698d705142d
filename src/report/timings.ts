import type { RunEvent, StepResult } from '../engine/events.js';
import type { Play } from '../engine/task.js';
import { headings, paragraphs, table, type Line } from './lines.js';
import { duration, groupBy } from './words.js';

const SHORTEST_SHOWN_MS = 50;
const MOST_TASKS_SHOWN = 10;

interface StepTime {
  readonly host: string;
  readonly task: string;
  readonly durationMs: number;
}

interface Timings {
  readonly phases: readonly { readonly phase: string; readonly durationMs: number }[];
  /** Each task on the host where it took longest, slowest first. */
  readonly tasks: readonly StepTime[];
  /** The chain of steps, each waiting for the one before, that set the length of the run. */
  readonly criticalPath: readonly StepTime[];
}

function waitsFor(step: StepResult, play: Play | undefined, earlier: StepResult): boolean {
  if (earlier.host === step.host) return true;
  if (!play || play.tasks[0]?.id !== step.task) return false;
  if (earlier.play !== step.play) return [...(play.needs ?? []), ...(play.after ?? [])].includes(earlier.play);
  const batch = (host: string): number =>
    Math.floor(play.hosts.findIndex(({ name }) => name === host) / (play.rolling ? 1 : (play.serial ?? Infinity)));
  return batch(earlier.host) < batch(step.host);
}

/** `steps` are in the order in which they ended, so the last one that a step waits for is the one that held it up. */
function criticalPath(steps: readonly StepResult[], plays: readonly Play[]): StepResult[] {
  const path: StepResult[] = [];
  let play: Play | undefined;
  for (const step of steps.toReversed()) {
    if (path[0] && !waitsFor(path[0], play, step)) continue;
    path.unshift(step);
    play = plays.find(({ name }) => name === step.play);
  }
  return path;
}

/** Collects a run's events, and works out where its time went. */
export class Stopwatch {
  readonly #marks: { phase: string; at: number }[] = [];
  readonly #steps: StepResult[] = [];

  event(event: RunEvent, at = performance.now()): void {
    if (event.type === 'phase') this.#marks.push({ phase: event.phase, at });
    // Between the plan and the first change the user may be asked for consent, and that wait counts towards no phase.
    if (event.type === 'plan' || event.type === 'summary') this.#marks.push({ phase: '', at });
    if (event.type === 'step') this.#steps.push(event);
  }

  timings(plays: readonly Play[]): Timings {
    const times = (steps: readonly StepResult[]): StepTime[] =>
      steps.filter((step) => step.durationMs > 0).map(({ host, task, durationMs }) => ({ host, task, durationMs }));
    const slowestFirst = this.#steps.toSorted((left, right) => right.durationMs - left.durationMs);
    return {
      phases: this.#marks
        .map(({ phase, at }, index) => ({ phase, durationMs: Math.round((this.#marks[index + 1]?.at ?? at) - at) }))
        .filter(({ phase }) => phase !== ''),
      tasks: times(groupBy(slowestFirst, ({ play, task }) => [play, task]).map(({ first }) => first)),
      criticalPath: times(criticalPath(this.#steps, plays)),
    };
  }
}

export function timingsView({ phases, tasks, criticalPath }: Timings): Line[] {
  const stepTable = (heading: string, steps: readonly StepTime[]): Line[] => {
    const rows = steps
      .filter(({ durationMs }) => durationMs >= SHORTEST_SHOWN_MS)
      .map(({ task, host, durationMs }) => [task, host, duration(durationMs)]);
    return rows.length > 0 ? table([headings(heading, 'HOST', 'TIME'), ...rows]) : [];
  };
  return paragraphs(
    table([headings('PHASE', 'TIME'), ...phases.map(({ phase, durationMs }) => [phase, duration(durationMs)])]),
    stepTable('SLOWEST TASKS', tasks.slice(0, MOST_TASKS_SHOWN)),
    stepTable('CRITICAL PATH', criticalPath),
  );
}
