import { randomUUID } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { mkdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { locked } from './lock.js';
import { GATEWAY } from './network.js';
import { labId, statePath } from './paths.js';
import { $ } from './shell.js';

/** Makes the lab's name server answer for a name. */
export async function publishName(name: string, address: string): Promise<void> {
  await writeFile(statePath('names', name), `${address} ${name}\n`);
}

/** A file with a key and a certificate for `name`, from the CA that hosts trust. */
export async function certificateFor(name: string): Promise<string> {
  const file = statePath('certs', `${name}.pem`);
  await locked(`${labId}-certs`, async () => {
    if (existsSync(file)) return;
    const pem = await $`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -keyout - \
      -subj ${`/CN=${name}`} -addext ${`subjectAltName=DNS:${name}`} -addext basicConstraints=CA:FALSE \
      -CA ${statePath('ca.crt')} -CAkey ${statePath('ca.key')}`;
    await writeFile(file, pem.stdout);
  });
  return file;
}

async function serveSite(site: string): Promise<void> {
  if (existsSync(statePath('names', site))) return;
  await certificateFor(site);
  await publishName(site, GATEWAY);
}

async function replace(path: string, create: (temporary: string) => Promise<void>): Promise<void> {
  const temporary = statePath(randomUUID());
  await mkdir(dirname(path), { recursive: true });
  await create(temporary);
  await rename(temporary, path);
}

/** Checkouts share the lab, so the later build stays unless `force` is set: an older checkout undoes nothing. */
async function link(path: string, target: string, force: boolean): Promise<void> {
  if (!force && existsSync(path) && statSync(path).mtimeMs >= statSync(target).mtimeMs) return;
  await replace(path, (temporary) => symlink(target, temporary));
}

function pathOf(url: string): string {
  const { hostname, pathname } = new URL(url);
  return statePath('www', hostname, decodeURIComponent(pathname).replace(/\/$/, ''));
}

/** Serves `content` to lab hosts at a URL, over HTTP and HTTPS. */
export async function publishFile(url: string, content: string | Uint8Array): Promise<void> {
  await serveSite(new URL(url).hostname);
  await replace(pathOf(url), (temporary) => writeFile(temporary, content));
}

/** Serves a file or folder of this machine at a URL. */
export async function publishPath(url: string, path: string, force = true): Promise<void> {
  await serveSite(new URL(url).hostname);
  await link(pathOf(url), path, force);
}

export async function unpublish(url: string): Promise<void> {
  await rm(pathOf(url), { recursive: true, force: true });
}

/** Serves a built image under a full name, such as docker.io/library/busybox:1.37.0. */
export async function publishImage(name: string, image: string, force = true): Promise<void> {
  const [, registry, repository, tag] = /^([^/]+)\/(.+):([^:/]+)$/.exec(name) ?? [];
  if (!registry || !repository) throw new Error(`${name} is not of the form REGISTRY/REPOSITORY:TAG.`);
  const site = registry === 'docker.io' ? 'registry-1.docker.io' : registry;
  await serveSite(site);
  await link(statePath('images', site, repository, `:${tag}`), image, force);
}
