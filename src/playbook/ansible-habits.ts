// What to write in place of Ansible's words. The nearest spelling would mislead, as `file` does for `lineinfile`.
import { isMapping, valueAt, type Located } from '../inventory/data.js';
import { InputError, type InputProblem } from '../inventory/errors.js';
import type { KeyPath } from '../inventory/model.js';
import { problemAt } from '../inventory/validate.js';

/** By Ansible's word: ours, or a sentence of advice. */
type Habits = Readonly<Record<string, string>>;

const AS_ROOT = 'tasks run as root, and a command can name another user';
const WATCH = "a service's watch restarts it when its files change";
const PATH = { dest: 'path' };

const OF_PLAY: Habits = {
  become: AS_ROOT,
  become_user: AS_ROOT,
  gather_facts: 'facts are read whenever a task uses them',
  handlers: WATCH,
  roles: 'include a file of tasks instead',
  vars_files: "put the variables in vars or in the inventory's",
};

const OF_TASK: Habits = {
  include_tasks: 'include',
  import_tasks: 'include',
  include_role: 'include',
  import_role: 'include',
  with_items: 'loop',
  copy: 'file',
  template: 'file',
  lineinfile: 'line',
  blockinfile: 'block',
  shell: 'command',
  yum: 'package',
  dnf: 'package',
  apt: 'package',
  yum_repository: 'repo',
  apt_repository: 'repo',
  deb822_repository: 'repo',
  systemd: 'service',
  modprobe: 'kernelModule',
  k8s: 'manifest',
  get_url: 'download',
  unarchive: 'archive',
  firewalld: 'firewall',
  ufw: 'firewall',
  cron: 'timer',
  authorized_key: 'give user the key in sshKeys',
  become: AS_ROOT,
  become_user: AS_ROOT,
  notify: WATCH,
  changed_when: 'give the command unless, creates or readOnly',
  failed_when: 'a command fails by its exit code, so put the test in its script',
  ignore_errors: 'a failure stops its host, so end the command with || true',
  until: 'give the command retries, and have it fail until it is done',
  retries: 'put it inside the command',
  delay: 'put it inside the command',
  args: 'put its keys inside the command',
  environment: 'give the command env',
  no_log: 'give the command or the file secret: true',
  run_once: 'put the task in a play with once: true',
  delegate_to: 'put the task in a play for that host',
  vars: 'only a play or an include has vars',
  set_fact: "use the vars of a play or an include, or a command's register",
};

const OF_RESOURCE: Readonly<Record<string, Habits>> = {
  file: { ...PATH, src: 'source' },
  line: { ...PATH, regexp: 'match', insertbefore: 'before' },
  block: { ...PATH, block: 'content', marker: 'name' },
  link: { ...PATH, src: 'target' },
  download: { ...PATH, checksum: 'sha256', url_username: 'username', url_password: 'password' },
  archive: { ...PATH, src: 'source', remote_src: "give the archive's path on the host as remote" },
  fetch: { src: 'path', dest: 'to' },
  mount: { src: 'source', fstype: 'type', opts: 'options' },
  firewall: { source: 'from' },
  command: { cmd: 'run', chdir: 'cwd' },
};

const OF_STATE: Readonly<Record<string, Habits>> = {
  file: { directory: 'use the resource directory', link: 'use the resource link' },
  service: { started: 'running', restarted: WATCH, reloaded: WATCH },
  mount: { unmounted: 'absent unmounts it, and removes its line from fstab too' },
  firewall: { enabled: 'present', disabled: 'absent' },
};

const own = <T>(table: Readonly<Record<string, T>>, word: string): T | undefined =>
  Object.hasOwn(table, word) ? table[word] : undefined;

const worded = (advice: string): string => (advice.includes(' ') ? advice : `did you mean "${advice}"?`);

function unknownKeys(source: Located, path: KeyPath, adviceOn: (key: string) => string | undefined): InputProblem[] {
  const written = valueAt(source.data, path);
  return Object.keys(isMapping(written) ? written : {}).flatMap((key) => {
    const advice = adviceOn(key);
    if (!advice) return [];
    return { ...problemAt(source, path, `unknown key "${key}"; ${worded(advice)}`), at: source.locate([...path, key]) };
  });
}

function refuse(problems: InputProblem[]): void {
  if (problems.length > 0) throw new InputError(problems);
}

export function checkPlayHabits(play: Located): void {
  refuse(unknownKeys(play, [], (key) => own(OF_PLAY, key)));
}

/** `kinds` are the keys that say what a task does. */
export function checkTaskHabits(task: Located, kinds: readonly string[]): void {
  const ofTask = unknownKeys(task, [], (key) => {
    const short = key.replace(/^(ansible|community|kubernetes)\.\w+\./, '');
    return own(OF_TASK, short) ?? (short !== key && kinds.includes(short) ? short : undefined);
  });
  const ofKeys = kinds.flatMap((kind) => unknownKeys(task, [kind], (key) => own(OF_RESOURCE[kind] ?? {}, key)));
  const ofStates = kinds.flatMap((kind) => {
    const state = valueAt(task.data, [kind, 'state']);
    const advice = typeof state === 'string' && own(OF_STATE[kind] ?? {}, state);
    return advice ? problemAt(task, [kind, 'state'], `"${state}" is not valid; ${worded(advice)}`) : [];
  });
  const ofBlock = Array.isArray(valueAt(task.data, ['block']))
    ? [problemAt(task, ['block'], 'this manages lines in a file; to group tasks, include a file of them')]
    : [];
  refuse([...ofTask, ...ofKeys, ...ofStates, ...ofBlock]);
}

/** A warning for Jinja around a variable. Other programs' templates have such braces too, so they are not refused. */
export function jinjaWarning(text: string, isVariable: (name: string) => boolean): string | undefined {
  const name = [...text.matchAll(/\{\{-? *([A-Za-z_]\w*)/g)]
    .map(([, found = '']) => found)
    .find((found) => isVariable(found) || /^(ansible_|inventory_hostname|hostvars$)/.test(found));
  return name && `{{ ${name} }} stays as it is, as templates are EJS; a variable is inserted with <%= %>`;
}
