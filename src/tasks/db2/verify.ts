import { StepError } from '../../engine/errors.js';
import type { Change, Task } from '../../engine/task.js';
import { requireDocker } from '../../facts/docker-containers.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';
import { asInstance, connectCommands, parseConnection } from './clp.js';
import { clientAddress, CONTAINER_PORT, db2Section, INSTANCE, type Db2Settings } from './settings.js';
import { NO_SECTION, checkPassword } from './task.js';

const ALIAS = 'PROVTEST';
const REPAIR_HINT = '`provision plan` shows what differs, and `provision up` repairs it.';

/** The command line processor uses TCP only for a database that is catalogued as remote. */
function login({ database, password }: Db2Settings): Change {
  const script = sh`
    forget() { db2 uncatalog database ${ALIAS}; db2 uncatalog node ${ALIAS}; db2 terminate; }
    forget >/dev/null </dev/null
    { db2 catalog tcpip node ${ALIAS} remote 127.0.0.1 server ${CONTAINER_PORT}
      db2 catalog database ${database} as ${ALIAS} at node ${ALIAS}
      db2 terminate; } >/dev/null </dev/null
    db2 +p
    forget >/dev/null </dev/null`;
  return {
    summary: `log in to ${database} as ${INSTANCE} over TCP`,
    passive: true,
    async apply({ attempt }) {
      const stdin = connectCommands(ALIAS, password.reveal());
      const { stdout } = await attempt(sh`${requireDocker}; ${asInstance(script)} 2>&1`, { stdin });
      const { state, detail } = parseConnection(stdout.toString());
      if (state !== 'connected') throw new StepError(`cannot log in to ${database}: ${detail}`, { hint: REPAIR_HINT });
    },
  };
}

function portAnswers(address: string, port: number): Change {
  return {
    summary: `reach ${address}:${port}`,
    passive: true,
    async apply({ attempt }) {
      const { code } = await attempt(sh`: <>/dev/tcp/${address}/${port}`, { timeoutSeconds: 10 });
      if (code !== 0) throw new StepError(`nothing answers on ${address}:${port}`, { hint: REPAIR_HINT });
    },
  };
}

export const verifyDb2: Task = {
  id: 'verify-db2',
  title: 'Log in to Db2',
  prepare: (survey) => survey.once(checkPassword),
  resources({ inventory, host }) {
    const settings = inventory.get(db2Section);
    if (!settings) return NO_SECTION;
    return [change(login(settings)), change(portAnswers(clientAddress(settings, host), settings.port))];
  },
};
