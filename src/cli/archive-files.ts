// The archives that a command line names. All that is wrong with them is found before any connection.
import { lstat, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { checkRecipients, readIdentities } from '../cluster/archives/encryption.js';
import type { ArchiveTarget } from '../cluster/archives/fetch.js';
import type { ArchiveSource } from '../cluster/archives/read.js';
import { timeStamp } from '../cluster/backup/make-archive.js';
import { InputError, inputError } from '../inventory/errors.js';
import { resolvePath } from '../inventory/text-file.js';
import type { FetchFlags, IdentityFlag } from './archive-flags.js';
import { requireWritableFolder } from './output-folder.js';

/** A file that does not exist yet, in a writable folder. Unless it is named, it is STEM-TIME.EXTENSION[.age]. */
export async function archiveTarget(flags: FetchFlags, stem: string, extension: string): Promise<ArchiveTarget> {
  const { output = '.', encryptTo: recipients = [] } = flags;
  if (!output.trim()) throw new InputError('--output is empty');
  await checkRecipients(recipients);
  const named = resolvePath('.', output);
  const isFolder = output.endsWith('/') || (await stat(named).catch(() => undefined))?.isDirectory();
  const name = `${stem}-${timeStamp(new Date())}.${extension}${recipients.length > 0 ? '.age' : ''}`;
  const file = isFolder ? join(named, name) : named;
  if (await lstat(file).catch(() => undefined)) {
    throw inputError({ file }, 'it exists, and a backup never replaces a file; name another');
  }
  await requireWritableFolder(file);
  return { file, recipients, isDefault: flags.output === undefined };
}

export async function archiveSource(path: string, { identity }: IdentityFlag): Promise<ArchiveSource> {
  const file = resolvePath('.', path);
  if (identity === undefined) return { file };
  if (/^AGE-SECRET-KEY-/i.test(identity)) throw new InputError('--identity takes the file that holds the key');
  return { file, identities: await readIdentities(resolvePath('.', identity)) };
}
