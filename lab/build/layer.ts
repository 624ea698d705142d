import { existsSync, readFileSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { asset } from '../paths.js';
import { $ } from '../shell.js';
import { cached, contents } from './cache.js';
import { debianBase, debianFiles } from './debian.js';

/** Programs from Debian: the packages to unpack over the base system, and the paths to copy with their libraries. */
export const programsSchema = z.strictObject({
  suite: z.enum(['trixie', 'testing', 'bullseye']).default('trixie'),
  packages: z.array(z.string()).default([]),
  copy: z.array(z.string()),
});

/** A folder with `layer.tar` and its `digest`. It is not compressed, as hosts are short of CPU and not of bandwidth. */
function layer(name: string, inputs: unknown, fill: (root: string) => Promise<unknown>): Promise<string> {
  return cached(`layer-${name}`, inputs, async (folder) => {
    const root = join(folder, 'root');
    await mkdir(root, { mode: 0o755 });
    await fill(root);
    await $({ cwd: folder })`
      tar -C root --sort=name --mtime=@1700000000 --owner=0 --group=0 --numeric-owner -cf layer.tar .
      printf sha256:%s "$(openssl sha256 -r layer.tar | cut -c -64)" >digest`;
    await rm(root, { recursive: true });
  });
}

export function fileLayer(file: string, destination: string): Promise<string> {
  return layer(basename(file), [file, destination], (root) => $`install -D -t ${root}/${destination} ${file}`);
}

/** The layer for a folder: the given programs, then the folder's `root/`, then whatever its `finish.sh` does. */
export async function folderLayer(source: string, programs?: z.infer<typeof programsSchema>): Promise<string> {
  const script = asset('scripts', 'copy-programs.sh');
  const unpacked = programs?.packages.length ? [await debianFiles(programs.packages, programs.suite)] : [];
  const trees = [...unpacked, await debianBase()].join(':');
  return layer(basename(source), [contents(source), contents(script), trees], async (root) => {
    if (programs) await $`unshare --mount ${script} ${trees} ${root} ${programs.copy}`;
    if (existsSync(`${source}/root`)) await $`tar -C ${source}/root --mode=go-w,a+rX -c . | tar -C ${root} -x`;
    if (existsSync(`${source}/finish.sh`)) await $({ cwd: root })`umask 022; bash -eu ${source}/finish.sh`;
  });
}

/** A layer that several images use, from lab/layers/NAME/. A host pulls it once. */
export function sharedLayer(name: string): Promise<string> {
  const source = asset('layers', name);
  return folderLayer(source, programsSchema.parse(parse(readFileSync(join(source, 'programs.yml'), 'utf8'))));
}
