// Whether a database archives its transaction logs, which an online backup needs.
import { namedFact, type Fact, type FactOutput } from '../../../engine/fact.js';
import type { Change, Resource } from '../../../engine/task.js';
import { containerState } from '../../../facts/docker-containers.js';
import { sh } from '../../../ssh/script.js';
import { asInstance, connection, requireSetupOver } from '../clp.js';
import { CONTAINER, type Db2Settings } from '../settings.js';
import { runBackupProgram } from './program.js';

export interface Logging {
  readonly circular: boolean;
  /** It is circular and has no table of a user, so no client can be at work in it. */
  readonly unused: boolean;
}

function parseLogging({ stdout }: FactOutput): Logging | undefined {
  const method = /\(LOGARCHMETH1\) = (\S+)/.exec(stdout)?.[1];
  return method === undefined ? undefined : { circular: method === 'OFF', unused: /^\s*0\s*$/m.test(stdout) };
}

/** Undefined while Db2 cannot say. */
export function logging(database: string): Fact<Logging | undefined> {
  const query = sh`
    method=$(db2 get database configuration for ${database} | grep -F '(LOGARCHMETH1)')
    echo "$method"
    [[ $method = *'= OFF'* ]] || exit 0
    db2 connect to ${database} >/dev/null && db2 -x "select count(*) from syscat.tables where tabschema not like 'SYS%'"
    db2 terminate >/dev/null`;
  const script = sh`${requireSetupOver}; timeout 100 ${asInstance(query)}`;
  return namedFact(`logging of ${database}`, script, parseLogging, {
    codes: 'any',
    slow: true,
    buffered: true,
    timeoutSeconds: 120,
  });
}

export function logsArchived(settings: Db2Settings): Resource {
  const { database, password } = settings;
  const apply: Change['apply'] = (host) => runBackupProgram(host, settings, 'archive_logs', database.toUpperCase());
  const summary = `have ${database} archive its logs, for online backups`;
  return async ({ read, cannotTell }) => {
    const [now, { container }, { state }] = await Promise.all([
      read(logging(database)),
      read(containerState(CONTAINER)),
      read(connection(database, password.reveal())),
    ]);
    if (!now && state === 'connected') cannotTell(`Db2 does not say how ${database} logs`);
    if (!now) return container ? [] : [{ summary: `${summary}, unless it does`, deferred: true, apply }];
    if (!now.circular) return [];
    if (now.unused) return [{ summary, apply }];
    const outage = 'its clients are cut off for one offline backup';
    return [{ summary: `${summary}: ${outage}`, risk: 'restart', keep: 'db2.backup: false', apply }];
  };
}
