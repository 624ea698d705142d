import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import * as z from 'zod';
import type { Secret } from '../../inventory/secret.js';
import { section, type Fields } from '../../inventory/section.js';
import { checkedText, nonEmptyText, oneOrList } from '../../inventory/values.js';

export interface Server {
  /** Without a trailing slash. */
  readonly url: string;
  readonly username?: string;
  readonly password?: Secret;
}

/** The login as HTTP's basic authentication sends it. */
export function basicLogin({ username, password }: Omit<Server, 'url'>): string | undefined {
  return password && Buffer.from(`${username}:${password.reveal()}`).toString('base64');
}

const url = checkedText((value) => {
  const parsed = URL.canParse(value) ? new URL(value) : undefined;
  if (parsed?.username || parsed?.password)
    return 'put the login in `username` and `password`, where it is kept secret';
  const plain = parsed && /^https?:\/\/[^\s'"\\?#]+$/.test(value);
  return !plain && 'expected a URL that starts with http:// or https://';
}).transform((value) => value.replace(/\/+$/, ''));

function hasWholeLogin({ username, password }: Server): boolean {
  return (username === undefined) === (password === undefined);
}

const username = nonEmptyText.optional();
const WHOLE_LOGIN = 'give both `username` and `password`, or neither';

function server({ secret }: Fields): z.ZodType<Server> {
  return z.union([
    url.transform((address) => ({ url: address })),
    z.strictObject({ url, username, password: secret.optional() }).refine(hasWholeLogin, WHOLE_LOGIN),
  ]);
}

export interface Proxy extends Server {
  readonly noProxy: readonly string[];
}

const noProxyEntry = checkedText(
  (value) => !/^[\w.*:/[\]-]+$/.test(value) && `"${value}" is not one name, suffix, address or network`,
);

export const proxySettings = section<Proxy | undefined>('proxy', ({ secret }) => {
  const urlAlone = url.transform((address) => ({ url: address, noProxy: [] }));
  const noProxy = oneOrList(noProxyEntry).default([]);
  const mapping = z.strictObject({ url, username, password: secret.optional(), noProxy });
  return z.union([urlAlone, mapping.refine(hasWholeLogin, WHOLE_LOGIN)]).optional();
});

export const registryName = z
  .string()
  .regex(/^[a-z0-9][a-z0-9.-]*(:\d+)?$/, 'expected a registry such as registry.k8s.io');

export const mirrorSettings = section(
  'mirrors',
  (fields) => {
    const repository = server(fields).optional();
    const os = z
      .record(
        z.string().regex(/^[a-z]+:\d+(\.04)?$/, 'expected an OS release such as rhel:9 or ubuntu:24.04'),
        fields.localPath,
      )
      .optional()
      .describe(
        "For each OS release, a file of the package manager's that says where `provision bundle` takes its packages",
      );
    const family = { docker: repository, kubernetes: repository, os };
    const rpm = z.strictObject({ ...family, centosVault: url.optional() }).default({});
    const deb = z.strictObject(family).default({});
    const registries = z.record(registryName, server(fields)).default({});
    return z.strictObject({ ca: oneOrList(fields.localPath).default([]), rpm, deb, registries }).prefault({});
  },
  ({ ca }, _, findings) => {
    for (const [index, path] of ca.entries()) {
      try {
        if (certificatesIn(path).some(isAuthority)) continue;
        const wayOut = 'give the certificate of the CA that signed it, or make a self-signed one with CA:TRUE';
        findings.warn(['ca', index], `${path} holds no CA's certificate, so the hosts will not trust it: ${wayOut}`);
      } catch (error) {
        findings.error(['ca', index], `cannot use ${path} as a CA: ${(error as Error).message}`);
      }
    }
  },
);

/** Each certificate of a PEM file, in the one spelling that the host's trust store gives it. A private key in the file is left out. */
export function certificatesIn(path: string): string[] {
  const blocks = readFileSync(path, 'utf8').match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (!blocks) throw new Error('it holds no PEM certificate (`openssl x509 -inform der` converts a binary one)');
  return blocks.map((block) => new X509Certificate(block).toString());
}

/** Whether `update-ca-trust` puts a certificate into the bundles. Version 1 has no CA flag, and counts if self-signed. */
export function isAuthority(pem: string): boolean {
  const { ca, raw, subject, issuer } = new X509Certificate(pem);
  return ca || (subject === issuer && !hasVersionField(raw));
}

/** The field is the first inside two DER sequences, and only version 1 leaves it out. */
function hasVersionField(der: Buffer): boolean {
  const inside = (start: number): number => {
    const length = der.readUInt8(start + 1);
    return start + 2 + (length > 0x80 ? length - 0x80 : 0);
  };
  return der[inside(inside(0))] === 0xa0;
}
