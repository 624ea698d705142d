// EL8 keeps container-selinux and others in module streams, of which dnf shows only the default ones.
import { parse } from 'yaml';
import type { Header } from './package.js';
import { parseEvr } from './version.js';

interface Document {
  readonly document?: string;
  readonly data?: {
    readonly name?: string;
    readonly module?: string;
    readonly stream?: string;
    readonly dependencies?: readonly { readonly requires?: Readonly<Record<string, readonly string[]>> }[];
    readonly artifacts?: { readonly rpms?: readonly string[] };
  };
}

/** Whether a host that has chosen no stream sees a package. `texts` are the repositories' modules.yaml. */
export function moduleFilter(texts: readonly string[]): (header: Header) => boolean {
  // The failsafe schema keeps the stream 1.10 apart from 1.1.
  const documents = texts
    .flatMap((text) => text.split(/^(?:---|\.\.\.)[ \t]*$/m))
    .map((text) => (parse(text, { schema: 'failsafe', uniqueKeys: false, logLevel: 'error' }) ?? {}) as Document);
  const those = (kind: string): NonNullable<Document['data']>[] =>
    documents.flatMap(({ document, data }) => (document === kind && data ? data : []));
  const defaults = new Map(those('modulemd-defaults').map(({ module, stream }) => [module, stream]));
  const suitsDefaults = ([module, streams]: [string, readonly string[]]): boolean => {
    const stream = defaults.get(module);
    if (stream === undefined || streams.includes(stream)) return true;
    return streams.every((other) => other.startsWith('-') && other !== `-${stream}`);
  };

  const [modular, active] = [new Set<string>(), new Set<string>()];
  for (const { name, stream, dependencies = [{}], artifacts } of those('modulemd')) {
    // A stream is built once for each stream of what it needs, such as Perl.
    const isActive =
      defaults.get(name) === stream &&
      dependencies.some(({ requires = {} }) => Object.entries(requires).every(suitsDefaults));
    for (const rpm of artifacts?.rpms ?? []) {
      modular.add(rpm);
      if (isActive && !rpm.endsWith('.src')) active.add(rpm);
    }
  }
  const activeNames = new Set([...active].map((rpm) => rpm.replace(/-[^-]+-[^-]+$/, '')));

  return ({ name, evr, arch }) => {
    const { epoch, version, release } = parseEvr(evr);
    const id = `${name}-${epoch}:${version}-${release}.${arch}`;
    return active.has(id) || !(modular.has(id) || activeNames.has(name));
  };
}
