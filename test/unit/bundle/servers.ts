// Servers on loopback, and a stand-in for a registry whose faults a test can choose. The lab test uses a real one.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';

export const hex = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');

export type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;

export async function serve(handler: Handler) {
  const requests: { path: string; headers: IncomingMessage['headers'] }[] = [];
  const server = createServer((request, response) => {
    requests.push({ path: request.url!, headers: request.headers });
    void handler(request, response);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { server, host, url: `http://${host}`, requests };
}

/** Honours a range that is open at its end, as a resumed download asks. */
export function sendBytes(request: IncomingMessage, response: ServerResponse, bytes: Buffer) {
  const start = Number(/^bytes=(\d+)-$/.exec(request.headers.range ?? '')?.[1] ?? 0);
  if (start === 0) return response.end(bytes);
  if (start >= bytes.length) return response.writeHead(416).end();
  const range = `bytes ${start}-${bytes.length - 1}/${bytes.length}`;
  return response.writeHead(206, { 'content-range': range }).end(bytes.subarray(start));
}

const TYPES = {
  oci: ['application/vnd.oci.image.manifest.v1+json', 'application/vnd.oci.image.index.v1+json'],
  docker: [
    'application/vnd.docker.distribution.manifest.v2+json',
    'application/vnd.docker.distribution.manifest.list.v2+json',
  ],
} as const;

export class Store {
  readonly contents = new Map<string, Buffer>();

  put(mediaType: string, content: string | object, tag?: string) {
    const bytes = Buffer.from(typeof content === 'string' ? content : JSON.stringify(content));
    const digest = `sha256:${hex(bytes)}`;
    for (const key of [digest, ...(tag ? [tag] : [])]) this.contents.set(key, bytes);
    return { mediaType, digest, size: bytes.length };
  }

  /** `tag` is as in the URL: `team/app/manifests/1.0`. */
  image(architecture: string, layers: string[], tag?: string, kind: keyof typeof TYPES = 'oci') {
    const [mediaType] = TYPES[kind];
    const config = this.put('application/vnd.oci.image.config.v1+json', { os: 'linux', architecture, layers });
    const parts = layers.map((layer) => this.put('application/vnd.oci.image.layer.v1.tar', layer));
    const own = this.put(mediaType, { schemaVersion: 2, mediaType, config, layers: parts }, tag);
    return { ...own, platform: { os: 'linux', architecture } };
  }

  index(manifests: object[], tag?: string, kind: keyof typeof TYPES = 'oci') {
    const [, mediaType] = TYPES[kind];
    return this.put(mediaType, { schemaVersion: 2, mediaType, manifests }, tag);
  }

  readonly answer: Handler = (request, response) => {
    const path = new URL(request.url!, 'http://127.0.0.1').pathname.replace(/^\/v2\//, '');
    const bytes = this.contents.get(path) ?? this.contents.get(path.split('/').at(-1)!);
    if (!bytes) return response.writeHead(404).end(JSON.stringify({ errors: [{ message: 'manifest unknown' }] }));
    response.setHeader('docker-content-digest', `sha256:${hex(bytes)}`);
    return sendBytes(request, response, bytes);
  };
}
