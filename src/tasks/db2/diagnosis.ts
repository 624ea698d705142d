import {
  causesOn,
  hostCommand,
  provisionCommand,
  type Area,
  type Finding,
  type HostExamination,
  type ReportFile,
} from '../../cluster/diagnosis.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { containerLog, containerState, requireDocker, type Container } from '../../facts/docker-containers.js';
import { linesOf } from '../../facts/text.js';
import type { Host, Inventory } from '../../inventory/model.js';
import { sh, type Script } from '../../ssh/script.js';
import { backupHealth } from './backup/health.js';
import { BACKUP_UNIT } from './backup/timer.js';
import { asInstance, connection, remedyFor, type Connection } from './clp.js';
import { dataFolderOf, holdsInstance } from './container.js';
import { describeRoom, LEAST_DISK_MB, roomFor } from './disk.js';
import { clientAddress, CONTAINER, db2Section, INSTANCE, type Db2Settings } from './settings.js';
import { secondsSinceStart, START_SECONDS } from './setup.js';

type Context = FleetReader & HostReader;
type Ailment = Omit<Finding, 'area' | 'host' | 'follows'>;

const FULL_DISK_MB = 16;
const LOG_LINES = 5;
const REPORT_LINES = 2000;

const upCommand = ({ inventory, host }: Context): string => provisionCommand(inventory, 'up', '--limit', host.name);
const lastLog = async ({ read }: Context): Promise<string[]> => linesOf(await read(containerLog(CONTAINER, LOG_LINES)));

/** Why nothing answers on the port, or undefined if something does. */
function portFault(address: string, port: number): Fact<string | undefined> {
  const script = sh`timeout 5 bash -c ${sh`: <>/dev/tcp/${address}/${port}`.source}`;
  return namedFact(
    `answer of Db2 on ${address}:${port}`,
    script,
    ({ code, stderr }) => (code === 0 ? undefined : (linesOf(stderr)[0] ?? 'no answer in 5 s')),
    { codes: 'any', slow: true },
  );
}

async function serverAilment(context: Context, settings: Db2Settings): Promise<Ailment | undefined> {
  const { database, password, port } = settings;
  const address = clientAddress(settings, context.host);
  const [{ known, container }, now] = await Promise.all([
    context.read(containerState(CONTAINER)),
    context.read(connection(database, password.resolved ? password.reveal() : undefined)),
  ]);
  const command = upCommand(context);
  if (!known) return { summary: 'Db2 is down, as Docker is not running', advice: '`up` starts both.', command };
  if (!container) return { summary: `there is no container ${CONTAINER}`, advice: '`up` creates it.', command };
  if (container.State.Status !== 'running') return containerAilment(context, container);
  if (now.state !== 'connected') return databaseAilment(context, settings, now);
  const fault = await context.read(portFault(address, port));
  if (!fault) return undefined;
  const advice = `\`up\` publishes the port if the container does not. Otherwise a packet filter on the host blocks it, or Docker's own rules were flushed and Docker needs a restart.`;
  return { summary: `Db2 runs, but nothing answers on ${address}:${port}`, evidence: [fault], advice, command };
}

async function containerAilment(context: Context, container: Container): Promise<Ailment> {
  const { State } = container;
  const folder = dataFolderOf(container);
  const [log, hasData] = await Promise.all([lastLog(context), !folder || holdsInstance(context, folder)]);
  const evidence = [`${State.Status}, with exit code ${State.ExitCode}`, ...linesOf(State.Error ?? ''), ...log];
  const command = upCommand(context);
  if (State.OOMKilled) {
    const advice = "Raise db2.memory, or lower Db2's INSTANCE_MEMORY. Then run `up`.";
    return { summary: "Db2's container ran out of memory", evidence, advice, command };
  }
  if (State.Status === 'restarting') {
    const advice = 'Mend what its log names, such as a value in db2.env. Then run `up`.';
    return { summary: "Db2's container keeps exiting", evidence, advice, command };
  }
  if (!hasData) {
    const advice = 'Mount the disk that holds it, or move it back. Then run `up`.';
    return { summary: `Db2 is stopped, and its data is not in ${folder}`, evidence, advice, command };
  }
  return { summary: `Db2's container is ${State.Status}`, evidence, advice: '`up` starts it.', command };
}

