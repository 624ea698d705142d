// What a team has around its cluster: Helm's release archive and an OIDC issuer.
import { createHash, generateKeyPairSync, sign } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { helmProgram } from './build/releases.js';
import { publishFile, publishPath } from './publish.js';
import { $ } from './shell.js';

/** Serves the real Helm in an archive of upstream's layout, and returns it as `addons.helmArchive`. */
export async function helmArchive(
  folder: string,
  url = 'https://files.example.com/helm.tar.gz',
): Promise<{ url: string; sha256: string }> {
  const file = `${folder}/helm.tar.gz`;
  await $`tar -C ${await helmProgram()} --transform 's,^,linux-amd64/,' -c helm | gzip -1 >${file}`;
  await publishPath(url, file);
  return { url, sha256: createHash('sha256').update(readFileSync(file)).digest('hex') };
}

/** A stand-in for an OIDC issuer: its two documents, and a way to sign its tokens. The API server's checks are real. */
export async function startIssuer(issuer: string): Promise<(claims: object) => string> {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const about = { issuer, jwks_uri: `${issuer}/keys`, id_token_signing_alg_values_supported: ['RS256'] };
  await publishFile(`${issuer}/.well-known/openid-configuration`, JSON.stringify(about));
  await publishFile(
    `${issuer}/keys`,
    JSON.stringify({ keys: [{ ...publicKey.export({ format: 'jwk' }), kid: 'one', use: 'sig' }] }),
  );
  const encoded = (data: object): string => Buffer.from(JSON.stringify(data)).toString('base64url');
  return (claims: object) => {
    const text = `${encoded({ alg: 'RS256', kid: 'one' })}.${encoded({ iss: issuer, exp: Math.floor(Date.now() / 1000) + 600, ...claims })}`;
    return `${text}.${sign('sha256', Buffer.from(text), privateKey).toString('base64url')}`;
  };
}
