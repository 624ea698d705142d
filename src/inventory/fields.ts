import { z } from 'zod';
import { Secret, type SecretSource } from './secret.js';
import type { Fields } from './section.js';
import { resolvePath } from './text-file.js';
import { nonEmptyText } from './values.js';

const FORMS = 'text in quotes, { env: NAME }, { file: PATH } or { command: COMMAND }';

/** `created` hears of every secret that the schemas make. */
export function createFields(folder: string, created: (secret: Secret) => void = () => undefined): Fields {
  const localPath = nonEmptyText.transform((path) => resolvePath(folder, path));
  const reference = z
    .strictObject({ env: nonEmptyText.optional(), file: localPath.optional(), command: nonEmptyText.optional() })
    .refine((source) => Object.keys(source).length === 1, {
      error: 'give exactly one of env, file and command',
      when: ({ issues }) => issues.length === 0,
    });
  const secret = z
    .union([z.string().min(1, 'a secret must not be empty'), z.number(), reference], { error: `expected ${FORMS}` })
    .transform((source) => {
      const made = new Secret(typeof source === 'number' ? String(source) : (source as SecretSource));
      created(made);
      return made;
    });
  return { secret, localPath };
}
