import { emptyHeader, entryOf } from '../../../src/platform/el/bundle/package.js';
import type { Listed } from '../../../src/platform/el/bundle/read-repodata.js';
import type { Capability } from '../../../src/platform/offline/entry.js';

type Lists = Partial<Record<'provides' | 'requires' | 'conflicts' | 'obsoletes' | 'recommends' | 'files', string[]>>;

export function capability(text: string): Capability {
  const [name, relation, version] = text.startsWith('(') ? [text] : text.split(' ');
  return (relation ? { name, relation, version } : { name }) as Capability;
}

/** `id` is `NAME VERSION [ARCH]`, and the dependencies are written as in a spec file. */
export function header(id: string, { files = [], ...lists }: Lists = {}): Listed {
  const [name, evr, arch = 'x86_64'] = id.split(' ');
  const dependencies = Object.fromEntries(Object.entries(lists).map(([kind, all]) => [kind, all.map(capability)]));
  return {
    ...emptyHeader(),
    ...dependencies,
    name,
    evr,
    arch,
    files,
    path: `${name}-${evr}.${arch}.rpm`,
    installedSize: 1,
  };
}

export const rpm = (id: string, lists?: Lists) => entryOf(header(id, lists));

export const idsOf = (entries: readonly { name: string; version: string }[]) =>
  entries.map(({ name, version }) => `${name} ${version}`).sort();
