import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../../inventory/errors.js';
import { readTextFile } from '../../inventory/text-file.js';
import { sha256 } from '../../resources/replace-file.js';

export interface SqlScript {
  readonly name: string;
  readonly text: string;
  readonly sha256: string;
}

/** The `.sql` files of a folder, in the order of their characters' codes, which no locale changes. */
export function scriptNames(folder: string): string[] {
  const names = readdirSync(folder).filter(
    (name) => /^[^.].*\.sql$/is.test(name) && statSync(join(folder, name)).isFile(),
  );
  const odd = names.find((name) => /\p{Cc}/u.test(name));
  if (odd) throw new Error(`the name ${JSON.stringify(odd)} has a control character`);
  return names.sort();
}

export async function readScripts(folder: string): Promise<SqlScript[]> {
  const scripts: SqlScript[] = [];
  for (const name of scriptNames(folder)) {
    const file = join(folder, name);
    const text = (await readTextFile(file)).replaceAll('\r\n', '\n').replace(/(?<!\n)$/, '\n');
    if (text.includes('\0')) throw new InputError([{ at: { file }, message: 'save this file as UTF-8, not UTF-16' }]);
    // macOS and Linux spell accented names differently.
    scripts.push({ name: name.normalize(), text, sha256: sha256(text) });
  }
  return scripts;
}
