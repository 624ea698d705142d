import type { HostReader } from '../engine/context.js';
import { Refusal, StepError } from '../engine/errors.js';
import type { Change, Resource } from '../engine/task.js';
import { fileText } from '../facts/files.js';
import { linesOf, wordsOf } from '../facts/text.js';
import { passwordHashOf, userState, type UserState } from '../facts/users.js';
import { lines, sh } from '../ssh/script.js';
import { group as together } from './compose.js';
import { sshKeys as keys } from './ssh-keys.js';

/** What is left out stays as it is. */
export interface UserSpec {
  readonly name: string;
  /** `absent` keeps the home directory. */
  readonly state?: 'present' | 'absent';
  readonly uid?: number;
  /** The primary group. Groups that are missing are made. */
  readonly group?: string;
  /** Groups to be in, besides those that it is in already. */
  readonly groups?: readonly string[];
  readonly home?: string;
  readonly shell?: string;
  readonly comment?: string;
  /** Counts only when the account is made. */
  readonly system?: boolean;
  /** As in /etc/shadow. */
  readonly passwordHash?: string;
  /** Lines of authorized_keys. */
  readonly sshKeys?: readonly string[];
  /** Keys that `sshKeys` does not list are removed. */
  readonly exclusive?: boolean;
  /** The diff adds each key's fingerprint, which tells the keys apart where they are masked as secrets. */
  readonly fingerprints?: boolean;
}

const FLAGS = { uid: '--uid', group: '--gid', home: '-d', shell: '--shell', comment: '--comment' } as const;

export function user(spec: UserSpec): Resource {
  const { name, state, passwordHash, sshKeys, exclusive } = spec;
  const account: Resource = async ({ read }) => {
    const now = await read(userState(name));
    if (state !== 'absent') {
      if (!now) await requireNoSudoByName(read, spec);
      return accountChanges(spec, now);
    }
    if (!now) return [];
    return [{ summary: `remove the user ${name}`, risk: 'remove', apply: ({ run }) => run(sh`userdel -- ${name}`) }];
  };
  if (state === 'absent') return account;
  const hasKeys = sshKeys !== undefined && (exclusive || sshKeys.length > 0);
  return together([account, !!passwordHash && password(name, passwordHash), hasKeys && keys(name, sshKeys, spec)]);
}

/** A new account takes the group of its own name, and Ubuntu's `admin` would give it sudo unasked. */
async function requireNoSudoByName(read: HostReader['read'], { name, group, groups = [] }: UserSpec): Promise<void> {
  if (group !== undefined || groups.includes(name)) return;
  const rules = linesOf((await read(fileText('/etc/sudoers'))) ?? '');
  if (!rules.some((rule) => wordsOf(rule)[0] === `%${name}`)) return;
  throw new Refusal(`the new user ${name} would be in the group ${name}, to which /etc/sudoers gives root's rights`, {
    hint: `Set its \`group\`: to ${name} if you want that, and otherwise to another.`,
  });
}

function accountChanges(spec: UserSpec, now: UserState | undefined): Change[] {
  const { name, group, groups = [], system } = spec;
  const differing = (Object.keys(FLAGS) as (keyof typeof FLAGS)[]).filter(
    (key) => spec[key] !== undefined && spec[key] !== now?.[key],
  );
  const joining = groups.filter((one) => !now?.groups.includes(one));
  const details = [...differing.map((key) => `${key} ${spec[key]}`), ...joining.map((one) => `join ${one}`)];
  if (now && details.length === 0) return [];

  const options = [
    differing.map((key) => [FLAGS[key], spec[key] ?? '']),
    joining.length > 0 ? [now ? '-aG' : '-G', joining.join(',')] : [],
  ];
  // useradd refuses to make the user's own group if it is there already, as after `userdel`.
  const ownGroup = group === undefined ? sh`getent group -- ${name} >/dev/null && set -- --gid ${name}` : sh``;
  const create = sh`set --; ${ownGroup}
    useradd "$@" ${system ? '--system' : '--create-home'} ${options} -- ${name}`;
  const script = lines([
    ...[group ?? [], joining].flat().map((one) => sh`groupadd -f ${system ? '--system' : []} -- ${one}`),
    now ? sh`usermod ${options} -- ${name}` : create,
  ]);
  const summary = `${now ? 'change' : 'create'} the user ${name}${details.length > 0 ? `: ${details.join(', ')}` : ''}`;
  return [{ summary, apply: ({ run }) => run(script) }];
}

function password(name: string, hash: string): Resource {
  return async ({ read }) => {
    if (/[:\n]/.test(name + hash)) throw new StepError(`the password hash of ${name} holds a colon or a line break`);
    if ((await read(passwordHashOf(name))) === hash) return [];
    const stdin = `${name}:${hash}\n`;
    return [{ summary: `set the password of ${name}`, apply: ({ run }) => run(sh`chpasswd -e`, { stdin }) }];
  };
}
