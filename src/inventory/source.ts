import { extname } from 'node:path';
import { isMapping, type Located } from './data.js';
import { inputError, type InputProblem, type Position } from './errors.js';
import type { AnsibleRun, KeyPath, Kubespray, SshSettings } from './model.js';
import { asWritten, parseYaml } from './yaml-file.js';

const MAX_HOSTS = 10_000;

/** An inventory of any format, in the native shape, not yet validated. */
export interface Source extends Located {
  readonly format: 'native' | 'ansible';
  /** The folder of each file that `extends` brought in. */
  readonly baseFolders?: ReadonlyMap<string, string>;
  readonly errors: readonly InputProblem[];
  readonly warnings: readonly InputProblem[];
  /** The groups of an Ansible inventory, empty ones too, each with its hosts' names in Ansible's order. */
  readonly groups?: ReadonlyMap<string, readonly string[]>;
  readonly kubespray?: Kubespray;
  readonly ansibleRun?: AnsibleRun;
  /** Text that came out of a vault. */
  readonly decrypted?: readonly string[];
  /** What Vagrant says about reaching each host. */
  readonly machines?: ReadonlyMap<string, SshSettings>;
}

/** The folder of the base that wrote a key. Undefined for a key that no base wrote. */
export function baseFolderOf(source: Source, path: KeyPath): string | undefined {
  return source.baseFolders?.get(source.locate(path).file);
}

/** One file, without what it extends. Gives undefined for an Ansible inventory. */
export function nativeSource(text: string, file: string, { isBase = false } = {}): Source | undefined {
  if (!isYaml(text, file)) return undefined;
  limitHostLines(text, file);
  const yaml = parseYaml(text, file, asWritten);
  const data = yaml.data ?? {};
  if (isMapping(data) && !('hosts' in data) && !namesBase(data)) {
    // A base may consist of variables alone, and one of them may be called `hosts`.
    const groups = Object.entries(data).filter(([key, value]) => isAnsibleGroup(value) && !(isBase && key === 'vars'));
    if ('plugin' in data || groups.length > 0) return undefined;
  }
  const errors = [...yaml.duplicates, ...yaml.ansibleTags];
  return { ...yaml, data, format: 'native', errors, warnings: [] };
}

/** In an Ansible inventory, `extends` could only be a group. */
export function namesBase(data: unknown): boolean {
  return isMapping(data) && 'extends' in data && !isAnsibleGroup(data['extends']);
}

function isAnsibleGroup(value: unknown): boolean {
  return isMapping(value) && ('hosts' in value || 'children' in value || 'vars' in value);
}

/** Whether an inventory is plain YAML, as opposed to INI, a vault or a script. People give INI files any name. */
export function isYaml(text: string, file: string): boolean {
  const firstLine = /^[ \t]*([^\s#;].*)/m.exec(text)?.[1] ?? '';
  if (/^(\$ANSIBLE_VAULT;|#!)/.test(text) || /^\[[^\],]+\]\s*(#.*)?$|^\S+\s+ansible_\w+=/.test(firstLine)) return false;
  return ['.yml', '.yaml', '.json'].includes(extname(file).toLowerCase()) || /^(---|\{|[^\s=]+:(\s|$))/.test(firstLine);
}

export function limitHosts(count: number, at: Position): void {
  if (count > MAX_HOSTS) throw inputError(at, 'more hosts than the limit of 10,000');
}

/** Refuses a list of hosts that is too long by counting its lines, as parsing megabytes of YAML takes many seconds. */
function limitHostLines(text: string, file: string): void {
  let list: { line: number; indent: number; entryIndent?: number; entries: number } | undefined;
  for (const [index, line] of text.split('\n').entries()) {
    const indent = line.search(/\S/);
    if (indent < 0 || line[indent] === '#') continue;
    if (list && indent > list.indent) {
      list.entryIndent ??= indent;
      if (indent === list.entryIndent && line.includes(':')) limitHosts(++list.entries, { file, line: list.line });
    } else {
      list = /^\s*"?hosts"?:/.test(line) ? { line: index + 1, indent, entries: 0 } : undefined;
    }
  }
}
