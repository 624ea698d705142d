import { isMapping, type Mapping } from '../inventory/data.js';
import { InputError } from '../inventory/errors.js';
import { parseYaml, readYamlFile } from '../inventory/yaml-file.js';

const FLAG = '--extra-vars';
const PAIR = /\s*([A-Za-z_]\w*)=(?:"([^"]*)"|'([^']*)'|(?!["'])(\S*))(?=\s|$)/gy;

/** `a=1 b="two words"`. Every value is text, as in Ansible. No message quotes it, as it may be a password. */
function pairs(text: string): Mapping {
  const found = [...text.matchAll(PAIR)];
  if (found.length === 0 || found.map(([whole]) => whole).join('') !== text) {
    throw new InputError(`${FLAG} takes key=value (quote a value with spaces: -e 'key="a b"'), YAML, JSON or @FILE`);
  }
  return Object.fromEntries(found.map(([, key = '', double, single, bare]) => [key, double ?? single ?? bare]));
}

async function variablesIn(text: string): Promise<Mapping> {
  if (!/^[@{[]/.test(text)) return pairs(text);
  const file = text.startsWith('@') ? text.slice(1) : undefined;
  const { data } = file === undefined ? parseYaml(text, FLAG) : await readYamlFile(file);
  if (isMapping(data)) return data;
  throw new InputError([{ at: { file: file ?? FLAG }, message: 'expected a mapping of variable names to values' }]);
}

/** The values of every `-e`. A later one wins. */
export async function readExtraVars(texts: readonly string[] = []): Promise<Mapping> {
  const all = await Promise.all(texts.map((text) => variablesIn(text.trim())));
  return Object.fromEntries(all.flatMap((variables) => Object.entries(variables)));
}
