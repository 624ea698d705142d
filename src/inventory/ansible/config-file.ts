// Finds and parses ansible.cfg: https://docs.ansible.com/ansible/latest/reference_appendices/config.html
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { inputError, type InputProblem, type Position } from '../errors.js';
import { readTextFileSync, resolvePath } from '../text-file.js';

const NAME = 'ansible.cfg';

/** One setting, from the file or from the environment. */
export interface Entry {
  readonly name: string;
  readonly text: string;
  readonly at: Position;
  /** Where a relative path in it starts. */
  readonly folder: string;
}

type Sections = Map<string, Map<string, Entry>>;

/** As Ansible expands a path: `~`, `{{CWD}}`, and the environment variables that are set. */
export function expandedPath(folder: string, path: string): string {
  const filled = path
    .replaceAll('{{CWD}}', () => process.cwd())
    .replace(
      /\$(?:(\w+)|\{(\w+)\})/g,
      (whole, bare?: string, braced?: string) => process.env[bare ?? braced ?? ''] ?? whole,
    );
  return resolvePath(folder, filled);
}

function isReadable(file: string): boolean {
  try {
    accessSync(file, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}

/** The first file that Ansible would find. It never merges two. */
function findFile(warnings: InputProblem[]): string | undefined {
  const given = process.env.ANSIBLE_CONFIG;
  const path = given === undefined ? undefined : expandedPath('.', given);
  const named = path && isReadable(path) && statSync(path).isDirectory() ? join(path, NAME) : path;
  if (named && isReadable(named)) return named;
  // Anyone could put a file there, and with it a ProxyCommand.
  const isOpen = (statSync('.').mode & constants.S_IWOTH) !== 0;
  if (isOpen && existsSync(NAME)) {
    const message = 'it is ignored, as in Ansible, because everyone can write to its folder; name it in ANSIBLE_CONFIG';
    warnings.push({ at: { file: NAME }, message });
  }
  return [...(isOpen ? [] : [NAME]), resolvePath('.', `~/.${NAME}`), `/etc/ansible/${NAME}`].find(isReadable);
}

/** The dialect of Python's configparser, which no INI library for Node has. No message quotes a line. */
function parse(text: string, file: string): Sections {
  const sections: Sections = new Map();
  const folder = dirname(resolve(file));
  let section: Map<string, Entry> | undefined;
  let last: { key: string; indent: number } | undefined;
  for (const [index, raw] of text.split(/\r\n?|\n/).entries()) {
    // After a value, only ";" starts a comment.
    const line = raw.replace(/(^|\s);.*/, '').trim();
    if (line === '' || line.startsWith('#')) continue;
    const indent = raw.search(/\S/);
    const at = { file, line: index + 1, column: indent + 1 };
    const continued = last && indent > last.indent && section?.get(last.key);
    const header = /^\[(.+)\]/.exec(line)?.[1];
    if (continued) {
      section?.set(continued.name, { ...continued, text: `${continued.text}\n${line}` });
    } else if (header !== undefined) {
      if (sections.has(header) && header !== 'DEFAULT') throw inputError(at, `the section [${header}] is there twice`);
      [section, last] = [sections.get(header) ?? new Map<string, Entry>(), undefined];
      sections.set(header, section);
    } else {
      const [, written, value = ''] = /^([^=:]+)[=:](.*)$/.exec(line) ?? [];
      if (!section) throw inputError(at, 'expected a section, such as [defaults], before the first setting');
      if (written === undefined) throw inputError(at, 'expected "key = value"');
      const key = written.trim().toLowerCase();
      const first = section.get(key);
      if (first) throw inputError(at, `this key is set twice, first on line ${first.at.line}`);
      section.set(key, { name: key, text: value.trim(), at, folder });
      last = { key, indent };
    }
  }
  return sections;
}

/** Where Ansible looks for a setting: keys such as `defaults.timeout`, then ANSIBLE_ variables. The last one that is set wins. */
export type Places = readonly string[];

/** The ansible.cfg that applies in the working folder, under Ansible's environment variables. */
export class AnsibleConfig {
  readonly warnings: InputProblem[] = [];
  readonly #sections: Sections;

  constructor() {
    const file = findFile(this.warnings);
    this.#sections = file === undefined ? new Map<never, never>() : parse(readTextFileSync(file), file);
  }

  /** Undefined if the setting is not made, or is empty. */
  get(places: Places): Entry | undefined {
    const entry = places.map((place) => this.#at(place)).findLast(Boolean);
    const text = entry?.text.trim().replace(/^(["'])(.*[^\\]|)\1$/s, '$2');
    return entry && text ? { ...entry, text } : undefined;
  }

  path(places: Places): Entry | undefined {
    const entry = this.get(places);
    return entry && { ...entry, text: expandedPath(entry.folder, entry.text) };
  }

  /** Ansible takes any word that it does not know for false, which would turn `True # keep` into its opposite. */
  flag(places: Places): boolean | undefined {
    const entry = this.get(places);
    if (!entry) return undefined;
    if (/^(y|yes|on|1|true|t)$/i.test(entry.text)) return true;
    if (/^(n|no|off|0|false|f)$/i.test(entry.text)) return false;
    throw inputError(entry.at, `${entry.name}: expected True or False; a comment after a value starts with ";"`);
  }

  #at(place: string): Entry | undefined {
    const [name = '', key] = place.split('.');
    if (key === undefined) {
      const text = process.env[name];
      return text === undefined ? undefined : { name, text, at: { file: 'the environment' }, folder: process.cwd() };
    }
    const section = this.#sections.get(name);
    return section && (section.get(key) ?? this.#sections.get('DEFAULT')?.get(key));
  }
}

/** The inventory that the settings name, if any. */
export function configuredInventory(config: AnsibleConfig): Entry | undefined {
  const entry = config.get(['defaults.inventory', 'ANSIBLE_INVENTORY']);
  if (!entry) return undefined;
  const [first = '', ...others] = entry.text.split(',').flatMap((path) => path.trim() || []);
  const fault = (message: string): Error => inputError(entry.at, `${entry.name}: ${message}`);
  if (others.length > 0) throw fault('provision takes one inventory; name one, or a folder that holds them all');
  const path = expandedPath(entry.folder, first);
  const hint = /\s#/.test(first) ? '; a comment after a value starts with ";"' : '';
  if (!first || !existsSync(path)) throw fault(`there is no inventory at ${first && path}${hint}`);
  return { ...entry, text: path };
}
