import { bundleOf } from '../bundle/settings.js';
import { provisionCommand } from '../cluster/diagnosis.js';
import { aroundDisruption, drainCost } from '../cluster/disruption.js';
import { drainedAmong, isDrained } from '../cluster/drained.js';
import { workerOutage } from '../cluster/outage.js';
import type { CheckContext, FleetReader } from '../engine/context.js';
import { Refusal } from '../engine/errors.js';
import type { Summary } from '../engine/events.js';
import type { Fleet } from '../engine/fleet.js';
import { run, type RunRequest } from '../engine/run.js';
import type { Guard, Play } from '../engine/task.js';
import { InputError } from '../inventory/errors.js';
import { hostsWithRole } from '../inventory/model.js';
import { builtInTasks, features } from '../tasks/features.js';
import { roundRequest } from '../tasks/maintenance/round.js';

export interface StartOptions extends Pick<RunRequest, 'plays' | 'check' | 'allow' | 'confirm' | 'approve'> {
  /** The run only tests, so it need not lock the control planes. */
  readonly testsOnly?: boolean;
  /** The run may install from the bundle, which must then be whole before anything is changed. */
  readonly installs?: boolean;
  /** Leave drained hosts alone, apart from those with these names. */
  readonly sparesDrained?: { readonly except: readonly string[] };
}

/** The one way to run plays, for every command and for the API. */
export async function startRun(fleet: Fleet, options: StartOptions): Promise<Summary> {
  const { testsOnly, sparesDrained, installs, ...request } = options;
  const plays = installs && (await bundleOf(fleet.reader)) ? request.plays.map(withWholeBundle) : request.plays;
  const alsoLock = request.check || testsOnly ? [] : hostsWithRole(fleet.reader.inventory, 'control-plane');
  const reasonToSpare: RunRequest['reasonToSpare'] = async (context) => {
    const { inventory, host, selected } = context;
    if (!sparesDrained || sparesDrained.except.includes(host.name) || !(await countsAsDrained(context)))
      return undefined;
    // A test that spared every host would pass without having tested anything.
    if (testsOnly && (await drainedAmong(context, selected)).length === selected.length) return undefined;
    return `it is drained, so it is left alone; \`${provisionCommand(inventory, 'uncordon', host.name)}\` brings it back`;
  };
  const outage = workerOutage(fleet.reader.inventory);
  return run(fleet, { ...request, plays, alsoLock, reasonToSpare, aroundDisruption, outage, drainCost });
}

async function verifyBundle(fleet: FleetReader): Promise<[]> {
  await (await bundleOf(fleet))?.verify().catch((error: unknown) => {
    throw error instanceof InputError ? new Refusal(error.message) : error;
  });
  return [];
}

/** As a guard, it runs only once a change is planned. So a run with nothing to do does not read the whole file. */
const bundleIsWhole: Guard = (context) => context.once(verifyBundle);

function withWholeBundle(play: Play): Play {
  return { ...play, tasks: play.tasks.map((task) => ({ ...task, guards: [bundleIsWhole, ...(task.guards ?? [])] })) };
}

/** Only `patch` and `reboot` ask the API too. That would slow every `up`, which leaves a cordon as it is anyway. */
async function countsAsDrained(context: CheckContext): Promise<boolean> {
  if (context.parameter(roundRequest) === undefined) return isDrained(context);
  return (await drainedAmong(context, [context.host])).length > 0;
}

/** Sections that only their own feature's tasks read. The others, such as `mirrors`, serve any built-in task. */
const PRIVATE_SECTION = /^(db2|addons)(\.|$)/;

/** The inventory keys whose secrets these plays may use, so that adding a worker does not need Db2's password. */
export function secretsFor(plays: readonly Play[]): string[] {
  const ids = new Set(plays.flatMap((play) => (play.hosts.length > 0 ? play.tasks.map((task) => task.id) : [])));
  const anyBuiltIn = [...ids].some((id) => builtInTasks.has(id));
  return features.flatMap(({ sections = [], tasks }) => {
    const runs = tasks.some((task) => ids.has(task.id));
    return sections.map(({ key }) => key).filter((key) => runs || (anyBuiltIn && !PRIVATE_SECTION.test(key)));
  });
}
