// The flags that describe a login. All that is wrong with them is found before any connection.
import { namespaceName } from '../cluster/settings/addons.js';
import { InputError } from '../inventory/errors.js';
import { isReservedName, USER_ROLES, type Rights } from '../tasks/login/users.js';

const UNIT_SECONDS: Readonly<Record<string, number>> = { s: 1, m: 60, h: 3600, d: 86_400 };
/** The API server's own limits for a token. */
const SHORTEST_SECONDS = 600;
const LONGEST_SECONDS = 2 ** 32;

export function durationSeconds(text: string): number {
  if (!/^(\d+[smhd])+$/.test(text)) throw new InputError(`--duration: "${text}" is not a time such as 30m, 8h or 7d`);
  const parts = [...text.matchAll(/(\d+)(.)/g)];
  const seconds = parts.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNIT_SECONDS[unit] ?? 0), 0);
  if (seconds < SHORTEST_SECONDS) throw new InputError('--duration: a login lasts at least 10m');
  if (seconds > LONGEST_SECONDS) throw new InputError('--duration: no login lasts that long');
  return seconds;
}

export interface UserFlags {
  readonly as?: string;
  readonly group?: readonly string[];
  readonly role?: string;
  readonly namespace?: readonly string[];
  readonly duration?: string;
  readonly revoke?: boolean;
}

export interface User extends Rights {
  readonly name: string;
  readonly groups: readonly string[];
  readonly seconds: number;
}

const DETAILS = ['group', 'role', 'namespace', 'duration'] as const;

function checkName(flag: string, name: string): void {
  // X.509 has room for no more.
  if (!/^\P{Cc}{1,64}$/u.test(name) || name.trim() !== name)
    throw new InputError(`${flag} takes a name of 1 to 64 characters`);
  if (isReservedName(name))
    throw new InputError(`${flag}: ${name} is one of the cluster's own names, whose rights could not be taken back`);
}

/** Undefined if the administrator's login is asked for. */
export function userFrom(flags: UserFlags): User | undefined {
  const { as: name, group: groups = [], namespace: namespaces = [], revoke } = flags;
  const detail = DETAILS.find((key) => flags[key] !== undefined);
  if (name === undefined) {
    // Ignoring it would hand out the administrator's key where a limited login was meant.
    if (detail ?? revoke) throw new InputError(`--${detail ?? 'revoke'} needs --as NAME`);
    return undefined;
  }
  if (revoke && detail)
    throw new InputError(`--revoke takes back all that the user was given, so it takes no --${detail}`);
  checkName('--as', name);
  for (const group of groups) checkName('--group', group);
  const [fault] = namespaces.flatMap((namespace) => namespaceName.safeParse(namespace).error?.issues ?? []);
  if (fault) throw new InputError(`--namespace: ${fault.message}`);
  const hasGroupsAlone = groups.length > 0 && namespaces.length === 0;
  const written = flags.role ?? (revoke || hasGroupsAlone ? undefined : 'view');
  const role = USER_ROLES.find((one) => one === written);
  if (written !== undefined && !role) throw new InputError(`--role takes one of ${USER_ROLES.join(', ')}`);
  return {
    name,
    groups,
    role,
    namespaces: [...new Set(namespaces)],
    seconds: durationSeconds(flags.duration ?? '720h'),
  };
}
