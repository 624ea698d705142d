// Files of any size. They are compared by their checksum, and their content never passes through a check.
import type { ApplyContext, HostWriter } from '../engine/context.js';
import type { Change, Resource } from '../engine/task.js';
import { fileDigest, isPrivate, type FileDigest } from '../facts/files.js';
import { pathFunctions } from '../facts/paths.js';
import { sh } from '../ssh/script.js';
import { briefDiff } from './diff.js';
import { fileAttributeChanges, requireUnlocked, wantedAttributes } from './file-attributes.js';
import { LONG_WRITE, removeFile, replaceFile, sha256, type WriteOptions } from './replace-file.js';

export interface LargeFileSpec extends WriteOptions {
  readonly path: string;
  readonly sha256: string;
  readonly size?: number;
  /** Where the content comes from, for the summary. */
  readonly origin?: string;
  /** Puts the content at `staged`, for root alone, and fails unless it has the checksum. */
  readonly stage: (host: ApplyContext, staged: string) => Promise<unknown>;
}

export function describeContent({ size, sha256 }: { size?: number; sha256?: string }): string {
  return [size === undefined ? [] : `${size} bytes`, sha256 ? `SHA-256 ${sha256}` : []].flat().join(', ');
}

/** The checksum of a private file could confirm a guess at its content, so it is left out. */
export function describeFileOnHost(state: FileDigest): string {
  return describeContent(isPrivate(state) ? { size: state.size } : state);
}

/**
 * Where content can wait on its way to `path`, whose folders this makes. It is the nearest folder on that file system
 * that only root can reach into, as /var may have no room. Each run gets the same name, so a transfer can resume.
 */
export async function stagingPath({ run }: HostWriter, path: string): Promise<string> {
  const folder = await run(sh`# make room for ${JSON.stringify(path)}
    ${pathFunctions}
    walk ${path} create
    safe='' rest=\${PWD#/}/
    while [ -n "$rest" ] && only_root_writes "$(stat -c %u:%a -- "$safe/\${rest%%/*}")"; do
      safe+=/\${rest%%/*} rest=\${rest#*/}
    done
    if [ -z "$safe" ] || [ "$(stat -c %d -- "$safe")" != "$(stat -c %d .)" ]; then
      safe=/var/lib/provision; (umask 077; mkdir -p $safe)
    fi
    printf %s "$safe"`);
  return `${folder}/.provision.${sha256(path).slice(0, 16)}`;
}

export function largeFile(spec: LargeFileSpec): Resource {
  const { path, origin, secret, validate } = spec;
  const attributes = wantedAttributes(spec);
  return async ({ read }) => {
    const state = await read(fileDigest(path));
    if (state?.sha256 === spec.sha256) return fileAttributeChanges(path, state, attributes);
    requireUnlocked(path, state);
    const apply: Change['apply'] = async (host) => {
      const staged = await stagingPath(host, path);
      await spec.stage(host, staged);
      const content = { old: state?.sha256, sha256: spec.sha256, from: { staged } };
      await replaceFile(host, { path, ...content, ...attributes, validate, secret });
    };
    const summary = `${state ? 'replace' : 'create'} ${path}${origin ? ` from ${origin}` : ''}`;
    return [
      {
        summary: secret ? `${summary} (secret, so no diff)` : summary,
        diff: secret ? undefined : await briefDiff(path, state && describeFileOnHost(state), describeContent(spec)),
        writes: { [path]: spec.sha256 },
        apply,
      },
    ];
  };
}

export function withoutLargeFile(path: string): Resource {
  return async ({ read }) => {
    const state = await read(fileDigest(path));
    if (!state) return [];
    requireUnlocked(path, state);
    const diff = await briefDiff(path, describeFileOnHost(state), undefined);
    const script = removeFile(path, state.sha256);
    return [{ summary: `remove ${path}`, diff, writes: { [path]: null }, apply: ({ run }) => run(script, LONG_WRITE) }];
  };
}