async function databaseAilment(context: Context, { database }: Db2Settings, now: Connection): Promise<Ailment> {
  const onHost = (script: Script): string => hostCommand(context.inventory, context.host.name, script);
  const evidence = [now.detail];
  const readLog = {
    advice: "The container's log tells more.",
    command: onHost(sh`docker logs --tail 100 ${CONTAINER}`),
  };
  if (!now.settled) {
    const seconds = await context.read(secondsSinceStart);
    return seconds > START_SECONDS
      ? { summary: `Db2 has been starting for ${Math.floor(seconds / 60)} minutes`, evidence, ...readLog }
      : { summary: 'Db2 is still starting', evidence, advice: 'A first start takes several minutes.', warning: true };
  }
  const command = upCommand(context);
  const mendedByUp: Partial<Record<Connection['state'], Ailment>> = {
    'instance-stopped': { summary: 'the Db2 instance is stopped', advice: '`up` starts it.', command },
    'no-database': {
      summary: `Db2 has no database ${database}`,
      advice: 'If db2.database is right, restore it with `provision db2 restore`, or have `up` create an empty one.',
      command,
    },
    'backup-pending': {
      summary: `${database} accepts no connection until it is backed up`,
      advice: '`up` takes that backup.',
      command,
    },
    'login-refused': { summary: `Db2 refuses the password of ${INSTANCE}`, advice: '`up` sets it.', command },
  };
  const remedy = remedyFor(now, database);
  const wayOut = remedy ? { advice: remedy.advice, command: remedy.command && onHost(remedy.command) } : readLog;
  return { evidence, ...(mendedByUp[now.state] ?? { summary: `${database} accepts no connection`, ...wayOut }) };
}

async function diskAilment(context: Context, { dataDir }: Db2Settings): Promise<Ailment | undefined> {
  const room = await roomFor(context, dataDir);
  if (room.freeMb >= LEAST_DISK_MB) return undefined;
  const warning = room.freeMb >= FULL_DISK_MB;
  return {
    summary: `the disk of Db2's data is ${warning ? 'nearly full' : 'full'}`,
    evidence: [describeRoom(room)],
    advice:
      'Enlarge the disk, or lower db2.backup.keep, so that the next backup prunes more logs. Never remove an active log.',
    command: hostCommand(context.inventory, context.host.name, sh`du -xh --max-depth=2 ${dataDir}`),
    warning,
  };
}

async function backupAilment(context: Context, settings: Db2Settings): Promise<Ailment | undefined> {
  const { last, fault } = await backupHealth(context, settings);
  if (!fault) return undefined;
  const onHost = (script: Script): string => hostCommand(context.inventory, context.host.name, script);
  const circular = `db2 update db cfg for ${settings.database} using LOGARCHMETH1 OFF`;
  const wayOut = {
    'no-timer': { advice: '`up` starts the timer.', command: upCommand(context) },
    circular: { advice: '`up` has it archive its logs, which takes one offline backup.', command: upCommand(context) },
    failed: {
      advice: 'Mend what it names, and take a backup now.',
      command: onHost(sh`systemctl start ${BACKUP_UNIT}`),
    },
    'not-pruned': {
      advice:
        'Unless backups of your own prune them, switch db2.backup on, or have it log circularly from its next start.',
      command: onHost(sh`docker exec ${CONTAINER} su - ${INSTANCE} -c ${circular}`),
    },
  }[fault.kind];
  const summary = fault.kind === 'not-pruned' ? "Db2's archived logs grow without limit" : 'Db2 is not being backed up';
  return { summary, evidence: [fault.text, last], ...wayOut, warning: true };
}

function examination(
  subject: string,
  find: (context: Context, settings: Db2Settings) => Promise<Ailment | undefined>,
  causes: Area[],
): HostExamination {
  return {
    subject,
    on: (host) => host.roles.includes('db2'),
    async examine(context) {
      const settings = context.inventory.get(db2Section);
      const ailment = settings && (await find(context, settings));
      const host = context.host.name;
      return ailment ? [{ area: 'db2', host, follows: causesOn(host, ...causes), ...ailment }] : [];
    },
  };
}

export const db2Examinations: readonly HostExamination[] = [
  examination("Db2's disk", diskAilment, ['disk']),
  examination('Db2', serverAilment, ['disk', 'containerd', 'docker']),
  examination("Db2's backups", backupAilment, ['disk', 'docker']),
];

export function db2ReportFiles(host: Host, inventory: Inventory): ReportFile[] {
  const settings = inventory.get(db2Section);
  if (!settings || !host.roles.includes('db2')) return [];
  // The container's environment holds the password, so only these parts are printed.
  const parts = ['Config.Image', 'State', 'RestartCount', 'HostConfig.Memory', 'HostConfig.PortBindings', 'Mounts'];
  const format = parts.map((part) => `${part}: {{json .${part}}}{{println}}`).join('');
  const home = `${settings.dataDir}/config/${INSTANCE}`;
  return [
    {
      file: 'logs/db2.log',
      script: sh`${requireDocker}; docker logs --timestamps --tail ${REPORT_LINES} ${CONTAINER}`,
    },
    {
      // The instance user owns these folders, and find follows none of its links.
      file: 'logs/db2diag.log',
      script: sh`find ${home} -maxdepth 4 -type f -name db2diag.log -exec tail -v -n ${REPORT_LINES} {} +`,
    },
    { file: 'logs/db2-backup.log', script: sh`journalctl --no-pager -n ${REPORT_LINES} -u ${BACKUP_UNIT}` },
    {
      file: 'db2/container.txt',
      script: sh`${requireDocker}; docker container inspect --format ${format} ${CONTAINER}`,
    },
    { file: 'db2/instance.txt', script: sh`${requireDocker}; timeout 20 ${asInstance(sh`db2level; db2 get dbm cfg`)}` },
  ];
}
