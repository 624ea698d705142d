import { randomUUID } from 'node:crypto';
import { mkdir, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { inputError } from '../inventory/errors.js';
import { describeFileError } from '../inventory/text-file.js';
import type { Invocation } from './invocation.js';
import { askYesOrNo } from './prompts.js';

/** Writes a temporary file and renames it, so that the text is never readable by others, nor half written. */
export async function replaceFile(file: string, text: string): Promise<void> {
  const target = await realpath(file).catch(() => file);
  const draft = `${target}.${randomUUID()}`;
  await mkdir(dirname(target), { recursive: true, mode: 0o700 });
  try {
    await writeFile(draft, text, { mode: 0o600, flag: 'wx' });
    await rename(draft, target);
  } finally {
    await rm(draft, { force: true });
  }
}

/** Writes a file that only its owner can read. One that holds something else is replaced only with consent. */
export async function savePrivately({ flags, terminal }: Invocation, file: string, text: string): Promise<void> {
  const refuse = (message: string): never => {
    throw inputError({ file }, message);
  };
  const found = await stat(file).catch(() => undefined);
  if (found && !found.isFile()) refuse('this is not a regular file');
  const present = found && (await readFile(file, 'utf8').catch((error: unknown) => refuse(describeFileError(error))));
  if (present && present !== text && !flags.yes) {
    const agreed = terminal.interactive && (await askYesOrNo(terminal, `${file} holds something else. Replace it?`));
    if (!agreed) refuse('it holds something else, and was left as it is; name another file, or pass --yes');
  }
  await replaceFile(file, text).catch((error: unknown) => refuse(describeFileError(error)));
}
