import { provisionCommand } from '../../cluster/diagnosis.js';
import { DRAINED_NOTE, drainedAmong, isDrained } from '../../cluster/drained.js';
import type { Feature, StatusItem } from '../../cluster/feature.js';
import { HOST_GUARDS } from '../../cluster/guards.js';
import { collect, readOnEach } from '../../cluster/live.js';
import { ROUND_NOTE, roundNote } from '../../cluster/rounds.js';
import type { FleetReader } from '../../engine/context.js';
import { task } from '../../engine/task.js';
import { withChangeOptions } from '../../resources/compose.js';
import { file } from '../../resources/file.js';
import { cordonAbsent, drainCheck, evictPods, markDrained, markInService, startServices } from './drain.js';
import { backInService, endRound, leftoverCordon, resumeRound } from './return.js';
import { downloadUpdates, patch, rebootForUpdates, rebootHost } from './round.js';

/** Db2 outlasts a reset, and so does the drain that has stopped it. */
const resetNotes = task('reset-maintenance', 'Forget a drain, a patch or a reboot', ({ host }) =>
  [ROUND_NOTE, ...(host.roles.includes('db2') ? [] : [DRAINED_NOTE])].map((path) =>
    withChangeOptions({ risk: 'remove' }, file({ path, content: null })),
  ),
);

async function status(fleet: FleetReader): Promise<StatusItem[]> {
  const { inventory, selected } = fleet;
  const [drained, notes] = await Promise.all([drainedAmong(fleet, selected), readOnEach(fleet, selected, roundNote)]);
  const unfinished = [...new Set(notes.map(({ value }) => value.command))];
  return [
    ...(await collect(drained, async (host): Promise<StatusItem[]> => {
      const { name } = host;
      const detail = (await isDrained({ ...fleet, ...fleet.on(host) }))
        ? `drained, so \`up\` leaves it alone; \`${provisionCommand(inventory, 'uncordon', name)}\` brings it back`
        : `only cordoned, as it was drained while out of reach; \`${provisionCommand(inventory, 'drain', name)}\` does the rest`;
      return [{ kind: 'drained', name, state: 'warning', detail }];
    })),
    ...unfinished.map((command): StatusItem => {
      const detail = `a \`${command}\` has begun and not ended; if it was stopped, run it again`;
      return { kind: 'maintenance', name: inventory.name, state: 'warning', detail };
    }),
  ];
}

export const maintenance: Feature = {
  guards: HOST_GUARDS,
  tasks: [
    ...[drainCheck, evictPods, markDrained, cordonAbsent, startServices, markInService],
    ...[downloadUpdates, patch, rebootForUpdates, rebootHost, resumeRound, leftoverCordon, backInService, endRound],
  ],
  cleanUp: resetNotes,
  status,
};
