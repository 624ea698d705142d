// What ansible.cfg says about reaching the hosts of an Ansible inventory. It counts only where nothing else says the same.
import type { Overrides } from '../build.js';
import { valueAt } from '../data.js';
import { inputError } from '../errors.js';
import type { AnsibleRun, KeyPath } from '../model.js';
import { isProgram } from '../secrets.js';
import { resolvePath } from '../text-file.js';
import type { AnsibleConfig, Entry, Places } from './config-file.js';
import { connectionValue, isLocal, setSetting, settingsInArguments } from './connection.js';
import { variable } from './graph.js';
import { textOf } from './kubespray/rule.js';
import type { Scope, Value } from './scope.js';
import type { Translation } from './translation.js';

const USER = ['defaults.remote_user', 'ANSIBLE_REMOTE_USER'];
const PORT = ['defaults.remote_port', 'ANSIBLE_REMOTE_PORT'];
const KEY = ['defaults.private_key_file', 'ANSIBLE_PRIVATE_KEY_FILE'];
const TIMEOUT = ['defaults.timeout', 'ssh_connection.timeout', 'ANSIBLE_TIMEOUT', 'ANSIBLE_SSH_TIMEOUT'];
const PASSWORD_FILE = ['defaults.connection_password_file', 'ANSIBLE_CONNECTION_PASSWORD_FILE'];
const SUDO_PASSWORD_FILE = ['defaults.become_password_file', 'ANSIBLE_BECOME_PASSWORD_FILE'];
const SUDO_PASSWORD = ['sudo_become_plugin.password', 'ANSIBLE_BECOME_PASS', 'ANSIBLE_SUDO_PASS'];
const HOST_KEY_CHECKING = [
  'defaults.host_key_checking',
  'ssh_connection.host_key_checking',
  'ANSIBLE_HOST_KEY_CHECKING',
  'ANSIBLE_SSH_HOST_KEY_CHECKING',
];

const AS_ROOT = 'tasks run as root, through sudo unless the login is root';
/** The settings of which provision follows only the usual value. */
const NOT_HONOURED: [Places, usual: RegExp, instead: string][] = [
  [['privilege_escalation.become_method', 'ANSIBLE_BECOME_METHOD'], /(^|\.)sudo$/, AS_ROOT],
  [['privilege_escalation.become_user', 'sudo_become_plugin.user', 'ANSIBLE_BECOME_USER'], /^root$/, AS_ROOT],
  [
    ['defaults.transport', 'ANSIBLE_TRANSPORT'],
    /(^|\.)(ssh|smart|paramiko(_ssh)?|libssh)$/,
    'hosts are reached by SSH',
  ],
  [['ssh_connection.ssh_executable', 'ANSIBLE_SSH_EXECUTABLE'], /(^|\/)ssh$/, 'provision chooses its own SSH client'],
];

/** `replacedBy` is the variable that takes the place of a whole line of ssh's options. */
type Default = readonly [path: KeyPath, value: Value, replacedBy?: string];

function valueOf({ name, text, at }: Entry, data: unknown = text): Value {
  return { name, ...variable(data, at) };
}

function optionsIn(config: AnsibleConfig, name: string, out: Translation): Default[] {
  const entry = config.get([`ssh_connection.${name}`, `ANSIBLE_${name.toUpperCase()}`]);
  return (entry ? settingsInArguments(valueOf(entry), out) : []).map(([path, value]) => {
    // It is ssh that opens these files, so they start at the working folder.
    const isPath = ['key', 'config', 'knownHosts'].includes(String(path[0]));
    return [path, isPath ? { ...value, data: resolvePath('.', String(value.data)) } : value, `ansible_${name}`];
  });
}

function passwordFile(config: AnsibleConfig, places: Places, out: Translation): Value | undefined {
  const entry = config.path(places);
  if (!entry || !isProgram(entry.text)) return entry && valueOf(entry, { file: entry.text });
  out.warn(valueOf(entry), 'not honoured, as it is a program; give it as { command: ... } under provision.ssh');
  return undefined;
}

