import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { rootCertificates } from 'node:tls';
import type { Dispatcher } from 'undici';
import type { Route } from '../bundle/make/web.js';
import { publicUrl } from '../bundle/names.js';
import { openBundle } from '../bundle/settings.js';
import { contains } from '../inventory/addresses.js';
import { InputError } from '../inventory/errors.js';
import type { Inventory } from '../inventory/model.js';
import { sha256 as digestOf } from '../resources/replace-file.js';
import { basicLogin, certificatesIn, mirrorSettings, proxySettings } from './settings/mirrors.js';

/** A download may take this long for each 10 MB of its limit. */
const DOWNLOAD_SECONDS = 60;

export interface PinnedUrl {
  readonly url: string;
  readonly sha256: string;
}

/** From the bundle, or else fetched by this machine, once: the checksum names the cached copy. */
export async function download({ url, sha256 }: PinnedUrl, inventory: Inventory, limitMb = 10): Promise<Buffer> {
  const bundle = await openBundle(inventory);
  if (bundle) {
    const file = bundle.file({ sha256 });
    if (file) return bundle.bytes(file);
    const wayOut = 'Make it anew from this inventory, with `provision bundle`.';
    throw new InputError(`the bundle ${bundle.path} lacks ${publicUrl(url)} with the SHA-256 ${sha256}. ${wayOut}`);
  }

  const path = join(process.env['XDG_CACHE_HOME'] || join(homedir(), '.cache'), 'provision', 'downloads', sha256);
  const cached = await readFile(path).catch(() => undefined);
  if (cached && digestOf(cached) === sha256) return cached;

  const bytes = await fetchBytes(url, inventory, limitMb).catch((error: Error) => {
    const cause = error.cause instanceof Error ? error.cause.message : error.message;
    throw new InputError(`cannot download ${url}: ${cause}. Without a way to it, save the file and give its path.`);
  });
  if (digestOf(bytes) !== sha256) {
    throw new InputError(`${url} has the SHA-256 ${digestOf(bytes)}, not ${sha256}, so it is not used`);
  }
  // A cache that cannot be written only costs the next run a download.
  await store(path, bytes).catch(() => undefined);
  return bytes;
}

async function store(path: string, bytes: Buffer): Promise<void> {
  const draft = `${path}.${randomUUID()}`;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeFile(draft, bytes, { mode: 0o600 });
  await rename(draft, path);
}

async function fetchBytes(url: string, inventory: Inventory, limitMb: number): Promise<Buffer> {
  const [{ fetch }, dispatcher] = await Promise.all([
    import('undici'),
    routeTo(inventory, { url: new URL(url), tunnel: true }),
  ]);
  try {
    const response = await fetch(url, { dispatcher, signal: AbortSignal.timeout(DOWNLOAD_SECONDS * limitMb * 100) });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      size += chunk.length;
      if (size > limitMb * 1e6) throw new Error(`it is larger than the limit of ${limitMb} MB`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } finally {
    await dispatcher.destroy();
  }
}

/** Node ignores NODE_EXTRA_CA_CERTS once it is given CAs. */
async function extraAuthorities(): Promise<string[]> {
  const path = process.env['NODE_EXTRA_CA_CERTS'];
  return path
    ? readFile(path, 'utf8').then(
        (text) => [text],
        () => [],
      )
    : [];
}

/** Through the inventory's proxy, or else the one of this machine's environment, trusting `mirrors.ca` too. */
export async function routeTo(inventory: Inventory, { url, tls, tunnel }: Route): Promise<Dispatcher> {
  const { EnvHttpProxyAgent } = await import('undici');
  const own = [...inventory.get(mirrorSettings).ca.flatMap(certificatesIn), ...(tls?.ca ? [tls.ca] : [])];
  const trust = own.length > 0 ? { ca: [...rootCertificates, ...(await extraAuthorities()), ...own] } : {};
  const toServer = { ...tls, ...trust };
  const proxy = inventory.get(proxySettings);
  const login = proxy && basicLogin(proxy);
  // The library knows no networks among the exceptions.
  const direct = proxy?.noProxy.map((entry) => (contains(entry, url.hostname) ? url.hostname : entry));
  return new EnvHttpProxyAgent({
    connect: toServer,
    requestTls: toServer,
    proxyTls: trust,
    proxyTunnel: tunnel,
    ...(proxy && { httpProxy: proxy.url, httpsProxy: proxy.url, noProxy: direct?.join() }),
    ...(login && { token: `Basic ${login}` }),
  });
}
