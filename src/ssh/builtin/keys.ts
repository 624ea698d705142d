import { createPrivateKey } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import ssh2, { type ParsedKey } from 'ssh2';
import { getOrAdd } from '../../inventory/data.js';

const PASSPHRASE_TRIES = 3;

/** ssh2 does not read PKCS#8, which `openssl genpkey` and some clouds write, so Node turns it into the older PEM. */
function fromPkcs8(text: string, passphrase: string | undefined): string {
  const key = createPrivateKey({ key: text, passphrase });
  return key.export({ format: 'pem', type: key.asymmetricKeyType === 'ec' ? 'sec1' : 'pkcs1' }).toString();
}

function parse(text: string, passphrase: string | undefined): ParsedKey | Error {
  try {
    const pem = /BEGIN (ENCRYPTED )?PRIVATE/.test(text) ? fromPkcs8(text, passphrase) : text;
    return ssh2.utils.parseKey(pem, passphrase);
  } catch (error) {
    return error as Error;
  }
}

/** Reads a key file. Gives `locked` if the passphrase is missing or wrong, and throws if the file is unusable. */
export function readKey(file: string, passphrase?: string): ParsedKey | 'locked' {
  const text = readFileSync(file, 'utf8').replaceAll('\r\n', '\n').trim();
  const key = parse(text, passphrase);
  if (!(key instanceof Error)) return key;
  if (/passphrase/i.test(key.message) || text.includes('ENCRYPTED')) return 'locked';
  throw new Error(key.message);
}

/** The public half of a key file, as far as it can be had without a passphrase. */
export function publicHalf(file: string): Buffer | undefined {
  if (!existsSync(file)) return undefined;
  const text = readFileSync(file, 'utf8');
  const body = Buffer.from(/BEGIN OPENSSH PRIVATE KEY-----([^-]+)/.exec(text)?.[1] ?? '', 'base64');
  // After the magic come the cipher, the KDF and its options, then a count and the key: see OpenSSH's PROTOCOL.key.
  let at = 'openssh-key-v1\0'.length;
  for (let field = 0; field < 3 && at + 4 <= body.length; field++) at += 4 + body.readUInt32BE(at);
  if (at + 8 < body.length) return body.subarray(at + 8, at + 8 + body.readUInt32BE(at + 4));
  const key = parse(text, undefined);
  return key instanceof Error ? publicHalf(`${file}.pub`) : key.getPublicSSH();
}

/** Opens each key file once, and asks for its passphrase once, however many hosts use it. */
export class Keyring {
  readonly #opened = new Map<string, ParsedKey | 'locked'>();
  readonly #asked = new Map<string, Promise<ParsedKey | undefined>>();

  open(file: string, passphrase?: string): ParsedKey | 'locked' {
    return getOrAdd(this.#opened, `${file}\0${passphrase ?? ''}`, () => readKey(file, passphrase));
  }

  ask(file: string, prompt: (question: string) => Promise<string>): Promise<ParsedKey | undefined> {
    return getOrAdd(this.#asked, file, async () => {
      for (let tries = 0; tries < PASSPHRASE_TRIES; tries++) {
        const passphrase = await prompt(`${tries > 0 ? 'Wrong passphrase. ' : ''}Passphrase for ${file}:`);
        if (!passphrase) break;
        const key = readKey(file, passphrase);
        if (key !== 'locked') return key;
      }
      return undefined;
    });
  }
}

/** The type that a public key in wire format starts with, such as ssh-ed25519. */
export function keyTypeOf(blob: Buffer | undefined): string {
  return blob && blob.length > 4 ? blob.toString('latin1', 4, 4 + blob.readUInt32BE(0)) : 'unknown';
}
