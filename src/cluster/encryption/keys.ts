// The API server's EncryptionConfiguration. It is also the only record of how far a change of keys has come.
import { randomBytes, randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { parseDocument, stringify } from 'yaml';
import type { FleetReader, HostReader } from '../../engine/context.js';
import type { Resource } from '../../engine/task.js';
import { fileState } from '../../facts/files.js';
import { isMapping, valueAt, type Mapping } from '../../inventory/data.js';
import type { KeyPath } from '../../inventory/model.js';
import { file } from '../../resources/file.js';
import { API_SERVER_FILES, apiServerFlags, type Flag } from '../api-server-files.js';
import { flagValues, type StaticPods } from '../static-pods.js';

export const KEY_FILE = `${API_SERVER_FILES}/encryption.yaml`;

export const KEY_FLAG: Flag = { name: 'encryption-provider-config', value: KEY_FILE };
/** With the second, a change of keys needs no restart. */
export const ENCRYPTION_FLAGS: readonly Flag[] = [
  KEY_FLAG,
  { name: `${KEY_FLAG.name}-automatic-reload`, value: 'true' },
];

/** The encryption config that kubeadm's config gives the API server, if any. */
export function keyFileIn(config: unknown): string | undefined {
  return apiServerFlags(config).findLast(({ name }) => name === KEY_FLAG.name)?.value;
}

/** The same for a control plane's manifests. */
export function keyFileOf(pods: StaticPods): string | undefined {
  return flagValues(pods['kube-apiserver'], KEY_FLAG.name).at(-1);
}

export interface Key {
  /** etcd holds it in front of each value, so it is no secret. */
  readonly name: string;
  readonly secret: string;
}

/** Kubernetes' `identity` provider, which stores Secrets as they are. */
export const PLAIN: Key = { name: 'plain text', secret: '' };

/** The first writes, and all of them read. */
export type Keys = readonly [Key, ...Key[]];

const KEY_NAME = /^key(\d+)-\d{8}-[0-9a-f]{6}$/;
const serialOf = ({ name }: Key): number => Number(KEY_NAME.exec(name)?.[1] ?? 0);

/** By their numbers, as clocks differ. Undefined if there is no real key among them. */
export function newest(keys: readonly Key[]): Key | undefined {
  return keys
    .filter((key) => key !== PLAIN)
    .toSorted((a, b) => serialOf(a) - serialOf(b) || a.name.localeCompare(b.name))
    .at(-1);
}

/** A key that is newer than all of `earlier`. */
export function newKey({ conceal }: Pick<FleetReader, 'conceal'>, earlier: readonly Key[] = []): Key {
  const day = new Date().toISOString().slice(0, 10).replaceAll('-', '');
  const secret = randomBytes(32).toString('base64');
  conceal(secret);
  return { name: `key${serialOf(newest(earlier) ?? PLAIN) + 1}-${day}-${randomBytes(3).toString('hex')}`, secret };
}

export const holds = (keys: readonly Key[], { name }: Key): boolean => keys.some((key) => key.name === name);

export const hasKeys = (keys: readonly Key[] = []): boolean => newest(keys) !== undefined;

/** `writer` first, and each of the others once. */
export function led(writer: Key, others: readonly Key[]): Keys {
  const rest = others.filter((key, at) => key.name !== writer.name && !holds(others.slice(0, at), key));
  return [writer, ...rest];
}

function resourcesOf(keys: Keys): Mapping[] {
  const real = keys.filter((key) => key !== PLAIN);
  const secretbox = real.length > 0 ? [{ secretbox: { keys: real } }] : [];
  const identity = holds(keys, PLAIN) ? [{ identity: {} }] : [];
  const providers = keys[0] === PLAIN ? [...identity, ...secretbox] : [...secretbox, ...identity];
  return [{ resources: ['secrets'], providers }];
}

export function keyFileText(keys: Keys): string {
  const config = {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: resourcesOf(keys),
  };
  // An API server reports a reload only for a text that is new to it, so no two are alike.
  const note = `# Without this file no Secret can be read. \`provision rotate-key\` changes it.\n# ${randomUUID()}\n`;
  return note + stringify(config, { version: '1.1', aliasDuplicateObjects: false });
}

export function keyFile(keys: Keys): Resource {
  return file({ path: KEY_FILE, content: keyFileText(keys), secret: true });
}

/** `edited`: it is a config, but holds more or other things than provision writes, so it is its owner's. */
export type KeyFile =
  | { readonly state: 'ours'; readonly keys: Keys }
  | { readonly state: 'missing' | 'damaged' | 'edited'; readonly keys?: undefined };

/** The parser's errors quote the text, so they are never shown. */
function documentIn(text: string): unknown {
  try {
    const document = parseDocument(text, { logLevel: 'silent' });
    return document.errors.length > 0 ? undefined : document.toJS();
  } catch {
    return undefined;
  }
}

function listAt(data: unknown, path: KeyPath): unknown[] {
  const value = valueAt(data, path);
  return Array.isArray(value) ? value : [];
}

/** Undefined for one that the API server could not use. Another kind of provider has no keys here. */
function keysOf(provider: unknown): Key[] | undefined {
  if (!isMapping(provider) || !Object.values(provider).some(isMapping)) return undefined;
  if (!('secretbox' in provider)) return 'identity' in provider ? [PLAIN] : [];
  const keys = listAt(provider, ['secretbox', 'keys']).map((key) => ({
    name: String(valueAt(key, ['name'])),
    secret: String(valueAt(key, ['secret'])),
  }));
  return keys.length > 0 && keys.every(({ secret }) => /^[A-Za-z0-9+/]{43}=$/.test(secret)) ? keys : undefined;
}

export function parseKeyFile(text: string | undefined): KeyFile {
  if (text === undefined) return { state: 'missing' };
  const config = documentIn(text);
  const found = listAt(config, ['resources', 0, 'providers']).map(keysOf);
  if (found.length === 0 || found.includes(undefined)) return { state: 'damaged' };
  const [first, ...rest] = found.flatMap((keys) => keys ?? []);
  const keys: Keys | undefined = first && [first, ...rest];
  const isOurs =
    keys?.every((key) => key === PLAIN || KEY_NAME.test(key.name)) &&
    isDeepStrictEqual(valueAt(config, ['resources']), resourcesOf(keys));
  return keys && isOurs ? { state: 'ours', keys } : { state: 'edited' };
}

/** The keys in a host's file, which are masked in all output from here on. */
export async function readKeyFile(fleet: FleetReader, { read }: HostReader, path = KEY_FILE): Promise<KeyFile> {
  const found = parseKeyFile((await read(fileState(path)))?.content.toString());
  for (const { secret } of found.keys ?? []) if (secret) fleet.conceal(secret);
  return found;
}