/** In the order of Ansible's command line for ssh, on which the first mention of an option wins. */
function defaultsIn(config: AnsibleConfig, out: Translation): Default[] {
  const plain = (entry: Entry | undefined, data?: unknown): Value | undefined => entry && valueOf(entry, data);
  const own = {
    hostKeys: config.flag(HOST_KEY_CHECKING) === false ? plain(config.get(HOST_KEY_CHECKING), false) : undefined,
    port: plain(config.get(PORT)),
    key: plain(config.path(KEY)),
    user: plain(config.get(USER)),
    timeout: plain(config.get(TIMEOUT)),
    password: passwordFile(config, PASSWORD_FILE, out),
    sudoPassword: passwordFile(config, SUDO_PASSWORD_FILE, out) ?? plain(config.get(SUDO_PASSWORD)),
  };
  return [
    ...optionsIn(config, 'ssh_args', out),
    ...Object.entries(own).flatMap(([setting, value]): Default[] => (value ? [[[setting], value]] : [])),
    ...optionsIn(config, 'ssh_common_args', out),
    ...optionsIn(config, 'ssh_extra_args', out),
  ];
}

function weakensHostKeys([[setting], { data }]: Default): boolean {
  return setting === 'hostKeys'
    ? /^(no|off|false)$/i.test(String(data))
    : setting === 'knownHosts' && data === '/dev/null';
}

/** The SSH settings of ansible.cfg, to be laid under each host's own. */
export class ConnectionDefaults {
  readonly #defaults: Default[];
  /** The variables that Ansible fills in from these settings and the flags. */
  readonly implied: Readonly<Record<string, unknown>>;

  constructor(
    config: AnsibleConfig,
    private readonly flags: Overrides,
    private readonly out: Translation,
  ) {
    this.#defaults = defaultsIn(config, out);
    const port = config.get(PORT)?.text;
    this.implied = {
      ansible_user: flags.user ?? config.get(USER)?.text,
      ansible_port: port && Number(port),
      ansible_ssh_private_key_file: flags.key ?? config.path(KEY)?.text,
    };
    for (const [places, usual, instead] of NOT_HONOURED) {
      const entry = config.get(places);
      if (entry && !usual.test(entry.text)) out.warn(valueOf(entry), `not honoured: ${instead}`);
    }
  }

  /** Call it once the host's variables have been translated. */
  applyTo(host: string, scope: Scope): void {
    const { out } = this;
    const ssh = ['hosts', host, 'ssh'];
    const has = (...path: KeyPath): boolean =>
      path.length === 1
        ? out.has([...ssh, ...path])
        : Object.keys(out.get([...ssh, 'options']) ?? {}).some(
            (key) => key.toLowerCase() === String(path[1]).toLowerCase(),
          );
    const isSettled = (path: KeyPath): boolean => {
      const name = String(path.at(-1));
      if (/^(jump|ProxyCommand)$/i.test(name)) return has('jump') || has('options', 'ProxyCommand');
      if (name === 'hostKeys' && has('options', 'StrictHostKeyChecking')) return true;
      return has(...path) || valueAt(this.flags, path) !== undefined;
    };
    // Whoever asks for host keys to be checked must not lose the record of them either.
    const policy = out.get([...ssh, 'hostKeys']) ?? connectionValue(scope, 'hostKeys')?.data;
    const wantsChecks = policy !== undefined && !/^(no|off|false)$/i.test(textOf(policy));
    for (const setting of this.#defaults) {
      const [path, value, replacedBy] = setting;
      if (isLocal(scope) && path[0] !== 'sudoPassword') continue;
      if (isSettled(path) || (replacedBy && scope.written(replacedBy) !== undefined)) continue;
      if (weakensHostKeys(setting)) {
        if (wantsChecks) continue;
        out.warn(value, 'this switches the check of host keys off; to keep it, set provision.ssh.hostKeys: accept-new');
      }
      setSetting(ssh, path, value, process.cwd(), out);
    }
  }
}

/** What ansible.cfg says about a run as a whole. */
export function runSettings(config: AnsibleConfig): AnsibleRun {
  const forks = config.get(['defaults.forks', 'ANSIBLE_FORKS']);
  if (forks && !/^[1-9]\d{0,5}$/.test(forks.text))
    throw inputError(forks.at, `${forks.name}: expected a whole number from 1 to 999999`);
  return {
    forks: forks && Number(forks.text),
    askPass: config.flag(['defaults.ask_pass', 'ANSIBLE_ASK_PASS']),
    askBecomePass: config.flag(['privilege_escalation.become_ask_pass', 'ANSIBLE_BECOME_ASK_PASS']),
  };
}

export function mergesMappings(config: AnsibleConfig): boolean {
  const entry = config.get(['defaults.hash_behaviour', 'ANSIBLE_HASH_BEHAVIOUR']);
  if (entry && !/^(merge|replace)$/.test(entry.text))
    throw inputError(entry.at, `${entry.name}: expected merge or replace`);
  return entry?.text === 'merge';
}
