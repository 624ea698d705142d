import { createHash, createHmac, randomBytes } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { ServerHostKeyAlgorithm } from 'ssh2';
import { matchesPatterns } from './config-files.js';
import { ConnectionError, endpoint, type Dialogue } from './connection.js';
import { sh } from './script.js';
import { NO_RECORD, type Target } from './target.js';

interface KnownKey {
  readonly marker: string | undefined;
  readonly type: string;
  readonly key: Buffer;
  readonly file: string;
  readonly line: number;
}

const AUTHORITY = '@cert-authority';
const ENTRY = /^\s*(?:(@\S+)\s+)?([^#\s]\S*)\s+(\S+)\s+([A-Za-z0-9+/]+=*)(?:\s|$)/;

export function fingerprint(key: Buffer): string {
  return `SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;
}

/** A key blob starts with the name of its type. */
function keyType(key: Buffer): string {
  return key.length < 4 ? '' : key.toString('latin1', 4, 4 + key.readUInt32BE(0));
}

function hashed(name: string, salt: Buffer): string {
  return `|1|${salt.toString('base64')}|${createHmac('sha1', salt).update(name).digest('base64')}`;
}

function lists(names: string, name: string): boolean {
  if (names.startsWith('|1|')) return names === hashed(name, Buffer.from(names.split('|')[2] ?? '', 'base64'));
  return matchesPatterns(names.toLowerCase().split(','), name);
}

const read = (file: string): string => (existsSync(file) ? readFileSync(file, 'utf8') : '');

/** Every line about `name`, or those with one marker. Lines that cannot be read are passed over, as OpenSSH does. */
export function findKnownKeys(files: readonly string[], name: string, only = ''): KnownKey[] {
  return files.flatMap((file) =>
    read(file)
      .split('\n')
      .flatMap((text, index) => {
        if (!text.includes(only)) return [];
        const [, marker, names, type, base64] = ENTRY.exec(text) ?? [];
        if (!names || !type || !base64 || !lists(names, name)) return [];
        const key = Buffer.from(base64, 'base64');
        // The type is taken from the key, as a part of the line would keep the whole file in memory for each host.
        const found = { marker, type: keyType(key), key, file, line: index + 1 };
        return found.type === type ? [found] : [];
      }),
  );
}

function addKnownKey(file: string, name: string, key: Buffer, hash: boolean): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const lineBreak = /[^\n]$/.test(read(file).slice(-1)) ? '\n' : '';
  const names = hash ? hashed(name, randomBytes(20)) : name;
  appendFileSync(file, `${lineBreak}${names} ${keyType(key)} ${key.toString('base64')}\n`, { mode: 0o600 });
}

const ALGORITHMS: readonly ServerHostKeyAlgorithm[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
  'ssh-rsa',
];

export function knownKeys(target: Target, only?: string): KnownKey[] {
  try {
    return findKnownKeys([...target.userKnownHosts, ...target.globalKnownHosts], target.knownAs, only);
  } catch (error) {
    throw new ConnectionError('host-key', `cannot read the known host keys: ${(error as Error).message}`);
  }
}

/**
 * A host that a certificate authority vouches for is no stranger, so unless its owner has chosen otherwise, a key
 * without that authority's certificate is not accepted as new.
 */
export function withAuthorities(target: Target): Target {
  const hop = { ...target, via: target.via && withAuthorities(target.via) };
  const line = knownKeys(target, AUTHORITY).find(({ marker }) => marker === AUTHORITY);
  if (!line || knownKeys(target).some(({ marker }) => !marker)) return hop;
  return { ...hop, authority: `${line.file}:${line.line}`, hostKeys: target.usualPolicy ? 'strict' : target.hostKeys };
}

/** Whether only the system's ssh can check every host key on the way. */
export function needsOpenssh({ authority, hasOtherKeySources, hostKeys, via }: Target): boolean {
  const ownNeed = hostKeys !== 'off' && (authority !== undefined || hasOtherKeySources);
  return ownNeed || (via !== undefined && needsOpenssh(via));
}

/** Key types in known_hosts come first. Otherwise a host known by its RSA key could offer another, and look changed. */
export function hostKeyAlgorithms(known: readonly KnownKey[]): ServerHostKeyAlgorithm[] {
  const types = known.flatMap(({ marker, type }) => (marker ? [] : [type]));
  const onRecord = ALGORITHMS.filter((name) => types.includes(name.startsWith('rsa-') ? 'ssh-rsa' : name));
  return [...new Set([...onRecord, ...ALGORITHMS])];
}

export function changedKey(target: Target, offered: string, known: KnownKey): ConnectionError {
  return new ConnectionError(
    'host-key',
    `the host key of ${endpoint(target)} has changed: it shows ${offered}, ` +
      `but ${known.file}:${known.line} has ${fingerprint(known.key)}`,
    `Someone may be intercepting the connection${target.hostKeys === 'off' ? ', so it gets no password' : ''}. ` +
      'If the host was reinstalled, forget the old key: ' +
      sh`ssh-keygen -R ${target.knownAs} -f ${known.file}`.source,
  );
}

export function unknownKey(target: Target, offered?: string): ConnectionError {
  const message = `the host key of ${endpoint(target)}${offered ? ` (${offered})` : ''} is not known`;
  const file = target.userKnownHosts[0] ?? 'known_hosts';
  const hint = `Check the key and add it to ${file}, or set ssh.hostKeys to accept-new.`;
  if (target.authority) {
    const certificates = target.settings.client === 'builtin' ? 'Host certificates need ssh.client: openssh. ' : '';
    const unproven = `${message}, and no certificate from the authority at ${target.authority} vouches for it`;
    return new ConnectionError('host-key', unproven, certificates + hint);
  }
  return new ConnectionError('host-key', `${message}, and host keys are strict`, hint);
}

export function revokedKey(target: Target, { key, file, line }: KnownKey): ConnectionError {
  const message = `the host key of ${endpoint(target)} (${fingerprint(key)}) is revoked at ${file}:${line}`;
  return new ConnectionError('host-key', message, 'Give the host a new key.');
}

/** What is wrong with a key that is revoked, or is not the one on record. */
function keyFault(target: Target, lines: readonly KnownKey[], key: Buffer): ConnectionError | undefined {
  const revoked = lines.find((line) => line.marker === '@revoked' && line.key.equals(key));
  if (revoked) return revokedKey(target, revoked);
  const known = lines.filter((line) => !line.marker);
  if (known.some((line) => line.key.equals(key))) return undefined;
  const other = known.find((line) => line.type === keyType(key)) ?? known[0];
  return other && changedKey(target, fingerprint(key), other);
}

/** A login by key gives nothing away to an impostor, but sudo's password would follow it. */
export function goesOnWithWrongKey({ hostKeys, settings }: Target): boolean {
  return hostKeys === 'off' && settings.sudoPassword === undefined;
}

/**
 * Throws unless the policy accepts the key, and records a new one. Returns the fault of a wrong key that the policy
 * lets pass: as in OpenSSH, such a host must be sent no password.
 */
export function checkHostKey(
  target: Target,
  earlier: KnownKey[],
  key: Buffer,
  notice: Dialogue['notice'],
): ConnectionError | undefined {
  // Another login may have recorded the host since `earlier` was read.
  const lines = earlier.some((line) => !line.marker) ? earlier : knownKeys(target);
  const fault = keyFault(target, lines, key);
  if (fault && !goesOnWithWrongKey(target)) throw fault;
  if (fault) notice(`${fault.message}; only a login by key is tried`);
  else if (!lines.some((line) => !line.marker)) acceptNewKey(target, key, notice);
  return fault;
}

function acceptNewKey(target: Target, key: Buffer, notice: Dialogue['notice']): void {
  const offered = fingerprint(key);
  if (target.hostKeys === 'strict') throw unknownKey(target, offered);
  const [file] = target.userKnownHosts;
  if (!file || file === NO_RECORD) return;
  const subject = `the host key of ${endpoint(target)} (${offered})`;
  try {
    addKnownKey(file, target.knownAs, key, target.hashKnownHosts);
    notice(`added ${subject} to ${file}`);
  } catch (error) {
    notice(`accepted ${subject}, but cannot save it: ${(error as Error).message}`);
  }
}
