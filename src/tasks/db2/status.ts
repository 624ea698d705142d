import type { HostReader, Survey } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { containerState } from '../../facts/docker-containers.js';
import type { StatusItem } from '../feature.js';
import { connection } from './clp.js';
import { clientAddress, CONTAINER, db2Section, type Db2Settings } from './settings.js';

type Health = Pick<StatusItem, 'state' | 'detail'>;

const failed = (detail: string): Health => ({ state: 'failed', detail });

async function health({ read, host }: HostReader, settings: Db2Settings): Promise<Health> {
  const [{ known, container }, { state, detail, settled }] = await Promise.all([
    read(containerState(CONTAINER)),
    read(connection(settings.database)),
  ]);
  if (!known) return failed('Docker is not running');
  if (!container) return failed(`there is no container ${CONTAINER}`);
  if (container.State.Status !== 'running') return failed(`the container is ${container.State.Status}`);
  if (state !== 'connected') return settled ? failed(detail) : { state: 'warning', detail: `starting: ${detail}` };
  return {
    state: 'ok',
    detail: `${settings.database} on ${clientAddress(settings, host)}:${settings.port}, ${detail}`,
  };
}

/** It needs no password. */
export async function db2Status(survey: Survey): Promise<StatusItem[]> {
  const settings = survey.inventory.get(db2Section);
  if (!settings) return [];
  const hosts = survey.selected.filter((host) => host.roles.includes('db2'));
  return Promise.all(
    hosts.map(async (host) => ({
      kind: 'db2',
      name: host.name,
      ...((await ifReachable(health(survey.on(host), settings))) ?? failed('the host is unreachable')),
    })),
  );
}
