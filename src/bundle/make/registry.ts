// The pull half of https://github.com/opencontainers/distribution-spec, with Docker's token authentication.
import * as z from 'zod';
import type { Login } from '../collector.js';
import type { BlobRef } from '../contents.js';
import { sha256Of } from '../names.js';
import type { Wanted } from './downloads.js';
import { basic, headerOf, refusal, smallBody, type Answer, type Web } from './web.js';

const LARGEST_MANIFEST = 4 * 2 ** 20;
export const OCI_INDEX = 'application/vnd.oci.image.index.v1+json';
export const OCI_MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const MANIFEST_TYPES = [
  OCI_INDEX,
  OCI_MANIFEST,
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
];

/** Where a registry's repositories are asked for. */
export interface Endpoint extends Login {
  /** A path in it is a project, under which the images keep their own names. */
  readonly url: string;
  /** The registry of which it is a mirror. */
  readonly mirrors?: string;
}

const tokenSchema = z.object({ token: z.string().nullish(), access_token: z.string().nullish() });
const errorsSchema = z.object({ errors: z.array(z.object({ message: z.string() })) });

export function parseJson<T>(schema: z.ZodType<T>, bytes: Buffer): T | undefined {
  try {
    return schema.safeParse(JSON.parse(bytes.toString())).data;
  } catch {
    return undefined;
  }
}

/** The parameters of a Bearer challenge, such as `Bearer realm="https://auth.example.com/token",service=x`. */
function bearerParameters(challenge: string): Map<string, string> | undefined {
  const [, rest] = /(?:^|,)\s*Bearer\s+(.*)/i.exec(challenge) ?? [];
  const pairs = [...(rest ?? '').matchAll(/(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))/g)].reverse();
  return rest
    ? new Map(pairs.map(([, key = '', quoted, bare = '']) => [key.toLowerCase(), quoted ?? bare]))
    : undefined;
}

/** One repository of a registry, such as `library/busybox`. */
export class Repository {
  readonly #origin: string;
  readonly #name: string;
  #authorization: Promise<string | undefined>;

  constructor(
    private readonly web: Web,
    private readonly endpoint: Endpoint,
    name: string,
  ) {
    const { origin, pathname } = new URL(endpoint.url);
    this.#origin = origin;
    // As on the hosts, a mirror gets its login unasked, since some hide their images from strangers.
    this.#authorization = Promise.resolve(endpoint.mirrors ? basic(endpoint) : undefined);
    this.#name = `${pathname}/${name}`.replace(/^\/+/, '');
  }

  /** `reference` is a tag or a digest. The bytes are checked against that digest, or else against the registry's word. */
  manifest(reference: string, what: string): Promise<Buffer> {
    return this.web.persist(what, async () => {
      const isDigest = reference.includes(':');
      const answer = await this.#get(`manifests/${reference}`, { accept: MANIFEST_TYPES.join(', ') }, isDigest);
      if (answer.statusCode !== 200) throw await this.#refusal(answer);
      const bytes = await smallBody(answer, LARGEST_MANIFEST);
      const [expected, found] = [isDigest ? reference : headerOf(answer, 'docker-content-digest'), sha256Of(bytes)];
      if (expected?.startsWith('sha256:') && expected !== `sha256:${found}`) {
        throw new Error(`its manifest has the digest sha256:${found}, not ${expected}`);
      }
      return bytes;
    });
  }

  blob({ sha256, size }: BlobRef, what: string): Wanted {
    return { what, sha256, size, get: (headers) => this.#get(`blobs/sha256:${sha256}`, headers, true) };
  }

  /** A token that has run out is answered as none is, so each 401 gets one new login. */
  async #get(path: string, headers: Record<string, string>, isPinned: boolean): Promise<Answer> {
    const { mirrors } = this.endpoint;
    const url = `${this.#origin}/v2/${this.#name}/${path}${mirrors ? `?ns=${encodeURIComponent(mirrors)}` : ''}`;
    const tried = this.#authorization;
    const first = await this.web.get({ url, headers, isPinned, authorization: await tried.catch(() => undefined) });
    if (first.statusCode !== 401) return first;
    await first.body.dump();
    const isOwn = first.url.origin === this.#origin;
    if (isOwn && this.#authorization === tried) this.#authorization = this.#logIn(first, basic(this.endpoint));
    // A server that was reached by a redirect gets no login, nor may it say where the login goes.
    const authorization = await (isOwn ? this.#authorization : this.#logIn(first, undefined));
    const second = await this.web.get({ url: isOwn ? url : first.url.href, headers, isPinned, authorization });
    if (second.statusCode === 401) throw await this.#refusal(second);
    return second;
  }

  async #logIn(challenged: Answer, login: string | undefined): Promise<string | undefined> {
    const parameters = bearerParameters(headerOf(challenged, 'www-authenticate') ?? '');
    if (!parameters) return login;
    const realm = parameters.get('realm') ?? '';
    if (!URL.canParse(realm)) throw new Error('the registry asks for a token, but does not say from where');
    const url = new URL(realm);
    if (login && url.protocol !== 'https:' && this.#origin.startsWith('https:')) {
      throw new Error(`the registry wants the login sent to ${url.origin}, which is not encrypted`);
    }
    const service = parameters.get('service');
    if (service) url.searchParams.set('service', service);
    for (const scope of (parameters.get('scope') || `repository:${this.#name}:pull`).split(' ')) {
      url.searchParams.append('scope', scope);
    }
    const answer = await this.web.get({ url: url.href, authorization: login });
    if (answer.statusCode !== 200) throw new Error((await this.#refusal(answer)).message);
    const granted = parseJson(tokenSchema, await smallBody(answer, LARGEST_MANIFEST));
    const token = granted?.token || granted?.access_token;
    if (!token) throw new Error(`${url.origin} gave no token`);
    return `Bearer ${token}`;
  }

  async #refusal(answer: Answer): Promise<Error> {
    const body = await smallBody(answer, LARGEST_MANIFEST).catch(() => Buffer.alloc(0));
    const error = refusal(answer, parseJson(errorsSchema, body)?.errors[0]?.message.slice(0, 200));
    if (![401, 403].includes(answer.statusCode)) return error;
    const key = this.endpoint.mirrors ? 'mirrors.registries' : 'registries';
    const advice = this.endpoint.password
      ? `check the login in \`${key}\``
      : `if it is private, give a login in \`${key}\``;
    return new Error(`${error.message}; ${advice}`);
  }
}
