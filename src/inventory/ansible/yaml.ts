import { isMapping, within, type Located } from '../data.js';
import { suggest } from '../nearest.js';
import { variablesIn } from './documents.js';
import { variable, type Graph, type Member } from './graph.js';

const KEYS = ['hosts', 'children', 'vars'];

/** The entries of a mapping, which may be empty or a single name. */
function entriesOf(graph: Graph, node: Located, what: string): Map<string, Located> {
  if (typeof node.data === 'string' && KEYS.includes(what))
    return new Map([[node.data, variable(null, node.locate([]))]]);
  if (node.data === null || isMapping(node.data)) return variablesIn(node);
  const advice = Array.isArray(node.data) ? ', not a list; write "name:" in place of "- name"' : '';
  graph.errors.push({ at: node.locate([]), message: `${what}: expected a mapping${advice}` });
  return new Map();
}

function readGroup(graph: Graph, name: string, node: Located): Member {
  const group = graph.group(name, node.locate([]));
  for (const key of entriesOf(graph, node, `group ${name}`).keys()) {
    const part = within(node, [key]);
    if (!KEYS.includes(key)) {
      graph.warnings.push({
        at: part.locate([]),
        message: `${name}: the key "${key}" is skipped, as in Ansible${suggest(key, KEYS)}`,
      });
      continue;
    }
    for (const [entry, value] of entriesOf(graph, part, key)) {
      if (key === 'vars') group.vars.set(entry, value);
      else if (key === 'children') readGroup(graph, entry, value).parents.add(group);
      else graph.addHosts(entry, group, entriesOf(graph, value, `host ${entry}`), value.locate([]));
    }
  }
  return group;
}

/** Adds a YAML inventory to the graph. */
export function readYaml(graph: Graph, document: Located): void {
  for (const [name, node] of entriesOf(graph, document, 'the inventory')) readGroup(graph, name, node);
}
