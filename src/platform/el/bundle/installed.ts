import type { Fact } from '../../../engine/fact.js';
import { sh } from '../../../ssh/script.js';
import type { Relation } from '../../offline/entry.js';
import { rpmQuery } from '../dnf.js';
import { emptyHeader, UNUSED_CAPABILITIES, type Header } from './package.js';

const TAGS = { provides: 'PROVIDE', requires: 'REQUIRE', conflicts: 'CONFLICT' } as const;

const FORMAT = [
  String.raw`@package\t%{NAME}\t%{EPOCHNUM}:%{VERSION}-%{RELEASE}\t%{ARCH}\n`,
  ...Object.entries(TAGS).map(
    ([kind, tag]) => String.raw`[@${kind}\t%{${tag}NAME}\t%{${tag}FLAGS:depflags}\t%{${tag}VERSION}\n]`,
  ),
  String.raw`[%{FILENAMES}\n]`,
].join('');

/**
 * The dependencies of all that is installed. Of the files, only those in `paths` travel. It stays text, which is
 * small enough to keep for every host of a run.
 */
export function installedHeaders(paths: readonly string[]): Fact<string> {
  const anyOf = (texts: readonly string[]): string[] => texts.flatMap((text) => ['-e', text]);
  const kinds = ['package', ...Object.keys(TAGS)].map((kind) => `@${kind}\t`);
  const script = sh`set -o pipefail
    rpm -qa --nodigest --nosignature --qf ${FORMAT} | grep -aF ${anyOf([...kinds, ...paths])} |
      grep -avF ${anyOf(UNUSED_CAPABILITIES.map((start) => `\t${start}`))}`;
  return rpmQuery('dependencies of the installed packages', script, ({ stdout }) => stdout);
}

export function parseHeaders(text: string): Header[] {
  const headers: Header[] = [];
  for (const line of text.split('\n')) {
    const [first = '', name = '', second = '', third = ''] = line.split('\t');
    const [header, kind] = [headers.at(-1), first.slice(1)];
    if (first === '@package') headers.push({ ...emptyHeader(), name, evr: second.replace(/^0:/, ''), arch: third });
    else if (first.startsWith('/')) header?.files.push(line);
    else if (kind in TAGS) {
      const relation = second.trim() as Relation | '';
      header?.[kind as keyof typeof TAGS].push(relation ? { name, relation, version: third } : { name });
    }
  }
  return headers;
}
