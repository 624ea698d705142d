import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { distance } from 'fastest-levenshtein';
import { isLoopback } from '../addresses.js';
import type { InputProblem } from '../errors.js';
import type { KeyPath } from '../model.js';
import { nearest } from '../nearest.js';
import { resolvePath } from '../text-file.js';
import { Unavailable } from '../secret.js';
import { flag } from '../values.js';
import type { Variables } from './graph.js';
import type { Scope, Value } from './scope.js';
import type { Translation } from './translation.js';
import { splitWords } from './words.js';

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

const FLAGS_WITH_VALUE = 'BbcDEeFIiJLlmOoPpQRSWw';
const FLAG_KEYWORDS: Record<string, string> = { J: 'ProxyJump', i: 'IdentityFile', p: 'Port', l: 'User' };
// These are dropped without a warning: one connection to each host stays open anyway, and nothing is forwarded.
const NEEDLESS = /^(-[ACqtTvx]|Control(Master|Path|Persist)|ForwardAgent)$/i;

const ARGUMENTS = ['ansible_ssh_args', 'ansible_ssh_common_args', 'ansible_ssh_extra_args'];
const KNOWN = [...Object.values(SPELLINGS).flat(), ...ARGUMENTS];

/** Warns of misspelt connection variables. Ansible ignores them, and so logs in as the wrong user or to the wrong host. */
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

/** Turns Ansible's value for a setting into ours. */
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

/** The SSH settings in one variable that holds a command line of ssh, in the order given. */
export function settingsInArguments(value: Value, out: Translation): [KeyPath, Value][] {
  const words = typeof value.data === 'string' ? splitWords(value.data, { comments: false }) : undefined;
  if (!words) {
    const { data } = value;
    out.error(value, data instanceof Unavailable ? data.reason : 'expected options of ssh, with every quote closed');
    return [];
  }
  const options: [KeyPath, Value][] = [];
  const ignored: string[] = [];
  for (let word = words.shift()?.text; word !== undefined; word = words.shift()?.text) {
    const letter = word.startsWith('-') ? word.charAt(1) : '';
    const given = letter && FLAGS_WITH_VALUE.includes(letter) ? word.slice(2) || (words.shift()?.text ?? '') : '';
    const [, keyword = FLAG_KEYWORDS[letter], data = given] =
      (letter === 'o' && /^(\w+)\s*[=\s]\s*(.*)$/s.exec(given)) || [];
    if (NEEDLESS.test(keyword ?? word)) continue;
    const setting = keyword && OPTION_SETTINGS.get(keyword.toLowerCase());
    // Unlike the options, the last -F wins, so it goes first.
    if (letter === 'F') options.unshift([['config'], { ...value, data }]);
    else if (keyword) options.push([setting ? [setting] : ['options', keyword], { ...value, data }]);
    else ignored.push(letter ? `-${letter}` : 'a word that is not an option');
  }
  if (ignored.length > 0) out.warn(value, `not honoured: ${ignored.join(', ')}`);
  return options;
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

export function isLocal(scope: Scope): boolean {
  const connection = scope.get('ansible_connection')?.data;
  return typeof connection === 'string' && /^(ansible\.builtin\.)?local$/.test(connection);
}

/** Of the connection variables, only sudo's count on this machine. An ansible_host may still tell the node's address. */
function translateLocal(scope: Scope, path: KeyPath, out: Translation): void {
  const [connection, host] = [scope.get('ansible_connection'), connectionValue(scope, 'host')];
  out.set([...path, 'client'], connection && { ...connection, data: 'local' });
  if (typeof host?.data === 'string' && !isLoopback(host.data)) out.set([...path, 'host'], host);
  out.set([...path, 'sudoPassword'], connectionValue(scope, 'sudoPassword'));
}

/** Sets one key under a host's `ssh` from Ansible's value for it. */
export function setSetting(ssh: KeyPath, path: KeyPath, given: Value, folder: string, out: Translation): void {
  const value = convert(String(path[0]), given, folder);
  out.set([...ssh, ...path], value);
  // Ansible's way of not checking is OpenSSH's, which still records new keys.
  if (path[0] === 'hostKeys' && value.data === 'off')
    out.set([...ssh, 'options', 'StrictHostKeyChecking'], { ...value, data: 'no' });
}

/** Sets one host's `ssh` from its ansible_* variables. */
export function translateConnection(scope: Scope, host: string, folder: string, out: Translation): void {
  reportEscalation(scope, out);
  if (isLocal(scope)) return translateLocal(scope, ['hosts', host, 'ssh'], out);
  const ssh = ['hosts', host, 'ssh'];
  const set = (path: KeyPath, given: Value): void => setSetting(ssh, path, given, folder, out);
  const options = ARGUMENTS.flatMap((name) => scope.get(name) ?? []).flatMap((line) => settingsInArguments(line, out));
  // For ssh the first mention of an option wins, so it is set last.
  for (const [path, value] of options.reverse()) set(path, value);
  for (const [setting, names] of Object.entries(SPELLINGS)) {
    const [winner, ...losers] = names.flatMap((name) => scope.get(name) ?? []).reverse();
    if (!winner) continue;
    // With checking on, Ansible leaves the policy to ssh's own options.
    if (setting !== 'hostKeys' || flag.safeParse(winner.data).data !== true) set([setting], winner);
    for (const loser of losers.filter(({ data }) => !isDeepStrictEqual(data, winner.data))) {
      out.warn(loser, `${winner.name} is set to another value, and wins, as it does in Ansible`);
    }
  }
}
