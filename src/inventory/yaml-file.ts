import type { Scalar } from 'yaml';
import type { Located } from './data.js';
import { InputError, inputError, type InputProblem } from './errors.js';
import { readTextFile } from './text-file.js';
import { YamlData } from './yaml-data.js';
import { yamlDocumentsIn } from './yaml-syntax.js';

interface YamlFile extends Located {
  /** Keys written twice in one mapping. The last one is in `data`. */
  readonly duplicates: readonly InputProblem[];
  /** Each use of one of Ansible's tags, as an error to report if the file proves to be a native inventory. */
  readonly ansibleTags: readonly InputProblem[];
}

type ScalarReader = (node: Scalar.Parsed) => unknown;

const ANSIBLE_TAGS = ['!vault', '!unsafe'];

/** A number that would not be written back the same, such as 1.30, 0644 or 1e3, stays text. */
export function asWritten({ value, source }: Scalar.Parsed): unknown {
  return typeof value === 'number' && String(value) !== source ? source : value;
}

/** Throws an InputError for broken YAML and for runaway aliases. Ansible's tags are accepted only with `readScalar`. */
export function parseYaml(text: string, file: string, readScalar?: ScalarReader): YamlFile {
  const customTags = (readScalar ? ANSIBLE_TAGS : []).map((tag) => ({ tag, resolve: (value: string) => value }));
  const { documents, position } = yamlDocumentsIn(text, file, { customTags });
  const [document, second] = documents;
  if (second) throw inputError(position(second.range[0]), 'broken YAML: a second document starts here; keep to one');

  const ansibleTags: InputProblem[] = [];
  const converter = new YamlData(position, (node) => {
    if (node.tag && ANSIBLE_TAGS.includes(node.tag))
      ansibleTags.push({ at: position(node.range[0]), message: `${node.tag} works only in Ansible inventories` });
    return (readScalar ?? asWritten)(node);
  });
  const data = converter.convert(document?.contents ?? null);
  const start = document?.contents?.range[0] ?? 0;
  const locate: Located['locate'] = (path) => position(converter.offsetOf(data, path) ?? start);
  return { data, duplicates: converter.duplicates, ansibleTags, locate };
}

/** Reads a YAML file within the limits on size and aliases. A duplicate key is an error. */
export async function readYamlFile(file: string): Promise<Located> {
  const yaml = parseYaml(await readTextFile(file), file);
  if (yaml.duplicates.length > 0) throw new InputError(yaml.duplicates);
  return yaml;
}
