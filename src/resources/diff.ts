import { withoutCredentials } from '../inventory/credentials.js';

const LONGEST_DIFF_LINES = 2000;

/** `undefined` stands for a file that is not there. */
type Content = Buffer | string | undefined;

export async function unifiedDiff(label: string, before: Content, after: Content, context = 3): Promise<string> {
  const [old = '', next = ''] = [before?.toString(), after?.toString()];
  if (old.includes('\0') || next.includes('\0')) return '(binary content)\n';
  const { structuredPatch } = await import('diff');
  const patch = structuredPatch('', '', old, next, '', '', { context, maxEditLength: LONGEST_DIFF_LINES });
  if (!patch) return `(more than ${LONGEST_DIFF_LINES} lines differ)\n`;
  const hunks = patch.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldLines ? oldStart : oldStart - 1},${oldLines} +${newLines ? newStart : newStart - 1},${newLines} @@`,
    ...lines,
  ]);
  const name = (side: unknown): string => (side === undefined ? '/dev/null' : label);
  return [`--- ${name(before)}`, `+++ ${name(after)}`, ...hunks, ''].join('\n');
}

/** A diff of one line that describes each side, for something that has no lines of its own to show. */
export function briefDiff(label: string, before: string | undefined, after: string | undefined): Promise<string> {
  return unifiedDiff(label, before && `${before}\n`, after && `${after}\n`);
}

/** A diff of settings that shows which keys change, but no value that may be a credential. Undefined if none does. */
export async function settingsDiff<T>(
  label: string,
  section: string,
  before: T | undefined,
  after: T | undefined,
  render: (settings: T) => string,
): Promise<string | undefined> {
  const [old, next] = [before, after].map((side) => side && render(withoutCredentials(section, side, before) as T));
  return old === next ? undefined : unifiedDiff(label, old, next);
}

/** Hides the removed lines of a diff without context, and added lines that contain one (as when it is commented out). */
export function withoutOldLines(diff: string): string {
  const lines = diff.split('\n');
  const [header, body] = [lines.slice(0, 2), lines.slice(2)];
  const old = body.flatMap((line) => (line.startsWith('-') && line.slice(1).trim()) || []);
  const repeatsOld = (line: string): boolean => /^[-+]/.test(line) && old.some((text) => line.includes(text));
  return [...header, ...body.map((line) => (repeatsOld(line) ? `${line[0]}(hidden)` : line))].join('\n');
}
