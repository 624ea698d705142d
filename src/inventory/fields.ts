import * as z from 'zod';
import { Secret, type SecretSource } from './secret.js';
import type { Fields } from './section.js';
import { resolvePath } from './text-file.js';
import { Unavailable } from './unavailable.js';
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
  const written = [z.string().min(1, 'a secret must not be empty'), z.number().transform(String), reference] as const;
  const pending = z
    .custom<Unavailable>((value) => value instanceof Unavailable && value.forNow, {
      abort: true,
      params: { internal: true },
    })
    .transform(({ reason }) => ({ unavailable: reason }));
  const secret = z.union([pending, ...written], { error: `expected ${FORMS}` }).transform((source) => {
    const made = new Secret(source as SecretSource);
    created(made);
    return made;
  });
  return { secret, localPath };
}
