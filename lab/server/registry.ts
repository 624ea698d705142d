// The pull half of https://github.com/opencontainers/distribution-spec, over folders named REPOSITORY/:TAG.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface Answer {
  status: number;
  headers?: Record<string, string>;
  file?: string;
  body?: string;
}

const json = { 'content-type': 'application/json', 'docker-distribution-api-version': 'registry/2.0' };

export function answerRegistry(registry: string, path: string): Answer {
  if (path === '/v2/') return { status: 200, headers: json, body: '{}' };
  const [, name = '', kind, reference = ''] = /^\/v2\/(.+)\/(manifests|blobs)\/([^/]+)$/.exec(path) ?? [];
  const found = find(join(registry, name), reference);
  if (!found) {
    const code = kind === 'blobs' ? 'BLOB_UNKNOWN' : 'MANIFEST_UNKNOWN';
    return { status: 404, headers: json, body: JSON.stringify({ errors: [{ code, message: 'manifest unknown' }] }) };
  }
  const type = kind === 'blobs' ? 'application/octet-stream' : 'application/vnd.oci.image.manifest.v1+json';
  return { status: 200, headers: { 'content-type': type, 'docker-content-digest': found.digest }, file: found.file };
}

function find(repository: string, reference: string): { digest: string; file: string } | undefined {
  if (!existsSync(repository)) return undefined;
  const tag = join(repository, `:${reference}`);
  const digest = existsSync(tag) ? readFileSync(join(tag, 'digest'), 'utf8') : reference;
  const file = readdirSync(repository)
    .map((image) => join(repository, image, digest))
    .find((path) => digest.startsWith('sha256:') && existsSync(path));
  return file ? { digest, file } : undefined;
}
