import { isDeepStrictEqual } from 'node:util';
import { StepError } from '../engine/errors.js';
import type { Resource } from '../engine/task.js';
import { fromJson } from '../facts/documents.js';
import { isMapping, type Mapping } from '../inventory/data.js';
import type { Script } from '../ssh/script.js';
import { asBytes, editFile, editLines, type FileEdit } from './file.js';

export interface LineSpec {
  readonly path: string;
  readonly line?: string;
  /** The last line that matches is replaced. With `absent`, all that match are removed. */
  readonly match?: RegExp;
  /** A new line goes before the first line that matches this, and otherwise at the end. */
  readonly before?: RegExp;
  readonly state?: 'present' | 'absent';
  readonly secret?: boolean;
  readonly mode?: string;
  /** As for `file`. */
  readonly validate?: Script;
}

/** One line in a file that others own. */
export function line(spec: LineSpec): Resource {
  const { path, line: wanted, match, before, state = 'present', secret, mode, validate } = spec;
  return editLines({ path, secret, mode, validate }, (lines) => {
    const texts = lines.map((bytes) => Buffer.from(bytes, 'latin1').toString().replace(/\r$/, ''));
    const matches = (text: string, pattern?: RegExp): boolean => pattern !== undefined && text.search(pattern) >= 0;
    const isMeant = texts.map((text) => text === wanted || matches(text, match));
    if (state === 'absent') return lines.filter((_, index) => !isMeant[index]);

    if (wanted === undefined || /[\r\n]/.test(wanted)) throw new StepError(`${path}: give exactly one line to add`);
    const bytes = asBytes(wanted) + (lines[0]?.endsWith('\r') ? '\r' : '');
    const at = isMeant.lastIndexOf(true);
    if (at >= 0) return texts[at] === wanted ? lines : lines.with(at, bytes);
    const next = texts.findIndex((text) => matches(text, before));
    return lines.toSpliced(next >= 0 ? next : lines.length, 0, bytes);
  });
}

export interface BlockSpec {
  readonly path: string;
  /** Tells this block from others in the file. */
  readonly name: string;
  /** `null`: the block must not be there. */
  readonly content: string | null;
  /** What starts a comment in this file. `#` by default. */
  readonly comment?: string;
  readonly secret?: boolean;
  readonly mode?: string;
  /** As for `file`. */
  readonly validate?: Script;
  /** Rewrites each line outside the block. */
  readonly otherLines?: (line: string) => string;
}

/** Lines between two markers in a shared file. A new block goes at the end, and an old one stays where it is. */
export function block(spec: BlockSpec): Resource {
  const {
    path,
    name,
    content,
    comment = '#',
    secret,
    mode,
    validate,
    otherLines = (text: string): string => text,
  } = spec;
  const markerLine = (word: string): string => asBytes(`${comment} ${word} provision ${name}`.trim());
  const [begin, end] = [markerLine('BEGIN'), markerLine('END')];
  const body = content ? asBytes(content).replace(/\n$/, '').split('\n') : [];

  return editLines({ path, secret, mode, validate }, (lines) => {
    if (`${begin}${end}`.includes('\n') || body.some((line) => [begin, end].includes(line.trim()))) {
      throw new StepError(`the block for ${path} has a line break in its name, or its own marker in its content`);
    }
    const wanted = content === null ? [] : [begin, ...body, end];
    const marked = (marker: string): number[] => lines.flatMap((line, index) => (line.trim() === marker ? index : []));
    const [[from, ...moreBegins], [to, ...moreEnds]] = [marked(begin), marked(end)];
    if (from === undefined && to === undefined) return [...lines.map(otherLines), ...wanted];
    if (moreBegins.length + moreEnds.length > 0 || (from !== undefined && to !== undefined && to < from)) {
      throw new StepError(`${path} has the markers of the block "${name}" twice or out of order`, {
        hint: `Remove the lines from "${begin}" to "${end}", and run again.`,
      });
    }
    // If one marker is missing, only exact copies of the block's lines are removed, as the rest may be the user's.
    const isOurs = (line: string, index: number): boolean =>
      from !== undefined && to !== undefined
        ? index >= from && index <= to
        : [begin, end, ...body].includes(line.trim());
    const at = from ?? to;
    return lines.flatMap((line, index) => (index === at ? wanted : isOurs(line, index) ? [] : otherLines(line)));
  });
}

/** A change to a JSON file that others own too. If no value changes, the file keeps its formatting. */
export function editJson(options: Omit<FileEdit, 'edit'>, edit: (current: Mapping) => unknown): Resource {
  return editFile({
    ...options,
    edit(bytes) {
      const before = parseObject(options.path, bytes);
      const after = edit(before);
      return isDeepStrictEqual(before, after) ? bytes : jsonText(after);
    },
  });
}

export function jsonText(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

export function parseObject(path: string, bytes: Buffer | undefined): Mapping {
  const hint = 'Mend the file and run again. It was left as it is.';
  const value = fromJson(path, new TextDecoder().decode(bytes).trim() || '{}', hint);
  if (!isMapping(value)) throw new StepError(`${path} does not hold a JSON object`, { hint });
  return value;
}
