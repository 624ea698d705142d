import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { locked } from '../lock.js';
import { cachePath } from '../paths.js';
import { say } from '../shell.js';

/** Raise it when a builder's code makes something else from the same inputs. */
const FORMAT = 1;

/** A file or folder as an input: what it holds counts, and where the checkout lies does not. */
export function contents(path: string): unknown {
  const stats = lstatSync(path);
  if (stats.isSymbolicLink()) return readlinkSync(path);
  if (stats.isFile()) return [stats.mode & 0o100, readFileSync(path, 'base64')];
  return readdirSync(path)
    .sort()
    .map((name) => [name, contents(join(path, name))]);
}

/** The folder that `build` fills from `inputs`. It is built once a machine, and appears whole or not at all. */
export async function cached(
  name: string,
  inputs: unknown,
  build: (folder: string) => Promise<unknown>,
): Promise<string> {
  const digest = createHash('sha256').update(JSON.stringify([FORMAT, inputs]));
  const key = `${name.replace(/[^\w.-]+/g, '_')}-${digest.digest('hex').slice(0, 12)}`;
  const folder = cachePath(key);
  if (existsSync(folder)) return folder;
  await locked(key, async () => {
    if (existsSync(folder)) return;
    say(`building ${name}`);
    const partial = `${folder}.partial`;
    await rm(partial, { recursive: true, force: true });
    await mkdir(partial, { mode: 0o755 });
    await build(partial);
    await rename(partial, folder);
  });
  return folder;
}
