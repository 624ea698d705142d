// The password of the instance user, who may do anything in a privileged container.
import { problems } from '../../cluster/guards.js';
import type { HostReader } from '../../engine/context.js';
import type { Fact } from '../../engine/fact.js';
import type { Resource } from '../../engine/task.js';
import { containerState, type Container } from '../../facts/docker-containers.js';
import { smallFact } from '../../facts/small.js';
import { settingsOf } from '../../resources/container-settings.js';
import { sh } from '../../ssh/script.js';
import { holdsInstance } from './container.js';
import { CONTAINER, INSTANCE, type Db2Settings } from './settings.js';

const LEAST_LENGTH = 8;
const LEAST_DISTINCT = 5;
const GUESSED_FIRST = /^(p[a@4]ssw[o0]rd|changeme|letmein|welcome|qwerty|admin|(ibm)?db2(inst|admin|pass(word)?)?)$/;
const ROWS = ['01234567890', 'abcdefghijklmnopqrstuvwxyz', 'qwertyuiop', 'asdfghjkl'];
/** The age in days that shadow files write for "never". */
const NEVER = 99_999;

/** Why anyone could guess it, in words that give none of it away. */
export function whyTrivial(password: string, database: string): string | false {
  const lower = password.toLowerCase();
  if ([...password].length < LEAST_LENGTH) return `it has fewer than ${LEAST_LENGTH} characters`;
  const stem = lower.replace(/(?<=.{3})[\d!.]{1,6}$/, '');
  const isCommon = [lower, stem].some((word) => GUESSED_FIRST.test(word) || word === database.toLowerCase());
  const isRun = ROWS.some((row) => row.includes(lower) || [...row].reverse().join('').includes(lower));
  return (isCommon || isRun || new Set(lower).size < LEAST_DISTINCT) && 'it is among the first that anyone would try';
}

/** An instance that has a trivial password already keeps running, and can get its container back. */
export async function passwordProblems(context: HostReader, settings: Db2Settings, now?: Container): Promise<string[]> {
  const password = settings.password.reveal();
  const why = whyTrivial(password, settings.database);
  if (!why) return [];
  const given = now && settingsOf(now).env?.DB2INST1_PASSWORD;
  const isNew = given === undefined ? !(await holdsInstance(context, settings.dataDir)) : given !== password;
  const advice = 'choose another, as `openssl rand -hex 12` makes one';
  return problems(isNew && `db2.password is too easy to guess, as ${why}: ${advice}`);
}

/** Undefined if it never expires, or while the container has no such user. /proc spares a `docker exec`. */
function longestAge(pid: number): Fact<number | undefined> {
  return smallFact(
    `days that the password of ${INSTANCE} lasts`,
    sh`awk -F: -v user=${INSTANCE} '$1 == user { print $5 }' ${`/proc/${pid}/root/etc/shadow`}`,
    ({ stdout }) => (/^\d+\s*$/.test(stdout) && Number(stdout) < NEVER ? Number(stdout) : undefined),
    { absent: /No such (file|process)/ },
  );
}

/** Once it has expired, Db2 refuses every client. */
export const passwordLasts: Resource = async ({ read }) => {
  const { container } = await read(containerState(CONTAINER));
  const days = container?.State.Running ? await read(longestAge(container.State.Pid)) : undefined;
  if (days === undefined) return [];
  const summary = `keep the password of ${INSTANCE} from expiring after ${days} days`;
  return [{ summary, apply: ({ run }) => run(sh`docker exec ${CONTAINER} chage -M -1 -E -1 ${INSTANCE}`) }];
};
