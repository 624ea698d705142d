import type { ApplyContext } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import type { Change, Resource } from '../../engine/task.js';
import { containerLog, containerState } from '../../facts/docker-containers.js';
import { sh } from '../../ssh/script.js';
import { runBackupProgram } from './backup/program.js';
import { tarAndGzip } from './backup/tools.js';
import { asInstance, connection, remedyFor, type Connection } from './clp.js';
import { CONTAINER, INSTANCE, type Db2Settings } from './settings.js';
import { START_SECONDS } from './setup.js';

const LOG_HINT = `\`docker logs ${CONTAINER}\` on the host has the whole log.`;

/** Makes the database accept the password. The image's start script sees to that on the first start only. */
export function ready(settings: Db2Settings): Resource {
  return async ({ read }) => {
    const now = await read(connection(settings.database, settings.password.reveal()));
    if (now.state === 'connected') return [];
    failIfStuck(settings, now);
    const repair = repairFor(settings, now);
    const apply: Change['apply'] = (context) => waitUntilReady(context, settings);
    return [repair ? { ...repair, apply } : { summary: 'wait until Db2 accepts a connection', passive: true, apply }];
  };
}

/** Makes the instance run, whatever the state of its database. */
export function instanceRuns(settings: Db2Settings): Resource {
  return async ({ read }) => {
    const now = await read(connection(settings.database));
    if (now.settled && now.state !== 'instance-stopped' && now.state !== 'busy') return [];
    const apply: Change['apply'] = async (host) => {
      const { state } = await waitWhileStarting(host, settings);
      const { container } = await host.read(containerState(CONTAINER));
      if (container?.State.Status !== 'running') throw await exited(host);
      if (state === 'instance-stopped') await startInstance.apply(host);
    };
    const isStopped = now.settled && now.state === 'instance-stopped';
    return [isStopped ? startInstance : { summary: 'wait until Db2 has started', passive: true, apply }];
  };
}

export function failIfStuck({ database }: Db2Settings, now: Connection): void {
  const remedy = remedyFor(now, database);
  if (!remedy) return;
  const hint = remedy.command ? `${remedy.advice} On the host, run \`${remedy.command.source}\`.` : remedy.advice;
  throw new StepError(`${database} accepts no connection: ${now.detail}`, { hint });
}

/** Waits while Db2 is starting. What is wrong after that is left for the caller to find. */
export async function waitWhileStarting(context: ApplyContext, { database }: Db2Settings): Promise<Connection> {
  let now: Connection = { state: 'unavailable', detail: 'no answer', settled: false };
  await context.waitFor('Db2', START_SECONDS, async () => {
    const [{ container }, answer] = await Promise.all([
      context.read(containerState(CONTAINER)),
      context.read(connection(database)),
    ]);
    now = answer;
    const starting = container?.State.Status === 'running' && (!now.settled || now.state === 'busy');
    return !starting || now.detail;
  });
  return now;
}

const startInstance: Change = {
  summary: 'start the Db2 instance',
  apply: ({ run }) => run(asInstance(sh`answer=$(db2start) || { echo "$answer"; [[ $answer = *SQL1026N* ]]; }`)),
};

function repairFor(settings: Db2Settings, { state, settled }: Connection): Change | undefined {
  const { database, password } = settings;
  if (!settled) return undefined;
  if (state === 'instance-stopped') return startInstance;
  if (state === 'backup-pending') {
    return {
      summary: `take the offline backup that ${database} waits for`,
      async apply(host) {
        await host.converge([tarAndGzip]);
        await runBackupProgram(host, settings, 'end_backup_pending', database.toUpperCase());
      },
    };
  }
  if (state === 'no-database') {
    return {
      summary: `create the database ${database}`,
      apply: ({ job }) => job('db2-create', asInstance(sh`db2 create database ${database} || [ $? -lt 4 ]`)),
    };
  }
  if (state !== 'login-refused') return undefined;
  // An expired password is refused in the same words as a wrong one.
  const setPassword = sh`docker exec -i ${CONTAINER} sh -c ${sh`chpasswd && chage -M -1 -E -1 ${INSTANCE}`.source}`;
  return {
    summary: `set the password of ${INSTANCE}`,
    apply: ({ run }) => run(setPassword, { stdin: `${INSTANCE}:${password.reveal()}\n` }),
  };
}

async function exited({ read }: ApplyContext): Promise<StepError> {
  const output = await read(containerLog(CONTAINER));
  return new StepError('the Db2 container exited while it was starting', { output, hint: LOG_HINT });
}

async function waitUntilReady(context: ApplyContext, settings: Db2Settings): Promise<void> {
  const tried = new Set<string>();
  let restartsAtFirst: number | undefined;
  await context.waitFor('Db2', START_SECONDS, async () => {
    const [{ container }, now] = await Promise.all([
      context.read(containerState(CONTAINER)),
      context.read(connection(settings.database, settings.password.reveal())),
    ]);
    if (now.state === 'connected') return true;
    restartsAtFirst ??= container?.RestartCount;
    if (container?.State.Status !== 'running' || container.RestartCount !== restartsAtFirst) {
      throw await exited(context);
    }
    failIfStuck(settings, now);
    const repair = repairFor(settings, now);
    if (!repair) return now.detail;
    if (tried.has(now.state)) {
      throw new StepError(`it did not help to ${repair.summary}`, { output: now.detail, hint: LOG_HINT });
    }
    tried.add(now.state);
    context.progress(repair.summary);
    await repair.apply(context);
    return now.detail;
  });
}
