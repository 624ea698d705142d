import { isMapping, type Mapping } from '../inventory/data.js';
import { InputError } from '../inventory/errors.js';
import { parseYaml } from '../inventory/yaml-file.js';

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

function variablesIn(text: string): Mapping {
  if (!/^[{[]/.test(text)) return pairs(text);
  const { data } = parseYaml(text, FLAG);
  if (isMapping(data)) return data;
  throw new InputError([{ at: { file: FLAG }, message: 'expected a mapping of variable names to values' }]);
}

/** The values of every `-e`, of which a later one wins, and the text among them that came out of a vault. */
export async function readExtraVars(
  texts: readonly string[] = [],
  vaultPassword?: () => Promise<string>,
): Promise<{ extraVars: Mapping; decrypted: string[] }> {
  if (texts.length === 0) return { extraVars: {}, decrypted: [] };
  const documents = new (await import('../inventory/ansible/documents.js')).Documents(vaultPassword);
  const entries: [string, unknown][] = [];
  for (const text of texts.map((written) => written.trim())) {
    if (!text.startsWith('@')) entries.push(...Object.entries(variablesIn(text)));
    else for (const [name, { data }] of await documents.variables(text.slice(1))) entries.push([name, data]);
  }
  return { extraVars: Object.fromEntries(entries), decrypted: [...documents.decrypted] };
}
