// HTTP as a bundle's downloads need it: redirects that keep a login to its server, and bounded retries.
import { setTimeout as sleep } from 'node:timers/promises';
import { request, type Dispatcher } from 'undici';
import { getOrAdd } from '../../inventory/data.js';
import type { Download, Login } from '../collector.js';

const MOST_REDIRECTS = 10;
const MOST_ATTEMPTS = 6;
/** A download that gets further each time may be cut this often. */
const MOST_RESUMPTIONS = 100;
const LONGEST_WAIT_SECONDS = 300;
const SILENCE_MS = 60_000;
const REDIRECTS = [301, 302, 303, 307, 308];
const BUSY = [408, 429, 500, 502, 503, 504];
const PASSING_CODE =
  /^(ECONNRESET|EPIPE|ETIMEDOUT|EAI_AGAIN|UND_ERR_(SOCKET|\w+_TIMEOUT|RES_CONTENT_LENGTH_MISMATCH))$/;
const NO_TUNNEL = /^Proxy (response|Connection failed)/;
const UNKNOWN_CA = /SELF_SIGNED|UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)/;

export interface Ask extends Pick<Download, 'url' | 'tls'> {
  readonly headers?: Readonly<Record<string, string>>;
  /** It goes only to the URL's own server. */
  readonly authorization?: string;
  /** The answer's checksum is known, so a redirect to plain HTTP does no harm. */
  readonly isPinned?: boolean;
}

export type Answer = Pick<Dispatcher.ResponseData, 'statusCode' | 'headers' | 'body'> & { readonly url: URL };

export interface Route extends Pick<Download, 'tls'> {
  readonly url: URL;
  /** Whether plain HTTP too goes through a proxy by CONNECT. */
  readonly tunnel: boolean;
}

export interface WebOptions {
  /** The way to a server: its proxy and its CAs. It is asked once for each. */
  readonly route: (route: Route) => Promise<Dispatcher>;
  readonly signal: AbortSignal;
  /** Says why nothing seems to happen. */
  readonly tell: (text: string) => void;
  readonly pause?: (seconds: number) => Promise<unknown>;
}

/** A fault that may be gone at the next attempt. */
export class Passing extends Error {
  constructor(
    message: string,
    readonly waitSeconds?: number,
  ) {
    super(message);
  }
}

export class NotThere extends Error {}

export function basic({ username = '', password }: Login = {}): string | undefined {
  return password && `Basic ${Buffer.from(`${username}:${password.reveal()}`).toString('base64')}`;
}

export function headerOf({ headers }: Answer, name: string): string | undefined {
  const value = headers[name];
  return Array.isArray(value) ? value.join(', ') : value;
}

/** The error for an answer that is not what was asked for. `detail` is what its body says. */
export function refusal({ statusCode }: Answer, detail?: string): Error {
  const message = `the server answered ${statusCode}${detail ? ` (${detail})` : ''}`;
  return [404, 410].includes(statusCode) ? new NotThere(message) : new Error(message);
}

export async function smallBody({ body }: Answer, limit: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > limit) throw new Error(`the answer is longer than the limit of ${limit} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Retry-After is a number of seconds or a date. */
function askedWait(answer: Answer): number | undefined {
  const text = headerOf(answer, 'retry-after') ?? '';
  const seconds = /^\d+$/.test(text) ? Number(text) : Math.ceil((Date.parse(text) - Date.now()) / 1000);
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}

function codeOf(error: Error): string {
  return String((error as NodeJS.ErrnoException).code);
}

export function causeOf(thrown: unknown): string {
  const error = (thrown instanceof AggregateError ? thrown.errors[0] : thrown) as Error;
  return UNKNOWN_CA.test(codeOf(error)) ? `${error.message}; name its CA in mirrors.ca` : error.message;
}

export class Web {
  readonly #routes = new Map<string, Promise<Dispatcher>>();
  readonly #withoutTunnel = new Set<string>();

  constructor(private readonly options: WebOptions) {}

  /** One GET, through its redirects. A busy server throws, and any other answer is the caller's to read or dump. */
  async get({ url: start, headers, authorization, tls, isPinned }: Ask): Promise<Answer> {
    let url = new URL(start);
    const { origin } = url;
    for (let hops = 0; hops <= MOST_REDIRECTS; hops++) {
      const isOwn = url.origin === origin;
      const sent = { 'user-agent': 'provision', ...headers, ...(isOwn && authorization && { authorization }) };
      const answer = await this.#send(url, sent, isOwn ? tls : tls && { ca: tls.ca });
      const location = REDIRECTS.includes(answer.statusCode) ? headerOf(answer, 'location') : undefined;
      if (location === undefined && !BUSY.includes(answer.statusCode)) return answer;
      await answer.body.dump();
      if (location === undefined) throw new Passing(refusal(answer).message, askedWait(answer));
      const next = URL.canParse(location, url.href) ? new URL(location, url) : undefined;
      if (!next || !/^https?:$/.test(next.protocol)) throw new Error('the server redirects to no web address');
      if (url.protocol === 'https:' && next.protocol === 'http:' && !isPinned) {
        throw new Error(`the server redirects to ${next.origin}, where anyone on the way could change it`);
      }
      url = next;
    }
    throw new Error(`the server redirects more than ${MOST_REDIRECTS} times`);
  }

  /** Tries `attempt` again after a fault that passes. `reached` says how far a download has come. */
  async persist<T>(what: string, attempt: () => Promise<T>, reached = (): number => 0): Promise<T> {
    const { signal, tell, pause = (seconds) => sleep(seconds * 1000, undefined, { signal }) } = this.options;
    let [failures, furthest] = [0, 0];
    for (let round = 1; ; round++) {
      try {
        return await attempt();
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof Passing) && !PASSING_CODE.test(codeOf(error as Error))) throw error;
        failures = reached() > furthest ? 1 : failures + 1;
        furthest = Math.max(furthest, reached());
        const cause = causeOf(error);
        if (failures >= MOST_ATTEMPTS || round >= MOST_RESUMPTIONS) throw new Error(`${cause}, at ${round} attempts`);
        const seconds = (error instanceof Passing ? error.waitSeconds : undefined) ?? 2 ** (failures - 1);
        if (seconds > LONGEST_WAIT_SECONDS) throw new Error(`${cause}, and asks to wait for ${seconds} s`);
        tell(`${what}: ${cause}; trying again in ${seconds} s`);
        await pause(seconds);
      }
    }
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#routes.values()].map(async (route) => (await route).destroy()));
  }

  async #send(url: URL, headers: Record<string, string>, tls: Download['tls']): Promise<Answer> {
    const { route, signal } = this.options;
    const tunnel = !this.#withoutTunnel.has(url.origin);
    const dispatcher = await getOrAdd(this.#routes, JSON.stringify([url.origin, tls, tunnel]), () =>
      route({ url, tls, tunnel }),
    );
    try {
      const limits = { headersTimeout: SILENCE_MS, bodyTimeout: SILENCE_MS };
      return { ...(await request(url, { dispatcher, headers, signal, ...limits })), url };
    } catch (error) {
      // Most proxies open tunnels only to port 443.
      if (!tunnel || url.protocol !== 'http:' || !NO_TUNNEL.test(causeOf(error))) throw error;
      this.#withoutTunnel.add(url.origin);
      return this.#send(url, headers, tls);
    }
  }
}
