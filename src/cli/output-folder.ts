import { access, constants } from 'node:fs/promises';
import { dirname } from 'node:path';
import { inputError } from '../inventory/errors.js';
import { describeFileError } from '../inventory/text-file.js';

/** For a file that a command writes at its end, so that the work is not done in vain. */
export async function requireWritableFolder(file: string): Promise<void> {
  await access(`${dirname(file)}/`, constants.W_OK).catch((error: unknown) => {
    throw inputError({ file: dirname(file) }, describeFileError(error));
  });
}
