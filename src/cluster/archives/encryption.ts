// The age format, through its author's library. Few runs need that, so it is loaded on demand.
import { ReadableStream as NodeStream } from 'node:stream/web';
import { inputError, InputError } from '../../inventory/errors.js';
import { readTextFile } from '../../inventory/text-file.js';

export type Bytes = AsyncIterable<Uint8Array>;

const library = (): Promise<typeof import('age-encryption')> => import('age-encryption');

/** Not `Readable.toWeb`, which in Node 20 reads far ahead of what is taken. */
const webStream = (bytes: Bytes): ReadableStream<Uint8Array> => NodeStream.from(bytes) as ReadableStream<Uint8Array>;

/** The errors leave out what was written, as it may be the secret half of the key. */
export async function checkRecipients(recipients: readonly string[]): Promise<void> {
  for (const recipient of recipients) {
    if (/^AGE-SECRET-KEY-/i.test(recipient)) {
      throw new InputError(
        '--encrypt-to was given a secret key; it takes the public one, which `age-keygen -y` prints',
      );
    }
    await encrypt(NodeStream.from([]), [recipient]).catch(() => {
      throw new InputError('--encrypt-to takes an age recipient, such as the age1... that `age-keygen` prints');
    });
  }
}

/** The secret keys in a file that `age-keygen` wrote. */
export async function readIdentities(file: string): Promise<string[]> {
  const lines = (await readTextFile(file)).split('\n').map((line) => line.trim());
  const identities = lines.filter((line) => line && !line.startsWith('#'));
  const { identityToRecipient } = await library();
  try {
    await Promise.all(identities.map((identity) => identityToRecipient(identity)));
    if (identities.length > 0) return identities;
  } catch {
    // The library's message can quote the key.
  }
  const others = 'For an SSH key, a plugin or a passphrase, open the archive with `age --decrypt` first';
  throw inputError({ file }, `expected the AGE-SECRET-KEY-... lines that \`age-keygen\` writes. ${others}`);
}

export async function encrypt(plain: Bytes, recipients: readonly string[]): Promise<Bytes> {
  const encrypter = new (await library()).Encrypter();
  for (const recipient of recipients) encrypter.addRecipient(recipient);
  return encrypter.encrypt(webStream(plain));
}

/** Each piece is authenticated before it is given out, and a file that is cut short fails at its end. */
export async function* decrypt(sealed: Bytes, identities: readonly string[]): AsyncGenerator<Uint8Array> {
  const decrypter = new (await library()).Decrypter();
  for (const identity of identities) decrypter.addIdentity(identity);
  try {
    yield* await decrypter.decrypt(webStream(sealed));
  } catch (error) {
    const { message, syscall } = error as NodeJS.ErrnoException;
    if (syscall) throw error;
    const isForOthers = message.includes('no identity matched');
    const cause = isForOthers ? 'it was not encrypted to that identity' : `it is damaged or truncated (${message})`;
    throw new Error(cause, { cause: error });
  }
}
