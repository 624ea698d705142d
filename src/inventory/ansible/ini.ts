import { addTo } from '../data.js';
import { inputError, type Position } from '../errors.js';
import { suggest } from '../nearest.js';
import { variable, type Graph, type Member, type Variables } from './graph.js';
import { iniValue } from './python-literal.js';
import { splitWords } from './words.js';

const HEADER = /^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:[#;].*)?$/;
const LONGEST_LINE = 100_000;
const MOST_ERRORS = 1000;
const KINDS = ['hosts', 'vars', 'children'];

// No message here quotes a line, as lines hold passwords.
function readHostLine(graph: Graph, group: Member, line: string, at: Required<Position>): void {
  const [host, ...assignments] = splitWords(line, { comments: true }) ?? [];
  if (!host) return graph.error(at, 'a quote is not closed, or the line ends in a backslash');
  if (host.text.includes('=')) {
    return graph.error(
      at,
      `expected a host, not a variable; put it on its host's line, or under [${group.name === 'ungrouped' ? 'all' : group.name}:vars]`,
    );
  }
  const vars: Variables = new Map();
  for (const { text, offset, cut } of assignments) {
    const wordAt = { ...at, column: at.column + offset };
    const [, key, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
    if (key === undefined) {
      graph.error(wordAt, 'expected key=value, with no space around "=" and quotes around spaces');
      break;
    }
    vars.set(key, variable(iniValue(value, wordAt), wordAt));
    if (cut) graph.warn(wordAt, `${key}: "#" starts a comment here, as in Ansible; quote the value to keep it`);
  }
  if (host.text.endsWith(':') && !host.text.endsWith('::')) graph.error(at, 'a host name cannot end in ":"');
  else graph.addHosts(host.text, group, vars, at);
}

function readVarsLine(graph: Graph, group: Member, line: string, at: Position): void {
  const [, key, written = ''] = /^([^=]+)=(.*)$/.exec(line)?.map((part) => part.trim()) ?? [];
  if (key === undefined) return graph.error(at, 'expected key=value');
  const value = iniValue(written, at);
  group.vars.set(key, variable(value, at));
  if (value === written && /\s[#;]/.test(written)) {
    graph.warn(at, `${key}: the comment on this line is part of the value, as in Ansible; move it to its own line`);
  }
}

/** Adds an INI inventory to the graph. */
export function readIni(graph: Graph, text: string, file: string): void {
  graph.iniFiles.add(file);
  const declared = new Set(['all', 'ungrouped', ...graph.groups.keys()]);
  const mentions: { name: string; at: Position; message: string }[] = [];
  const awaited = new Map<string, Member[]>();
  let group = graph.group('ungrouped', { file });
  let kind = 'hosts';

  for (const [index, raw] of text.split(/\r\n?|\n/).entries()) {
    const line = raw.trim();
    if (line === '' || /^[#;]/.test(line)) continue;
    const at = { file, line: index + 1, column: raw.search(/\S/) + 1 };
    if (line.length > LONGEST_LINE) throw inputError(at, 'the line is longer than the limit of 100,000 characters');
    if (graph.errors.length > MOST_ERRORS) break;
    const [, name, suffix = 'hosts'] = HEADER.exec(line) ?? [];
    if (name !== undefined) {
      [group, kind] = [graph.group(name, at), suffix];
      if (kind === 'vars') mentions.push({ name, at, message: 'has variables' });
      else if (!declared.has(name)) {
        declared.add(name);
        group.at = at;
        for (const parent of awaited.get(name) ?? []) graph.addChild(parent, group);
      }
      if (!KINDS.includes(kind)) graph.error(at, `unknown kind of section "${kind}"${suggest(kind, KINDS)}`);
    } else if (/^\[(.*\]|[^\]]*)$/.test(line)) {
      graph.error(at, 'a section is [group], [group:vars] or [group:children], with no spaces inside');
      kind = 'broken';
    } else if (kind === 'hosts') {
      readHostLine(graph, group, line, at);
    } else if (kind === 'vars') {
      readVarsLine(graph, group, line, at);
    } else if (kind === 'children') {
      const child = /^([^:\]\s#]+)\s*(?:#.*)?$/.exec(line)?.[1];
      if (child === undefined) {
        graph.error(at, 'expected the name of one group');
        continue;
      }
      // As in Ansible, a group that is declared further down becomes a child only there.
      if (declared.has(child)) graph.addChild(group, graph.group(child, at));
      else addTo(awaited, child, group);
      mentions.push({ name: child, at, message: `is a child of ${group.name}` });
    }
  }
  for (const { name, at, message } of mentions.filter((mention) => !declared.has(mention.name))) {
    graph.error(at, `the group "${name}" ${message} but no section [${name}]${suggest(name, [...declared])}`);
  }
}
