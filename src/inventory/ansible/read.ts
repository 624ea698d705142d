import { extname } from 'node:path';
import { withoutGluedPasswords } from '../credentials.js';
import { isMapping, valueAt, within, type Located } from '../data.js';
import { InputError } from '../errors.js';
import { suggest } from '../nearest.js';
import { isYaml, namesBase } from '../source.js';
import { readTextFile } from '../text-file.js';
import { inFileOrder } from '../validate.js';
import { variablesIn, type Documents } from './documents.js';
import { inventoryFiles } from './files.js';
import { Graph, variable, type Member } from './graph.js';
import { readIni } from './ini.js';

export type Origin = { file: string; text: string } | { folder: string } | { list: string };

const GROUP_KEYS = ['hosts', 'children', 'vars'];

/** The entries of a mapping, which may be empty or a single name. */
function entriesOf(graph: Graph, node: Located, what: string): Map<string, Located> {
  if (typeof node.data === 'string' && GROUP_KEYS.includes(what))
    return new Map([[node.data, variable(null, node.locate([]))]]);
  if (node.data === null || isMapping(node.data)) return variablesIn(node);
  const advice = Array.isArray(node.data) ? ', not a list; write "name:" in place of "- name"' : '';
  graph.error(node.locate([]), `${what}: expected a mapping${advice}`);
  return new Map();
}

/** Adds a group of a YAML inventory to the graph, with its hosts and children. */
function readGroup(graph: Graph, name: string, node: Located): Member {
  const group = graph.group(name, node.locate([]));
  for (const key of entriesOf(graph, node, `group ${name}`).keys()) {
    const part = within(node, [key]);
    if (!GROUP_KEYS.includes(key)) {
      const skipped = `${name}: the key "${key}" is skipped, as in Ansible${suggest(key, GROUP_KEYS)}`;
      graph.warn(part.locate([]), withoutGluedPasswords(skipped));
      continue;
    }
    for (const [entry, value] of entriesOf(graph, part, key)) {
      if (key === 'vars') group.vars.set(entry, value);
      else if (key === 'children') graph.addChild(group, readGroup(graph, entry, value));
      else graph.addHosts(entry, group, entriesOf(graph, value, `host ${entry}`), value.locate([]));
    }
  }
  return group;
}

async function readFile(graph: Graph, documents: Documents, raw: string, file: string): Promise<void> {
  const text = await documents.plainText(raw, file);
  const yaml = isYaml(text, file) ? documents.yaml(text, file) : undefined;
  const has = (...path: string[]): boolean => valueAt(yaml?.data, path) !== undefined;
  const refuse = (message: string): void => graph.error({ file, line: 1 }, message);

  if (text.startsWith('#!') || extname(file) === '.toml' || has('plugin') || has('_meta')) {
    const advice = `save the output of "ansible-inventory -i ${file} --list --yaml" and use that`;
    refuse(`inventory scripts, plugins and TOML are not read; ${advice}`);
  } else if ((has('hosts') && !has('hosts', 'hosts')) || namesBase(yaml?.data)) {
    refuse('a native inventory is read only as a plain file; name the file itself, not its folder or a vault');
  } else if (yaml) {
    for (const [name, group] of entriesOf(graph, yaml, 'the inventory')) readGroup(graph, name, group);
  } else {
    readIni(graph, text, file);
  }
}

/** A name that has no variables of its own, and is also a group of other hosts, was meant as that group. */
function reportGroupsListedAsHosts(graph: Graph): void {
  const suspects = [...graph.hosts.values()].filter(({ name, vars }) => graph.groups.has(name) && vars.size === 0);
  if (suspects.length === 0) return;
  const listing = graph.listing();
  for (const { name, at, parents } of suspects) {
    const [parent] = parents;
    const members = listing.get(name) ?? [];
    if (!parent || members.length === 0 || members.includes(name)) continue;
    const advice = graph.iniFiles.has(at.file) ? `[${parent.name}:children]` : `"children" of ${parent.name}`;
    graph.error(at, `"${name}" is a group, but is listed here as a host; list it under ${advice}`);
  }
}

/** Reads the hosts and groups of a file, a folder or a list with commas. */
export async function readGraph(origin: Origin, documents: Documents): Promise<Graph> {
  const graph = new Graph();
  if ('file' in origin) {
    await readFile(graph, documents, origin.text, origin.file);
  } else if ('list' in origin) {
    readIni(graph, origin.list.replaceAll(',', '\n'), origin.list);
  } else {
    for (const file of inventoryFiles(origin.folder)) await readFile(graph, documents, await readTextFile(file), file);
  }
  reportGroupsListedAsHosts(graph);
  if (graph.errors.length > 0) throw new InputError(inFileOrder(graph.errors));
  for (const { vars } of [...graph.groups.values(), ...graph.hosts.values()]) documents.noteSecrets(vars);
  return graph;
}
