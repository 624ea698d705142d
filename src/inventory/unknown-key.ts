import { isCredentialName } from './credentials.js';
import { isSlip, suggest } from './nearest.js';

const REFERENCE_KEYS = 'env,file,command';
const NOT_SHOWN = 'unknown key, which is not shown as it may be a part of a password';

/** The keys that a mapping may have, and whether one of its keys, valid or not, is for a credential. */
export interface KeyChoice {
  readonly valid: readonly string[];
  readonly nearCredential: boolean;
}

export function keyChoice(valid: readonly string[], unknown: readonly string[]): KeyChoice {
  return { valid, nearCredential: valid.some(isCredentialName) || unknown.some(isCredentialName) };
}

/**
 * YAML makes keys of a password that lacks its quotes, as in `password: {Pw}`, `{ password:Pw }` and `{ password: P,w }`.
 * So a key is not repeated if it stands where a secret's source should, or beside a credential and without a value.
 */
export function unknownKey(key: string, value: unknown, { valid, nearCredential }: KeyChoice): string {
  const plain = `unknown key "${key}"${suggest(key, valid)}`;
  if (isSlip(key, valid)) return plain;
  if (valid.join() === REFERENCE_KEYS) {
    return `${NOT_SHOWN}; write a secret in quotes, or as { env: NAME }, { file: PATH } or { command: COMMAND }`;
  }
  const isOdd = value === null || !/^[\w.-]+$/.test(key);
  return isOdd && nearCredential ? `${NOT_SHOWN}; put a space after each colon, and quotes around a password` : plain;
}
