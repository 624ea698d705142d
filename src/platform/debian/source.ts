import type { HostReader } from '../../engine/context.js';
import { Refusal, StepError } from '../../engine/errors.js';
import type { Resource } from '../../engine/task.js';
import { fileState } from '../../facts/files.js';
import { lazily } from '../../resources/compose.js';
import { file, MANAGED_NOTE } from '../../resources/file.js';
import { fetchKey, KEY_FIELD, type Key } from './keys.js';
import { aptPackages } from './packages.js';

export interface SourceSpec {
  readonly id: string;
  readonly uri: string;
  /** The stanza's other fields, by their deb822 names. */
  readonly fields: Readonly<Record<string, string | undefined>>;
  /** A key to fetch. One that is on the host already goes into `fields`. */
  readonly key?: Key;
  readonly login?: { readonly username: string; readonly password: string };
  /** The URI or a field holds a secret. */
  readonly secret?: boolean;
}

export function sourcePath(id: string): string {
  return `/etc/apt/sources.list.d/${id}.sources`;
}

const loginPath = (id: string): string => `/etc/apt/auth.conf.d/provision-${id}.conf`;

/** Any user may read a source, so its login goes into a file of root's. */
function loginFile({ id, uri, key, login }: SourceSpec): Resource {
  const path = loginPath(id);
  if (!login) return file({ path, content: null, secret: true });
  if (/\s/.test(login.username + login.password)) {
    throw new Refusal(`the login for the source ${id} holds a space, which apt's auth.conf cannot express`, {
      hint: 'Use a password or a token without one.',
    });
  }
  const isBeside = key && !key.url.startsWith(uri) && new URL(key.url).origin === new URL(uri).origin;
  const entries = [uri, ...(isBeside ? [key.url] : [])].map(
    (url) => `machine ${url} login ${login.username} password ${login.password}\n`,
  );
  return file({ path, content: `# ${MANAGED_NOTE}\n${entries.join('')}`, secret: true });
}

/** The key is fetched for a source that is new or names another key. One that apt rejects later is fetched again then. */
function keyFile(key: Key, source: string): Resource {
  return async ({ read }) => {
    const [current, listed] = await Promise.all([read(fileState(key.path)), read(fileState(source))]);
    if (current?.content.length && listed?.content.includes(`${KEY_FIELD}: ${key.url}\n`)) return [];
    return [{ summary: `fetch the signing key ${key.url} to ${key.path}`, apply: (host) => fetchKey(host, key) }];
  };
}

/** Asks for all of a source's files in one round trip. A fault is left to the check that needs the file. */
export function readAhead({ read }: HostReader, { id, key }: Pick<SourceSpec, 'id' | 'key'>): Promise<unknown> {
  const paths = [sourcePath(id), loginPath(id), ...(key ? [key.path] : [])];
  return Promise.allSettled(paths.map((path) => read(fileState(path))));
}

/** A source of our own. Its file comes last, so that apt never sees it without its key and its login. */
export function aptSource(spec: SourceSpec): Resource {
  const { id, uri, key, secret } = spec;
  const path = sourcePath(id);
  const fields = {
    Types: 'deb',
    URIs: uri,
    ...spec.fields,
    ...(key && { 'Signed-By': key.path, [KEY_FIELD]: key.url }),
  };
  const lines = Object.entries(fields).flatMap(([name, value]) => (value ? `${name}: ${value}` : []));
  return lazily(async (context) => {
    // The format has no quoting, so what would start another field or stanza is refused.
    if (lines.some((line) => /[\r\n]/.test(line)))
      throw new StepError(`a setting of the source ${id} holds a line break`);
    const login = loginFile(spec);
    const usesTls = [uri, key?.url].some((url) => url?.startsWith('https:'));
    const [current, earlier] = await Promise.all([
      context.read(fileState(path)),
      context.earlierChanges(),
      readAhead(context, spec),
    ]);
    const getsAuthorities = earlier.some(({ packages }) => packages?.includes('ca-certificates'));
    // Someone else's file can hold a token anywhere, such as in the path of a URL.
    const hideDiff = secret || (current && !current.content.includes(MANAGED_NOTE));
    return [
      usesTls && !getsAuthorities && aptPackages({ packages: ['ca-certificates'] }),
      login,
      key && keyFile(key, path),
      file({ path, content: [`# ${MANAGED_NOTE}`, ...lines, ''].join('\n'), secret, hideDiff }),
    ];
  });
}
