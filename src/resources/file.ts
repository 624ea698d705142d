import { Readable } from 'node:stream';
import type { Change, Resource } from '../engine/task.js';
import { streamTo } from '../engine/transfer.js';
import { fileState, FileTooLarge, isPrivate, LARGEST_FILE_MB } from '../facts/files.js';
import { unifiedDiff, withoutOldLines } from './diff.js';
import { fileAttributeChanges, requireUnlocked, wantedAttributes } from './file-attributes.js';
import { largeFile, withoutLargeFile } from './large-file.js';
import { removeFile, replaceFile, sha256, type WriteOptions } from './replace-file.js';

/** The first line of the files that belong to provision as a whole. */
export const MANAGED_NOTE = 'Managed by provision: `provision up` undoes changes made here.';

interface FileOptions extends WriteOptions {
  readonly path: string;
  /** Someone else's lines in it may hold a secret: no diff is shown, and its mode stays. */
  readonly hideDiff?: boolean;
  /** Makes the diff in place of the usual one, for a format in which credentials can be told from the rest. */
  readonly maskedDiff?: (before: Buffer | undefined, after: Buffer) => Promise<string | undefined>;
}

export interface FileSpec extends FileOptions {
  /** `null`: the file must not be there. */
  readonly content: string | Buffer | null;
}

export interface FileEdit extends FileOptions {
  /** From what is there to what should be. `undefined` stands for no file, on both sides. */
  readonly edit: (current: Buffer | undefined) => string | Buffer | undefined;
}

/** A file with exactly this content. Attributes that are left out stay as they are. */
export function file({ content, ...options }: FileSpec): Resource {
  const whole = fileResource({ ...options, edit: () => content ?? undefined }, 3);
  if (content !== null && Buffer.byteLength(content) > LARGEST_FILE_MB * 2 ** 20) return byChecksum(options, content);
  return (context) =>
    whole(context).catch((error: unknown) => {
      if (!(error instanceof FileTooLarge)) throw error;
      return byChecksum(options, content)(context);
    });
}

/** For a file that is, or is to be, too large to be read whole. */
function byChecksum(options: FileOptions, content: FileSpec['content']): Resource {
  if (content === null) return withoutLargeFile(options.path);
  const bytes = typeof content === 'string' ? Buffer.from(content) : content;
  const stream = { path: options.path, size: bytes.length, sha256: sha256(bytes), open: () => inChunks(bytes) };
  return largeFile({ ...options, ...stream, stage: (host, staged) => streamTo(host, stream, staged) });
}

function inChunks(bytes: Buffer, size = 2 ** 20): Readable {
  const starts = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) => index * size);
  return Readable.from(starts.map((start) => bytes.subarray(start, start + size)));
}

/** A change to a file that others own too. Its diff has no context, as their lines may hold passwords. */
export function editFile(spec: FileEdit): Resource {
  return fileResource(spec, 0);
}

/**
 * As `editFile`, line by line. Each character of a line stands for one byte, so that lines in any encoding survive:
 * pass new text through `asBytes`. A file that is missing counts as empty, and is made only if lines are added.
 */
export function editLines(options: FileOptions, edit: (lines: readonly string[]) => readonly string[]): Resource {
  return editFile({
    ...options,
    edit(current) {
      const text = current?.toString('latin1') ?? '';
      const lines = text === '' ? [] : text.replace(/\n$/, '').split('\n');
      const edited = edit(lines);
      if (edited.length === lines.length && edited.every((line, index) => line === lines[index])) return current;
      return Buffer.from(edited.map((line) => `${line}\n`).join(''), 'latin1');
    },
  });
}

export function asBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** Comments out someone else's line, with a note that provision did it. */
export function commentedOut(line: string): string {
  return `# disabled by provision: ${line}`;
}

function fileResource(spec: FileEdit, diffContext: number): Resource {
  const { path, edit, secret, hideDiff = secret, maskedDiff, validate } = spec;
  const attributes = wantedAttributes(spec);
  return async ({ read }) => {
    const state = await read(fileState(path));
    const old = state?.content;
    const wanted = edit(old);
    const content = typeof wanted === 'string' ? Buffer.from(wanted) : wanted;
    if (state && content?.equals(state.content)) return fileAttributeChanges(path, state, attributes);

    const [before, after] = [old && sha256(old), content && sha256(content)];
    let apply: Change['apply'];
    if (content && after) {
      const replacement = { path, old: before, sha256: after, from: content, ...attributes, validate, secret };
      apply = (host) => replaceFile(host, replacement);
    } else if (before) apply = ({ run }) => run(removeFile(path, before));
    else return [];
    requireUnlocked(path, state);
    const verb = content ? (old ? 'edit' : 'create') : 'remove';
    // The old content of a file that other users cannot read may be secret, so the diff never shows it.
    const hidesOld = state && isPrivate(state);
    const hidden = hideDiff || (hidesOld && !content);
    const diff = async (): Promise<string | undefined> => {
      if (maskedDiff && content) return maskedDiff(old, content);
      if (hidesOld) return withoutOldLines(await unifiedDiff(path, old, content, 0));
      return unifiedDiff(path, old, content, diffContext);
    };
    return [
      {
        summary: `${verb} ${path}${hidden ? ' (secret, so no diff)' : ''}`,
        diff: hidden ? undefined : await diff(),
        writes: { [path]: after ?? null },
        apply,
      },
    ];
  };
}
