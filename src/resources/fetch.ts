import { mkdir, rename, rm, stat, truncate } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { ApplyContext } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import type { Resource } from '../engine/task.js';
import { fileSha256 } from '../engine/transfer.js';
import { fileDigest, isPrivate, type FileDigest } from '../facts/files.js';
import { tidyPath } from '../facts/paths.js';
import { describeFileError } from '../inventory/text-file.js';
import { deferredChange, followsAWrite, isRewritten } from './compose.js';
import { briefDiff } from './diff.js';
import { describeContent, describeFileOnHost } from './large-file.js';
import { sha256 } from './replace-file.js';

export interface FetchSpec {
  /** A file on the host. */
  readonly path: string;
  /** A folder on the controller. The copy is `HOST/PATH` in it, by the host's name in the inventory. */
  readonly to: string;
}

async function localCopy(file: string): Promise<{ size: number; sha256: string } | undefined> {
  try {
    return { size: (await stat(file)).size, sha256: await fileSha256(file) };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw new StepError(`${file}: ${describeFileError(error)}`);
  }
}

/** The transfer follows any symlink, so what arrives counts only if it is the content that the check has opened. */
async function receive(host: ApplyContext, path: string, wanted: FileDigest, local: string): Promise<void> {
  const draft = join(dirname(local), `.provision.${sha256(local).slice(0, 16)}`);
  await mkdir(dirname(local), { recursive: true, mode: 0o700 });
  await host.download(path, draft);
  // A log may have grown since the check.
  await truncate(draft, wanted.size);
  if ((await fileSha256(draft)) === wanted.sha256) return rename(draft, local);
  await rm(draft);
  throw new StepError(`${path} changed while it was fetched, or is not a file on a disk`, {
    hint: 'Copy it on the host first, and fetch the copy.',
  });
}

/** A copy of a host's file on the controller, which only the user can read. */
export function fetchFile({ path: written, to }: FetchSpec): Resource {
  // From the root on, `..` leads nowhere, so no path can leave the host's folder.
  const path = tidyPath(`/${written}`);
  const resource: Resource = async (context) => {
    const local = join(resolve(to), context.host.name, path);
    const [state, copy] = await Promise.all([context.read(fileDigest(path)), localCopy(local)]);
    const summary = `fetch ${path} to ${local}`;
    if (state ? await isRewritten(context, path) : await followsAWrite(context)) {
      return [deferredChange(resource, { summary })];
    }
    if (!state) throw new StepError(`there is no ${path} to fetch`);
    if (state.sha256 === copy?.sha256) return [];
    const old = copy && describeContent(isPrivate(state) ? { size: copy.size } : copy);
    const diff = await briefDiff(local, old, `${describeFileOnHost(state)}${isPrivate(state) ? ' (private)' : ''}`);
    // The copy's checksum is the read-back, as a log is not the same twice.
    return [{ summary, diff, repeats: true, apply: (host) => receive(host, path, state, local) }];
  };
  return resource;
}
