import { nameToRun } from '../../cluster/bundled/docker.js';
import { mirroredImage } from '../../cluster/closed-network.js';
import type { StatusItem } from '../../cluster/feature.js';
import { collect } from '../../cluster/live.js';
import { hostTest } from '../../cluster/proof.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { ifReachable, StepError } from '../../engine/errors.js';
import type { Resource, Resources } from '../../engine/task.js';
import { containerState, requireDocker } from '../../facts/docker-containers.js';
import { fileState } from '../../facts/files.js';
import type { Host } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';
import { backupHealth } from './backup/health.js';
import { asInstance, connectCommands, connection, parseConnection } from './clp.js';
import { hpuFile, type HpuSettings } from './hpu.js';
import { recipeOn } from './image.js';
import { failIfStuck, waitWhileStarting } from './ready.js';
import type { SqlScript } from './script-files.js';
import { loadScripts, scriptProgress } from './scripts.js';
import { clientAddress, CONTAINER, CONTAINER_PORT, db2Section, INSTANCE, type Db2Settings } from './settings.js';

type Health = Pick<StatusItem, 'state' | 'detail'>;

const ok = (detail: string): Health => ({ state: 'ok', detail });
const warning = (detail: string): Health => ({ state: 'warning', detail });
const failed = (detail: string): Health => ({ state: 'failed', detail });

async function serverHealth(fleet: FleetReader, reader: HostReader, settings: Db2Settings): Promise<Health> {
  const { read, host } = reader;
  const [{ known, container }, { state, detail, settled }, recipe] = await Promise.all([
    read(containerState(CONTAINER)),
    read(connection(settings.database)),
    recipeOn(fleet, reader),
  ]);
  if (!known) return failed('Docker is not running');
  if (!container) return failed(`there is no container ${CONTAINER}`);
  if (container.State.Status !== 'running') return failed(`the container is ${container.State.Status}`);
  if (state !== 'connected') return settled ? failed(detail) : warning(`starting: ${detail}`);
  if (typeof recipe === 'string') return warning(recipe);
  const image = recipe?.image ?? (settings.image && mirroredImage(fleet.inventory, settings.image));
  const runs = container.Config.Image;
  if (image && nameToRun(image, runs, false) !== runs) return warning(`it runs ${runs}, not ${image}`);
  return ok(`${settings.database} on ${clientAddress(settings, host)}:${settings.port}, ${detail}`);
}

async function scriptsHealth(host: HostReader, database: string, scripts: SqlScript[]): Promise<Health> {
  const progress = await scriptProgress(host, database, scripts);
  const names = (some: readonly SqlScript[]): string => some.map(({ name }) => name).join(', ');
  if (!progress) return warning(`unknown while ${database} does not answer`);
  if (progress.pending.length > 0) return warning(`not run yet: ${names(progress.pending)}`);
  if (progress.edited.length > 0) return warning(`edited after they ran: ${names(progress.edited)}`);
  return ok(`${scripts.length} of ${scripts.length} have run`);
}

async function backupItem(reader: HostReader, settings: Db2Settings): Promise<Health> {
  const { last, fault } = await backupHealth(reader, settings);
  return fault ? warning(`${fault.text}; ${last}`) : ok(last);
}

async function hpuHealth({ read }: HostReader, { path, destinations }: HpuSettings): Promise<Health> {
  const state = await read(fileState(path));
  if (!state) return failed(`${path} is missing`);
  if (state.mode !== '0600') return warning(`${path} has mode ${state.mode}, not 0600`);
  const found = [...state.content.toString().matchAll(/^\[(.+)\]$/gm)].map(([, type]) => type).join(', ');
  const detail = `${path} has ${found || 'no destination'}`;
  return found === destinations.map(({ type }) => type).join(', ')
    ? ok(detail)
    : warning(`${detail}, unlike the inventory`);
}

/** Db2 trusts its local user, so the status needs no password. */
export async function db2Status(fleet: FleetReader): Promise<StatusItem[]> {
  const settings = fleet.inventory.get(db2Section);
  const hosts = fleet.selected.filter((host) => host.roles.includes('db2'));
  if (!settings || hosts.length === 0) return [];
  const scripts = await loadScripts(fleet);

  return collect(hosts, async (host): Promise<StatusItem[]> => {
    const { name } = host;
    const reader = fleet.on(host);
    const item = async (kind: string, health: Promise<Health>): Promise<StatusItem> => ({
      kind,
      name,
      ...(await health),
    });
    const items = [
      item('db2', serverHealth(fleet, reader, settings)),
      item('db2-backup', backupItem(reader, settings)),
    ];
    if (scripts.length > 0) items.push(item('db2-scripts', scriptsHealth(reader, settings.database, scripts)));
    if (settings.hpu) items.push(item('db2-hpu', hpuHealth(reader, settings.hpu)));
    return (await ifReachable(Promise.all(items))) ?? [{ kind: 'db2', name, ...failed('the host is unreachable') }];
  });
}

const ALIAS = 'PROVTEST';
const REPAIR_HINT = '`provision plan` shows what differs, and `provision up` repairs it.';

/** The command line processor uses TCP only for a database that is catalogued as remote. */
function login(settings: Db2Settings): Resource {
  const { database, password } = settings;
  const script = sh`
    forget() { db2 uncatalog database ${ALIAS}; db2 uncatalog node ${ALIAS}; db2 terminate; }
    forget >/dev/null </dev/null
    { db2 catalog tcpip node ${ALIAS} remote 127.0.0.1 server ${CONTAINER_PORT}
      db2 catalog database ${database} as ${ALIAS} at node ${ALIAS}
      db2 terminate; } >/dev/null </dev/null
    db2 +p
    forget >/dev/null </dev/null`;
  return hostTest(`log in to ${database} as ${INSTANCE} over TCP`, async (context) => {
    failIfStuck(settings, await waitWhileStarting(context, settings));
    const stdin = connectCommands(ALIAS, password.reveal());
    const { stdout } = await context.attempt(sh`${requireDocker}; ${asInstance(script)} 2>&1`, { stdin });
    const { state, detail } = parseConnection(stdout.toString());
    if (state !== 'connected') throw new StepError(`cannot log in to ${database}: ${detail}`, { hint: REPAIR_HINT });
  });
}

function portAnswers(address: string, port: number): Resource {
  return hostTest(`reach ${address}:${port}`, async ({ attempt }) => {
    const { code } = await attempt(sh`: <>/dev/tcp/${address}/${port}`, { timeoutSeconds: 10 });
    if (code !== 0) throw new StepError(`nothing answers on ${address}:${port}`, { hint: REPAIR_HINT });
  });
}

function scriptsHaveRun(database: string): Resource {
  return hostTest(`find every script recorded in ${database}`, async (context) => {
    const { state, detail } = await scriptsHealth(context, database, await context.once(loadScripts));
    if (state !== 'ok') throw new StepError(`db2.scripts: ${detail}`, { hint: REPAIR_HINT });
  });
}

function hpuFileMatches(hpu: HpuSettings): Resource {
  return hostTest(`find the destinations in ${hpu.path}`, async (context) => {
    const differences = await hpuFile(hpu)(context);
    if (differences.length > 0) throw new StepError(`${hpu.path} differs from db2.hpu`, { hint: REPAIR_HINT });
  });
}

export function db2Tests(settings: Db2Settings, host: Host): Resources {
  return [
    login(settings),
    portAnswers(clientAddress(settings, host), settings.port),
    settings.scripts !== undefined && scriptsHaveRun(settings.database),
    settings.hpu && hpuFileMatches(settings.hpu),
  ];
}
