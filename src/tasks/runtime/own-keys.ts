// daemon.json is shared with the host's owner, so a note says which keys came from the inventory. Without it, a key that
// leaves the inventory could not be told from one of the owner's.
import { isDeepStrictEqual } from 'node:util';
import { flatten, keyOf, pathOf, type Path } from '../../cluster/overlays/leaves.js';
import { fromJson } from '../../facts/documents.js';
import { isMapping, merge, nest, valueAt, type Mapping } from '../../inventory/data.js';
import { sha256 } from '../../resources/replace-file.js';

export const OWN_KEYS = '/var/lib/provision/docker-keys.json';

export interface OwnKey {
  readonly path: Path;
  /** The digests of the values that provision may have left there. A run that was cut short leaves more than one. */
  readonly digests: readonly string[];
  /** The owner's value, which comes back when the key leaves the inventory. */
  readonly was?: unknown;
}

const digestOf = (value: unknown): string => sha256(JSON.stringify(value ?? null));

export function parseOwnKeys(text: string | undefined): OwnKey[] | undefined {
  const hint = 'Delete the file. A key that has left the inventory must then be taken out of daemon.json by hand.';
  return text === undefined ? undefined : (fromJson(OWN_KEYS, text, hint) as { keys: OwnKey[] }).keys;
}

export function ownKeysText(keys: readonly OwnKey[]): string {
  return `${JSON.stringify({ version: 1, keys })}\n`;
}

/** A mapping that loses its last key goes too. */
function without(data: Mapping, [key = '', ...rest]: Path): Mapping {
  const { [key]: inner, ...others } = data;
  const left = rest.length > 0 && isMapping(inner) ? without(inner, rest) : {};
  return Object.keys(left).length > 0 ? { ...data, [key]: left } : others;
}

/** The file without the keys that have left the inventory. A value that the owner has changed since is theirs, and stays. */
export function withoutDropped(current: Mapping, overlay: Mapping, noted: readonly OwnKey[]): Mapping {
  const wanted = flatten(overlay);
  return noted
    .filter(({ path, digests }) => !wanted.has(keyOf(path)) && digests.includes(digestOf(valueAt(current, path))))
    .reduce(
      (data, { path, was }) => (was === undefined ? without(data, path) : (merge(data, nest(path, was)) as Mapping)),
      current,
    );
}

/**
 * The note while the file is being changed, and once it has been. `inherited` says that a provision which kept no note has
 * managed the file, so that a value which is in both the file and the inventory came from there.
 */
export function ownKeys(
  current: Mapping,
  overlay: Mapping,
  noted: readonly OwnKey[],
  inherited: boolean,
): { during: OwnKey[]; after: OwnKey[] } {
  const earlier = new Map(noted.map((one) => [keyOf(one.path), one]));
  const owners = withoutDropped(current, overlay, noted);
  const after = [...flatten(overlay)].map(([key, value]): OwnKey => {
    const found = valueAt(owners, pathOf(key));
    const was = earlier.has(key)
      ? earlier.get(key)?.was
      : inherited && isDeepStrictEqual(found, value)
        ? undefined
        : found;
    return { path: pathOf(key), digests: [digestOf(value)], was };
  });
  const during = new Map(earlier);
  for (const one of after) {
    const digests = new Set([...(earlier.get(keyOf(one.path))?.digests ?? []), ...one.digests]);
    during.set(keyOf(one.path), { ...one, digests: [...digests] });
  }
  return { during: [...during.values()], after };
}
