import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { distance } from 'fastest-levenshtein';
import type { InputProblem } from '../errors.js';
import type { KeyPath } from '../model.js';
import { nearest } from '../nearest.js';
import { resolvePath } from '../text-file.js';
import { Unavailable } from '../unavailable.js';
import { flag } from '../values.js';
import type { Variables } from './graph.js';
import type { Scope, Value } from './scope.js';
import { parseSshArguments } from './ssh-args.js';
import type { Translation } from './translation.js';

/** Our SSH settings, and the variables that give them. As in Ansible, the last spelling that is set wins. */
const SPELLINGS = {
  host: ['ansible_host', 'ansible_ssh_host'],
  port: ['ansible_port', 'ansible_ssh_port'],
  user: ['ansible_user', 'ansible_ssh_user'],
  key: ['ansible_private_key_file', 'ansible_ssh_private_key_file'],
  passphrase: ['ansible_private_key_passphrase', 'ansible_ssh_private_key_passphrase'],
  password: ['ansible_password', 'ansible_ssh_pass', 'ansible_ssh_password'],
  sudoPassword: ['ansible_become_password', 'ansible_become_pass', 'ansible_sudo_pass'],
  timeout: ['ansible_timeout', 'ansible_ssh_timeout'],
  hostKeys: ['ansible_host_key_checking', 'ansible_ssh_host_key_checking'],
};

const OPTION_SETTINGS = new Map([
  ['proxyjump', 'jump'],
  ['identityfile', 'key'],
  ['port', 'port'],
  ['user', 'user'],
  ['userknownhostsfile', 'knownHosts'],
  ['stricthostkeychecking', 'hostKeys'],
  ['connecttimeout', 'timeout'],
]);

const ARGUMENTS = ['ansible_ssh_args', 'ansible_ssh_common_args', 'ansible_ssh_extra_args'];
const KNOWN = [...Object.values(SPELLINGS).flat(), ...ARGUMENTS];

/** Ansible ignores a misspelt variable in silence, and then logs in as someone else or somewhere else. */
export function misspellings(layers: Iterable<Variables>): InputProblem[] {
  return [...layers]
    .flatMap((layer) => [...layer])
    .flatMap(([name, value]) => {
      const meant = /^ansible/i.test(name) && !KNOWN.includes(name) && nearest(name, KNOWN);
      if (!meant || distance(name.toLowerCase(), meant) > 2) return [];
      return [{ at: value.locate([]), message: `${name} has no effect on the connection; did you mean ${meant}?` }];
    });
}

export function connectionValue(scope: Scope, setting: keyof typeof SPELLINGS): Value | undefined {
  return SPELLINGS[setting].flatMap((name) => scope.get(name) ?? []).at(-1);
}

function convert(setting: string, value: Value, folder: string): Value {
  const { data } = value;
  if (setting === 'hostKeys' && flag.safeParse(data).success)
    return { ...value, data: flag.parse(data) ? 'strict' : 'off' };
  if (setting === 'hostKeys' && data === 'ask') return { ...value, data: 'strict' };
  // Ansible starts a relative path at the working folder, and inventories written for it rely on that.
  if (['key', 'config', 'knownHosts'].includes(setting) && typeof data === 'string') {
    const fromHere = resolvePath('.', data);
    if (!existsSync(resolvePath(folder, data)) && existsSync(fromHere)) return { ...value, data: fromHere };
  }
  return value;
}

function fromArguments(scope: Scope, out: Translation): [KeyPath, Value][] {
  const settings = ARGUMENTS.flatMap((name) => {
    const value = scope.get(name);
    const parsed = typeof value?.data === 'string' ? parseSshArguments(value.data) : undefined;
    if (value && !parsed)
      out.error(
        value,
        value.data instanceof Unavailable ? value.data.reason : 'expected options of ssh, with every quote closed',
      );
    if (!value || !parsed) return [];
    if (parsed.ignored.length > 0) out.warn(value, `not honoured: ${parsed.ignored.join(', ')}`);
    const options = parsed.options.map(([keyword, data]): [KeyPath, Value] => {
      const setting = OPTION_SETTINGS.get(keyword.toLowerCase());
      return [setting ? [setting] : ['options', keyword], { ...value, data }];
    });
    if (parsed.configFile) options.push([['config'], { ...value, data: parsed.configFile }]);
    return options;
  });
  // For ssh the first mention of an option wins, so it is set last.
  return settings.reverse();
}

function reportEscalation(scope: Scope, out: Translation): void {
  const usual = { ansible_become_method: /(^|\.)sudo$/, ansible_become_user: /^root$/, ansible_sudo_user: /^root$/ };
  for (const [name, pattern] of Object.entries(usual)) {
    const value = scope.get(name);
    if (typeof value?.data === 'string' && !pattern.test(value.data)) {
      out.warn(value, 'not honoured: tasks run as root, through sudo unless the login is root');
    }
  }
}

/** Sets one host's `ssh` from its ansible_* variables. */
export function translateConnection(scope: Scope, host: string, folder: string, out: Translation): void {
  const set = (path: KeyPath, value: Value): void =>
    out.set(['hosts', host, 'ssh', ...path], convert(String(path[0]), value, folder));
  for (const [path, value] of fromArguments(scope, out)) set(path, value);
  for (const [setting, names] of Object.entries(SPELLINGS)) {
    const [winner, ...losers] = names.flatMap((name) => scope.get(name) ?? []).reverse();
    if (!winner) continue;
    // With checking on, Ansible leaves the policy to ssh's own options.
    if (setting !== 'hostKeys' || flag.safeParse(winner.data).data !== true) set([setting], winner);
    for (const loser of losers.filter(({ data }) => !isDeepStrictEqual(data, winner.data))) {
      out.warn(loser, `${winner.name} is set to another value, and wins, as it does in Ansible`);
    }
  }
  reportEscalation(scope, out);
}
