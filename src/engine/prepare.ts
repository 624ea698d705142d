import { InputError, type InputProblem } from '../inventory/errors.js';
import type { Fleet } from './fleet.js';
import type { Play } from './task.js';

/** Lets tasks resolve what they can before any connection. Throws the problems of each one's first bad host together. */
export async function prepare(fleet: Fleet, plays: readonly Play[]): Promise<void> {
  const problems: InputProblem[] = [];
  for (const { hosts, tasks } of plays) {
    for (const task of tasks.filter((one) => one.prepare)) {
      for (const host of hosts) {
        try {
          await task.prepare?.(fleet.survey, host);
        } catch (error) {
          if (!(error instanceof InputError)) throw error;
          problems.push(...error.problems.map(({ at, message }) => ({ at, message: `${message} (for ${host.name})` })));
          break;
        }
      }
    }
  }
  if (problems.length > 0) throw new InputError(fleet.redactor.data(problems));
}
