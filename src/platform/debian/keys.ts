import type { HostWriter } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { fileState } from '../../facts/files.js';
import { replaceFile, sha256 } from '../../resources/replace-file.js';
import { sh } from '../../ssh/script.js';
import { expandNoProxy } from '../proxy.js';
import { aptShell } from './apt.js';
import { PASSING_FAULT } from './failures.js';

/** The field in which a source of ours says where its key is from. apt ignores it. */
export const KEY_FIELD = 'X-Provision-Key';

export interface Key {
  readonly url: string;
  /** apt reads a file that ends in .asc as armoured, and any other as binary. */
  readonly path: string;
}

const ARMOUR = /-----BEGIN PGP PUBLIC KEY BLOCK-----([^]*?)-----END PGP PUBLIC KEY BLOCK-----/g;
/** The first byte of a public key packet, in each of its encodings. */
const PUBLIC_KEY = [0x98, 0x99, 0x9a, 0xc6];

/** The key in binary, from either form. Undefined for anything else, such as a proxy's login page. */
export function binaryKey(bytes: Buffer): Buffer | undefined {
  const blocks = [...bytes.toString('latin1').matchAll(ARMOUR)].map(([, body = '']) => {
    const data = body.split('\n').filter((line) => /^[\w+/]+=*$/.test(line.trim()));
    return Buffer.from(data.join(''), 'base64');
  });
  const key = blocks.length > 0 ? Buffer.concat(blocks) : bytes;
  return PUBLIC_KEY.includes(key[0] ?? 0) ? key : undefined;
}

/** Has apt fetch the key, with the proxy, CAs and logins that it uses for the source. True if the file has changed. */
export async function fetchKey(host: HostWriter, { url, path }: Key): Promise<boolean> {
  const script = sh`# fetch ${JSON.stringify(path)}
    ${aptShell}
    ${expandNoProxy(sh`echo ${url}`)}
    chown _apt "$scratch"
    /usr/lib/apt/apt-helper -q -o Acquire::Max-FileSize=1000000 download-file ${url} "$scratch/key" >&2
    base64 "$scratch/key"`;
  const printed = await host.run(script, {
    failure: `cannot fetch the signing key ${url}`,
    hint: 'Check that the host can reach it, through its proxy if it has one, and that it trusts the server.',
    retry: { on: PASSING_FAULT, seconds: 60 },
  });
  const fetched = Buffer.from(printed, 'base64');
  const binary = binaryKey(fetched);
  const armoured = path.endsWith('.asc');
  if (!binary || (armoured && binary === fetched)) {
    throw new StepError(`${url} is not an ${armoured ? 'armoured ' : ''}OpenPGP public key`, {
      hint: 'A proxy or a mirror may have answered with a page of its own.',
    });
  }
  const from = armoured ? fetched : binary;
  const old = (await host.read(fileState(path)))?.content;
  // apt checks signatures as the user _apt.
  await replaceFile(host, { path, old: old && sha256(old), sha256: sha256(from), from, mode: '0644' });
  return !old?.equals(from);
}
