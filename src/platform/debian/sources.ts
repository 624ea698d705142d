// Reads and edits apt's sources, in the one-line form and in deb822.
import querystring from 'node:querystring';
import { textFiles, type NamedText } from '../../facts/files.js';
import { wordsOf } from '../../facts/text.js';
import { commentedOut } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';

export const sourceFiles = {
  ...textFiles(sh`/etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}`),
  name: "apt's sources",
};

export interface Stanza {
  /** By their names in lower case. */
  readonly fields: Readonly<Partial<Record<string, string>>>;
  /** Where each field stands, with its continuation lines. */
  readonly places: Readonly<Partial<Record<string, number[]>>>;
}

export function stanzasIn(lines: readonly string[]): Stanza[] {
  const stanzas: { fields: Record<string, string>; places: Record<string, number[]> }[] = [];
  let field: string | undefined;
  for (const [index, line] of lines.entries()) {
    if (line.startsWith('#')) continue;
    if (line.trim() === '') {
      field = undefined;
      continue;
    }
    const [, name, value = line] = /^([^\s:]+)\s*:(.*)/s.exec(line) ?? [];
    if (field === undefined) stanzas.push({ fields: {}, places: {} });
    field = name?.toLowerCase() ?? field ?? '';
    const { fields = {}, places = {} } = stanzas.at(-1) ?? {};
    fields[field] = `${fields[field] ?? ''} ${value.trim()}`.trim();
    (places[field] ??= []).push(index);
  }
  return stanzas;
}

/** A source that is switched on. */
export interface Source {
  readonly path: string;
  readonly uris: readonly string[];
  readonly fields: Stanza['fields'];
  /** All its lines, and those that hold its URIs. */
  readonly lines: readonly number[];
  readonly uriLines: readonly number[];
}

export function sourcesIn({ path, text }: NamedText): Source[] {
  const lines = text.split('\n');
  if (path.endsWith('.sources')) {
    return stanzasIn(lines)
      .filter(({ fields }) => !/^(no|false|off|0|disable|without)$/i.test(fields['enabled'] ?? ''))
      .map(({ fields, places }) => ({
        path,
        uris: wordsOf(fields['uris'] ?? ''),
        fields,
        lines: Object.values(places).flatMap((indexes = []) => indexes),
        uriLines: places['uris'] ?? [],
      }));
  }
  return lines.flatMap((line, index) => {
    const entry = /^\s*(deb|deb-src)\s+(?:\[([^\]]*)\]\s*)?"?([^\s"]+)"?\s+(\S+)([^#]*)/.exec(line);
    const [, types, options = '', uri, suites, components] = entry ?? [];
    const option = (name: string): string | undefined => new RegExp(`\\b${name}=(\\S+)`).exec(options)?.[1];
    const fields = { types, suites, components, 'signed-by': option('signed-by'), trusted: option('trusted') };
    return uri ? { path, uris: [uri], fields, lines: [index], uriLines: [index] } : [];
  });
}

/** A URI, and apart from it the login that it had. */
export function splitLogin(whole: string): { uri: string; username?: string; password?: string } {
  const [, scheme = '', user, word = '', rest = ''] = /^([^/]*\/\/)([^/:]*)(?::([^/]*))?@(.*)$/.exec(whole) ?? [];
  if (user === undefined) return { uri: whole };
  return { uri: scheme + rest, username: querystring.unescape(user), password: querystring.unescape(word) };
}

/** A file's lines, with the unwanted sources turned into comments. A stanza with other URIs too keeps those. */
export function withoutSources(
  path: string,
  lines: readonly string[],
  isUnwanted: (uri: string, source: Source) => boolean,
): string[] {
  const edited = [...lines];
  for (const source of sourcesIn({ path, text: lines.join('\n') })) {
    const kept = source.uris.filter((uri) => !isUnwanted(uri, source));
    if (kept.length === source.uris.length) continue;
    const gone = kept.length === 0 ? source.lines : source.uriLines;
    for (const index of gone) edited[index] = commentedOut(lines[index] ?? '');
    if (kept.length > 0) edited[gone[0] ?? 0] += `\nURIs: ${kept.join(' ')}`;
  }
  return edited;
}
