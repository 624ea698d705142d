import { createHash, createHmac, randomBytes } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { matchesPatterns } from './patterns.js';

export interface KnownKey {
  readonly marker: string | undefined;
  readonly type: string;
  readonly key: Buffer;
  readonly file: string;
  readonly line: number;
}

const ENTRY = /^\s*(?:(@\S+)\s+)?([^#\s]\S*)\s+(\S+)\s+([A-Za-z0-9+/]+=*)(?:\s|$)/;

export function fingerprint(key: Buffer): string {
  return `SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;
}

/** A key blob starts with the name of its type. */
export function keyType(key: Buffer): string {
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

/** Every line about `name`. Lines that cannot be read are passed over, as OpenSSH does. */
export function findKnownKeys(files: readonly string[], name: string): KnownKey[] {
  return files.flatMap((file) =>
    read(file)
      .split('\n')
      .flatMap((text, index) => {
        const [, marker, names, type, base64] = ENTRY.exec(text) ?? [];
        if (!names || !type || !base64 || !lists(names, name)) return [];
        const key = Buffer.from(base64, 'base64');
        return keyType(key) === type ? [{ marker, type, key, file, line: index + 1 }] : [];
      }),
  );
}

export function addKnownKey(file: string, name: string, key: Buffer, hash: boolean): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const lineBreak = /[^\n]$/.test(read(file).slice(-1)) ? '\n' : '';
  const names = hash ? hashed(name, randomBytes(20)) : name;
  appendFileSync(file, `${lineBreak}${names} ${keyType(key)} ${key.toString('base64')}\n`, { mode: 0o600 });
}
