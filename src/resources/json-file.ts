import { isDeepStrictEqual } from 'node:util';
import { StepError } from '../engine/errors.js';
import type { Resource } from '../engine/task.js';
import { isMapping, type Mapping } from '../inventory/data.js';
import { editFile, type FileEdit } from './file.js';

/** A change to a JSON file that others own too. One that says the same already stays as it is written. */
export function editJson(options: Omit<FileEdit, 'edit'>, edit: (current: Mapping) => unknown): Resource {
  return editFile({
    ...options,
    edit(bytes) {
      const before = parseObject(options.path, bytes);
      const after = edit(before);
      return isDeepStrictEqual(before, after) ? bytes : `${JSON.stringify(after, null, 2)}\n`;
    },
  });
}

function parseObject(path: string, bytes: Buffer | undefined): Mapping {
  const hint = 'Mend the file and run again. It was left as it is.';
  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder().decode(bytes).trim() || '{}');
  } catch (error) {
    // The parser's message quotes the text, which may hold a password.
    const position = /at position \d+/.exec((error as Error).message)?.[0];
    throw new StepError(`${path} is not valid JSON${position ? ` (${position})` : ''}`, { hint });
  }
  if (!isMapping(value)) throw new StepError(`${path} does not hold a JSON object`, { hint });
  return value;
}
