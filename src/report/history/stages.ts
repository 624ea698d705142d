import type { StepId, StepResult } from '../../engine/events.js';
import type { RunEntry } from './format.js';

/** One task on one host in a recorded run. */
export interface Stage extends StepId {
  readonly startedAt: string;
  readonly endedAt?: string;
  /** Absent if the run ended, or was read, while the stage was under way. */
  readonly result?: StepResult;
  /** Its commands, each after `$ `, and what they printed. */
  readonly log: readonly string[];
}

/** Gathers the interleaved entries of a run by stage, in the order in which the stages began. */
export function stagesOf(entries: readonly RunEntry[]): Stage[] {
  const stages: (Stage & { log: string[] })[] = [];
  const open = new Map<string, number>();
  for (const entry of entries) {
    if (!('task' in entry)) continue;
    const { host, task, at } = entry;
    const index = open.get(`${host} ${task}`) ?? stages.length;
    const stage = stages[index];
    if (entry.type === 'command') stage?.log.push(`$ ${entry.text}`);
    else if (entry.type === 'output') stage?.log.push(entry.line);
    else if (entry.type === 'step-start') {
      open.set(`${host} ${task}`, index);
      stages[index] = { host, task, play: entry.play, title: entry.title, startedAt: at, log: [] };
    } else {
      open.delete(`${host} ${task}`);
      const startedAt = new Date(Date.parse(at) - entry.durationMs).toISOString();
      const { play, title } = entry;
      stages[index] = { host, task, play, title, startedAt, endedAt: at, result: entry, log: stage?.log ?? [] };
    }
  }
  return stages;
}
