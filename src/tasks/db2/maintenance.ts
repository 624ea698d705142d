// Db2 cannot move to another host, so it is stopped while its host is drained, and waited for after a reboot.

import { isDrained } from '../../cluster/drained.js';
import { hasRebootedIn, roundNote } from '../../cluster/rounds.js';
import type { HostReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { skip, task, type Resource } from '../../engine/task.js';
import { containerState, type Container } from '../../facts/docker-containers.js';
import { unitState } from '../../facts/units.js';
import { change } from '../../resources/compose.js';
import { isOurs } from '../../resources/container-settings.js';
import { sh } from '../../ssh/script.js';
import { stopInstance } from './clp.js';
import { lastDataDir } from './container.js';
import { failIfStuck, waitWhileStarting } from './ready.js';
import { CONTAINER, db2Section, type Db2Settings } from './settings.js';

/** Undefined where provision runs no Db2, and while Docker is stopped. */
async function ourContainer({ read }: HostReader): Promise<Container | undefined> {
  const { container } = await read(containerState(CONTAINER));
  return container && isOurs(container) ? container : undefined;
}

const startsAtBoot = ({ HostConfig }: Container): boolean => HostConfig.RestartPolicy.Name !== 'no';

export const stopDb2 = task('stop-db2', 'Stop Db2', async (context) => {
  const [now, docker] = await Promise.all([ourContainer(context), context.read(unitState('docker.service'))]);
  if (docker.exists && !docker.active) {
    context.warn('Db2 will start when Docker does; to prevent that, start Docker and run this command again');
    return skip('Docker is not running');
  }
  if (!now || (!now.State.Running && !startsAtBoot(now))) return [];
  const script = sh`docker update --restart=no ${now.Id} >/dev/null
    ( ${stopInstance} ) || true
    docker stop ${now.Id} >/dev/null`;
  return change({
    summary: 'stop Db2, which ends its connections, and keep it stopped until `provision uncordon`',
    risk: 'restart',
    apply: ({ job }) => job('db2-stop', script),
  });
});

/** It asks as Db2's own user, so that it needs no password. */
function answers(settings: Db2Settings): Resource {
  return change({
    summary: 'wait until Db2 accepts a connection',
    passive: true,
    async apply(host) {
      const now = await waitWhileStarting(host, settings);
      failIfStuck(settings, now);
      if (now.state === 'connected') return;
      throw new StepError(`Db2 has not come back: ${now.detail}`, { hint: '`provision doctor` says why.' });
    },
  });
}

export const startDb2 = task('start-db2', 'Start Db2', async (context) => {
  const settings = context.inventory.get(db2Section);
  const [now, docker] = await Promise.all([ourContainer(context), context.read(unitState('docker.service'))]);
  const start = sh`docker update --restart=always ${CONTAINER} >/dev/null; docker start ${CONTAINER} >/dev/null`;
  const isStopped = now ? !now.State.Running || !startsAtBoot(now) : docker.atBoot === 'enabled' && !docker.active;
  return [
    isStopped && change({ summary: 'start Db2, now and at boot', deferred: !now, apply: ({ run }) => run(start) }),
    settings && (now !== undefined || isStopped) && answers(settings),
  ];
});

export const db2IsBack = task('db2-is-back', 'Wait until Db2 is back', async (context) => {
  const { read, host, inventory } = context;
  const settings = inventory.get(db2Section);
  const round = settings && host.roles.includes('db2') ? await read(roundNote) : undefined;
  if (!settings || !round || (await isDrained(context))) return [];
  const [now, wasSetUp, rebooted] = await Promise.all([
    ourContainer(context),
    read(lastDataDir),
    hasRebootedIn(round, context),
  ]);
  // One that the owner has stopped stays so until the next boot.
  return [wasSetUp !== undefined && (rebooted || now?.State.Running) && answers(settings)];
});
