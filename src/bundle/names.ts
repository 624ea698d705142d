// The names under which a bundle keeps images and URLs.
import { createHash } from 'node:crypto';

export interface ImageName {
  readonly registry: string;
  readonly repository: string;
  readonly tag?: string;
  /** With its `sha256:`. */
  readonly digest?: string;
}

export interface ChartName {
  readonly repo?: string;
  readonly chart: string;
  readonly version?: string;
}

const DOCKER_HUB = /^((index|registry-1)\.)?docker\.io$/;

export const sha256Of = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex');

export function canonicalRegistry(registry: string): string {
  return DOCKER_HUB.test(registry) ? 'docker.io' : registry;
}

/** Fills in what Docker and containerd take for granted: `docker.io`, `library/` and `latest`. */
export function parseImage(name: string): ImageName {
  const [tagged = '', digest] = name.split('@');
  const [, path = tagged, tag = digest ? undefined : 'latest'] = /^(.*):([^:/]+)$/.exec(tagged) ?? [];
  const [, host = 'docker.io', rest = path] = /^([^/]*[.:][^/]*|localhost)\/(.+)$/.exec(path) ?? [];
  const registry = canonicalRegistry(host);
  const repository = registry === 'docker.io' && !rest.includes('/') ? `library/${rest}` : rest;
  return { registry, repository, tag, digest };
}

/** The name that containerd's CRI looks for. Beside a digest, a tag means nothing, and is dropped. */
export function fullImageName(name: string): string {
  const { registry, repository, tag, digest } = parseImage(name);
  return `${registry}/${repository}${digest ? `@${digest}` : `:${tag}`}`;
}

/** Without the login and the query, which may be secret. */
export function publicUrl(url: string): string {
  if (!URL.canParse(url)) return 'a URL that is not valid';
  const { protocol, host, pathname } = new URL(url);
  return `${protocol}//${host}${pathname}`;
}

/** What a chart is found by. A chart that is pinned by its digest may have no version. */
export function chartKey({ repo, chart, version = '' }: ChartName): ChartName & { readonly version: string } {
  return { repo: repo && publicUrl(repo).replace(/\/+$/, ''), chart, version };
}
