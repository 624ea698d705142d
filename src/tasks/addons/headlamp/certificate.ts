import { isIP } from 'node:net';
import { isNode, type Inventory } from '../../../inventory/model.js';

const YEARS = 10;
/** The kinds of subjectAltName, as X.509 numbers them. */
const DNS_NAME = 2;
const IP_ADDRESS = 7;

/** The data of a TLS Secret. Without it Headlamp speaks plain HTTP, and a login would send its token in the clear. */
export async function selfSignedCertificate(inventory: Inventory): Promise<Record<string, string>> {
  const { generate } = await import('selfsigned');
  const names = inventory.hosts.filter(isNode).flatMap(({ name, address }) => [name, address]);
  const notAfterDate = new Date();
  notAfterDate.setFullYear(notAfterDate.getFullYear() + YEARS);
  const pair = await generate([{ name: 'commonName', value: 'headlamp' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notAfterDate,
    extensions: [
      { name: 'extKeyUsage', serverAuth: true },
      {
        name: 'subjectAltName',
        altNames: names.map((name) => (isIP(name) ? { type: IP_ADDRESS, ip: name } : { type: DNS_NAME, value: name })),
      },
    ],
  });
  return { 'tls.crt': pair.cert, 'tls.key': pair.private };
}
