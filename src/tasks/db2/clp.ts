// Talking to Db2 through its command line processor (CLP), inside the container.
import { namedFact, type Fact } from '../../engine/fact.js';
import { requireDocker } from '../../facts/docker-containers.js';
import { STOPPED } from '../../facts/units.js';
import { sh, type Script } from '../../ssh/script.js';
import { CONTAINER, INSTANCE } from './settings.js';
import { readSetup } from './setup.js';

/** Runs a script as the instance user, with the caller's stdin. The script shows in process lists, and stdin does not. */
export function asInstance(script: Script): Script {
  return sh`docker exec -i ${CONTAINER} su - ${INSTANCE} -c ${script.source}`;
}

export const stopInstance: Script = sh`timeout 100 ${asInstance(sh`db2stop force`)} </dev/null`;

export function sqlText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** For the stdin of `db2 +p`. Without a password, Db2 trusts the local user. */
export function connectCommands(database: string, password?: string): string {
  const login = password === undefined ? '' : ` user ${INSTANCE} using ${sqlText(password)}`;
  return `connect to ${database}${login}\nterminate\n`;
}

const FAULTS = {
  SQL1032N: 'instance-stopped',
  SQL1013N: 'no-database',
  SQL1031N: 'no-database',
  SQL30082N: 'login-refused',
  SQL1035N: 'busy',
  SQL1116N: 'backup-pending',
  SQL1117N: 'rollforward-pending',
  SQL1119N: 'restore-pending',
  SQL0968C: 'disk-full',
} as const;

export interface Connection {
  readonly state: 'connected' | 'in-setup' | 'unavailable' | (typeof FAULTS)[keyof typeof FAULTS];
  /** The server's version, the start script's step, or else Db2's or Docker's message. */
  readonly detail: string;
  /** The image's start script is done, so what is still wrong will not mend itself. */
  readonly settled: boolean;
}

const SETTLED = 'provision: start-up is over';
const IN_SETUP = 'provision: in setup';

export function parseConnection(output: string): Connection {
  if (output.startsWith(IN_SETUP)) {
    return { state: 'in-setup', detail: output.slice(IN_SETUP.length).replace('(*)', '').trim(), settled: false };
  }
  const server = /Database server\s*=\s*(.+)/.exec(output)?.[1];
  if (server) return { state: 'connected', detail: server.trim(), settled: true };
  const message = output.replace(SETTLED, '').trim();
  const [fault, code = ''] = /\b((?:SQL|DB2)\d+[NCE])\b.*(?:\n.+)*/.exec(message) ?? [];
  const detail = (fault ?? message).replace(/\s+/g, ' ') || 'no answer';
  const state = code in FAULTS ? FAULTS[code as keyof typeof FAULTS] : 'unavailable';
  return { state, detail, settled: output.includes(SETTLED) };
}

/** Goes before any use of the database. A connection in mid-setup would be cut, and can make the setup's backup fail. */
export const requireSetupOver: Script = sh`${requireDocker}; ${readSetup}
  [ "$setup" != running ] || { echo ${IN_SETUP} "$step"; exit 0; }`;

export function connection(database: string, password?: string): Fact<Connection> {
  const script = sh`commands=$(cat); ${requireSetupOver}
    [ "$setup" != over ] || echo ${SETTLED}
    printf '%s\n' "$commands" | timeout 50 ${asInstance(sh`db2 +p`)} 2>&1 || true`;
  const options = {
    stdin: connectCommands(database, password),
    codes: [0, STOPPED],
    slow: true,
    buffered: true,
    timeoutSeconds: 120,
  };
  return namedFact(`connection to ${database}`, script, ({ stdout }) => parseConnection(stdout), options);
}

interface Remedy {
  readonly advice: string;
  /** A line of shell for the host. */
  readonly command?: Script;
}

const RESTORE_AGAIN = 'If `provision db2 restore` began it, run that again.';

/** What the administrator must do about a state that neither time nor provision mends. */
export function remedyFor({ state, settled }: Connection, database: string): Remedy | undefined {
  const db2 = (words: string): Script => sh`docker exec ${CONTAINER} su - ${INSTANCE} -c ${`db2 ${words}`}`;
  const remedies: Partial<Record<Connection['state'], Remedy>> = {
    'rollforward-pending': {
      advice: `A restore is not finished. ${RESTORE_AGAIN} Otherwise roll the database forward, once all its transaction logs are in place.`,
      command: db2(`rollforward database ${database} to end of logs and stop`),
    },
    'restore-pending': {
      advice: `A restore was cut short. ${RESTORE_AGAIN} Otherwise repeat its \`db2 restore database\`.`,
    },
    'disk-full': { advice: 'Make room on the disk that holds db2.dataDir.' },
  };
  return settled ? remedies[state] : undefined;
}
