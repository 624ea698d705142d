import { fact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { wordsOf } from './text.js';

export interface UserState {
  readonly uid: number;
  readonly comment: string;
  readonly home: string;
  readonly shell: string;
  /** The primary group's name. */
  readonly group: string;
  readonly groups: readonly string[];
}

export function userState(name: string): Fact<UserState | undefined> {
  return fact(sh`getent passwd -- ${name} || exit; id -gn -- ${name}; id -Gn -- ${name}`, ({ stdout }) => {
    const [entry, group = '', groups = ''] = stdout.split('\n');
    if (!entry) return undefined;
    const [, , uid, , comment = '', home = '', shell = ''] = entry.split(':');
    return { uid: Number(uid), comment, home, shell, group, groups: wordsOf(groups) };
  });
}

export function passwordHashOf(name: string): Fact<string | undefined> {
  return fact(sh`getent shadow -- ${name}`, ({ stdout }) => stdout.split(':')[1]);
}

export function authorizedKeysOf(name: string): Fact<string> {
  const script = sh`
    keys=$(getent passwd -- ${name} | cut -d: -f6)/.ssh/authorized_keys
    [ -f "$keys" ] && head -c 1M -- "$keys"`;
  return fact(script, ({ stdout }) => stdout);
}
