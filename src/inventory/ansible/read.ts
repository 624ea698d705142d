import { extname } from 'node:path';
import { valueAt } from '../data.js';
import { InputError } from '../errors.js';
import { isYaml } from '../format.js';
import { readTextFile } from '../text-file.js';
import { inFileOrder } from '../validate.js';
import type { Documents } from './documents.js';
import { inventoryFiles } from './files.js';
import { Graph } from './graph.js';
import { readIni } from './ini.js';
import { readYaml } from './yaml.js';

export type Origin = { file: string; text: string } | { folder: string } | { list: string };

async function readFile(graph: Graph, documents: Documents, raw: string, file: string): Promise<void> {
  const text = await documents.plainText(raw, file);
  const yaml = isYaml(text, file) ? documents.yaml(text, file) : undefined;
  const has = (...path: string[]): boolean => valueAt(yaml?.data, path) !== undefined;
  const refuse = (message: string): void => void graph.errors.push({ at: { file, line: 1 }, message });

  if (text.startsWith('#!') || extname(file) === '.toml' || has('plugin') || has('_meta')) {
    refuse(
      `inventory scripts, plugins and TOML are not read; save the output of "ansible-inventory -i ${file} --list --yaml" and use that`,
    );
  } else if (has('hosts') && !has('hosts', 'hosts')) {
    refuse('a native inventory is read only as a plain file; name the file itself, not its folder or a vault');
  } else if (yaml) {
    readYaml(graph, yaml);
  } else {
    readIni(graph, text, file);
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
  if (graph.errors.length > 0) throw new InputError(inFileOrder(graph.errors));
  for (const { vars } of [...graph.groups.values(), ...graph.hosts.values()]) documents.noteSecrets(vars);
  return graph;
}
