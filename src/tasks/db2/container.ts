import type { HostReader } from '../../engine/context.js';
import { namedFact } from '../../engine/fact.js';
import type { Resource } from '../../engine/task.js';
import type { Container } from '../../facts/docker-containers.js';
import { parsedFile, pathExists } from '../../facts/files.js';
import type { Host } from '../../inventory/model.js';
import { group } from '../../resources/compose.js';
import type { ContainerSpec } from '../../resources/container.js';
import { isOurs, settingsOf } from '../../resources/container-settings.js';
import { file } from '../../resources/file.js';
import { service } from '../../resources/service.js';
import { unitWord } from '../../resources/service-watch.js';
import { sysctl } from '../../resources/sysctl.js';
import { renderTemplate } from '../../resources/template.js';
import { sh } from '../../ssh/script.js';
import { stopInstance } from './clp.js';
import { BUILT_IMAGE } from './image.js';
import { CONTAINER, CONTAINER_PORT, INSTANCE, STOP_SECONDS, VOLUME, type Db2Settings } from './settings.js';

const DOCKER_DROP_IN = '/etc/systemd/system/docker.service.d/50-provision-db2.conf';
const STOP_UNIT = 'provision-db2-stop.service';

const dataDirIn = (dropIn: string): string | undefined => /^RequiresMountsFor=(.+)$/m.exec(dropIn)?.[1];
/** The data folder of the last run. It is known even when the container is gone. */
export const lastDataDir = parsedFile('Db2 data folder', DOCKER_DROP_IN, dataDirIn);

export function holdsInstance({ read }: HostReader, folder: string): Promise<boolean> {
  return read(pathExists(`${folder}/config/${INSTANCE}`));
}

const dockerUnitChanged = namedFact(
  'whether docker.service needs a reload',
  sh`systemctl show -p NeedDaemonReload docker.service`,
  ({ stdout }) => stdout.includes('=yes'),
);

const dockerUnitReloaded: Resource = async ({ read, earlierChanges }) => {
  const due =
    (await read(dockerUnitChanged)) || (await earlierChanges()).some(({ writes }) => writes?.[DOCKER_DROP_IN]);
  return due ? [{ summary: 'reload systemd', apply: ({ run }) => run(sh`systemctl daemon-reload`) }] : [];
};

/** What Db2 needs of the host to stop cleanly and come back. None of it restarts Docker. */
export function bootAndShutdown({ dataDir }: Db2Settings): Resource {
  const stop = sh`systemctl is-active --quiet docker.service || exit 3; ${stopInstance}; docker stop ${CONTAINER}`;
  const values = { dataDir, stopSeconds: STOP_SECONDS, stopCommand: unitWord(stop.source) };
  return group([
    // Docker may start before the address is up, and does not try again a container whose port it could not bind.
    sysctl('db2', { 'net.ipv4.ip_nonlocal_bind': 1 }),
    file({ path: DOCKER_DROP_IN, content: renderTemplate('db2/docker-drop-in.conf.ejs', values) }),
    file({ path: `/etc/systemd/system/${STOP_UNIT}`, content: renderTemplate('db2/stop.service.ejs', values) }),
    dockerUnitReloaded,
    service({ name: STOP_UNIT, state: 'running', enabled: true }),
  ]);
}

export function dataFolderOf({ Mounts }: Container): string | undefined {
  return Mounts.find(({ Destination }) => Destination === VOLUME)?.Source;
}

interface Occasion {
  /** The container as it is now. */
  readonly now?: Container;
  /** The instance was last run by another image. */
  readonly upgrades?: boolean;
  /** An earlier change loads the image from a bundle. */
  readonly bundled?: boolean;
}

/** What IBM's start script is told for one start. A container keeps these, as taking one away would restart Db2. */
function oneTimeVariables({ backup }: Db2Settings, { now, upgrades }: Occasion): Record<string, string> {
  const given = now && isOurs(now) ? settingsOf(now).env : undefined;
  const circular = given ? given.ARCHIVE_LOGS === 'false' : !backup;
  return {
    ...(circular && { ARCHIVE_LOGS: 'false' }),
    ...((upgrades || given?.UPDATEAVAIL === 'YES') && { UPDATEAVAIL: 'YES' }),
  };
}

export function containerSpec(settings: Db2Settings, host: Host, image: string, occasion: Occasion): ContainerSpec {
  const { password, database, dataDir, port, bindAddress = host.address } = settings;
  return {
    name: CONTAINER,
    image,
    pull: !occasion.bundled && !image.startsWith(BUILT_IMAGE),
    // Db2 records the name of its host, and does not start under another.
    hostname: 'db2server',
    env: {
      ...oneTimeVariables(settings, occasion),
      ...settings.env,
      LICENSE: 'accept',
      DB2INSTANCE: INSTANCE,
      DB2INST1_PASSWORD: password.reveal(),
      DBNAME: database,
    },
    ports: [{ address: bindAddress, host: port, container: CONTAINER_PORT }],
    volumes: [{ source: dataDir, target: VOLUME }],
    privileged: true,
    memoryMb: settings.memory,
    shmMb: 2048,
    stopSeconds: STOP_SECONDS,
    beforeStop: stopInstance,
  };
}
