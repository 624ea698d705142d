// Packages as apt's indexes and dpkg describe them.
import type { Capability, Entry, Need, Relation, Request } from '../../offline/entry.js';
import type { Package } from '../../platform.js';
import { fitsVersion } from '../dpkg.js';

/** Only these are kept of an index, in which descriptions take most of the room. */
export const RELATIONS = ['Provides', 'Pre-Depends', 'Depends', 'Breaks', 'Conflicts'];
const FIELDS = [
  ...['Package', 'Version', 'Architecture', 'Priority', 'Installed-Size', 'Filename', 'Size', 'SHA256', 'Recommends'],
  ...RELATIONS,
];
const FIELD = new RegExp(`^(${FIELDS.join('|')}):[ \\t]*(.*(?:\\r?\\n[ \\t].*)*)`, 'gm');

export type Control = Readonly<Partial<Record<string, string>>>;

export function controlsIn(text: string): Control[] {
  return text
    .split(/\n\s*\n/)
    .map((stanza) => Object.fromEntries([...stanza.matchAll(FIELD)].map(([, name = '', value = '']) => [name, value])))
    .filter((control) => control['Package'] && control['Version']);
}

export function controlText(controls: readonly Control[]): string {
  const stanza = (control: Control): string[] => Object.entries(control).map(([name, value]) => `${name}: ${value}\n`);
  return controls.map((control) => stanza(control).join('')).join('\n');
}

/** The single `<` and `>` are old spellings of `<=` and `>=`. */
const RELATION: Readonly<Record<string, Relation>> = {
  '<<': '<',
  '<': '<=',
  '<=': '<=',
  '=': '=',
  '>=': '>=',
  '>': '>=',
  '>>': '>',
};

function capabilities(text: string | undefined, separator: string): Capability[] {
  return (text ?? '').split(separator).flatMap((one) => {
    const [, name, sign, version] = /^\s*([^\s(:]+)[^(]*(?:\(\s*([<=>]+)\s*([^\s)]+))?/.exec(one) ?? [];
    if (!name) return [];
    return sign ? { name, relation: RELATION[sign], version } : { name };
  });
}

export interface DebEntry extends Entry {
  readonly control: Control;
}

/** Docker's command finds `docker build` and `docker compose` in these. Other recommended packages stay out. */
const WISHED = /^docker-(buildx|compose)-plugin$/;

export function entryOf(control: Control): DebEntry {
  const needs = [control['Pre-Depends'], control['Depends']].flatMap((text) => text?.split(',') ?? []);
  return {
    control,
    name: control['Package'] ?? '',
    version: control['Version'] ?? '',
    provides: capabilities(control['Provides'], ','),
    needs: needs.flatMap((text): Need[] => {
      const any = capabilities(text, '|');
      return any.length > 1 ? [{ any }] : any;
    }),
    wishes: capabilities(control['Recommends'], ',').filter(({ name }) => WISHED.test(name)),
    conflicts: ['Breaks', 'Conflicts'].flatMap((field) => capabilities(control[field], ',')),
  };
}

export function requestFor({ name, version }: Package): Request {
  const label = version === undefined ? name : `${name} ${version}`;
  return { name, label, accepts: (entry) => fitsVersion(entry.version, version) };
}
