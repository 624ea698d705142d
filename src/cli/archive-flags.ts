import { Option } from 'commander';

/** For a command that fetches an archive. */
export const fetchFlags = [
  new Option('-o, --output <ARCHIVE>', 'the file to create, or a folder for it (default: this folder)'),
  new Option('--encrypt-to <RECIPIENT>', 'encrypt it to this age public key; repeat it for several').argParser(
    (text, earlier: readonly string[] = []) => [...earlier, text.trim()],
  ),
];

export interface FetchFlags {
  readonly output?: string;
  readonly encryptTo?: readonly string[];
}

/** For a command that reads an archive. */
export const identityFlag = new Option('--identity <FILE>', 'the age secret key that opens an encrypted archive');

export interface IdentityFlag {
  readonly identity?: string;
}
