import type { Capability, Entry, Need, Request } from '../../offline/entry.js';
import { meetsVersion, type Package } from '../../platform.js';
import { needOf } from './rich.js';
import { parseEvr } from './version.js';

export const DEPENDENCY_KINDS = ['provides', 'requires', 'conflicts', 'obsoletes', 'recommends'] as const;
export type DependencyKind = (typeof DEPENDENCY_KINDS)[number];

/** What a repository, or rpm's database, says of a package. A boolean dependency is a name in parentheses. */
export interface Header extends Record<DependencyKind, Capability[]> {
  name: string;
  /** `[EPOCH:]VERSION-RELEASE` */
  evr: string;
  arch: string;
  /** Only those that a package may depend on. */
  files: string[];
}

export interface RpmEntry<H extends Header = Header> extends Entry {
  readonly header: H;
}

export function emptyHeader(): Header {
  const lists = { provides: [], requires: [], conflicts: [], obsoletes: [], recommends: [], files: [] };
  return { name: '', evr: '', arch: '', ...lists };
}

/** rpm meets the first by itself, and each kernel has tens of thousands of the others. */
export const UNUSED_CAPABILITIES = ['rpmlib(', 'kernel(', 'ksym(', 'kmod(', 'modalias(', 'firmware('];

export function fileNameOf({ name, evr, arch }: Header): string {
  return `${name}-${evr.replace(/^\d+:/, '')}.${arch}`;
}

/** A 32-bit library is known as NAME.i686, and must have the version of its 64-bit twin where that is installed. */
export function entryOf<H extends Header>(header: H): RpmEntry<H> {
  const { name, evr, arch } = header;
  const is32Bit = arch === 'i686';
  const twin: Need = { when: { name }, then: { name, relation: '=', version: evr }, otherwise: { all: [] } };
  return {
    header,
    name: is32Bit ? `${name}.${arch}` : name,
    version: evr,
    provides: [
      ...header.provides.filter((provided) => !is32Bit || provided.name !== name),
      ...header.files.map((path) => ({ name: path })),
    ],
    needs: [...header.requires.map(needOf), ...(is32Bit ? [twin] : [])],
    wishes: header.recommends.map(needOf),
    conflicts: header.conflicts.map(needOf),
    obsoletes: header.obsoletes,
    coexists: header.provides.some((provided) => provided.name.startsWith('installonlypkg(')),
  };
}

/** A name may carry a version, a release and an architecture, as dnf takes them. */
export function requestFor<E extends RpmEntry>({ name, version }: Package, offered: readonly E[]): Request<E> {
  const label = version === undefined ? name : `${name} ${version}`;
  const hasVersion = (entry: E): boolean => {
    const spellings = [parseEvr(entry.version).version, entry.version, entry.version.replace(/^\d+:/, '')];
    return spellings.some((spelling) => meetsVersion(spelling, version));
  };
  const isSpelled = ({ header }: E): boolean => {
    if (!name.startsWith(header.name)) return false;
    const ends = ['', `-${parseEvr(header.evr).version}`, `-${header.evr}`, `-${header.evr.replace(/^\d+:/, '')}`];
    return ends.some((end) => [end, `${end}.${header.arch}`].includes(name.slice(header.name.length)));
  };
  const named = offered.filter(isSpelled);
  const { name: own } = named.find(({ header }) => header.arch !== 'i686') ?? named[0] ?? { name };
  return { name: own, label, accepts: (entry) => hasVersion(entry) && (named.length === 0 || named.includes(entry)) };
}
