import { X509Certificate } from 'node:crypto';
import { namedFact, type Fact } from '../engine/fact.js';
import { NO_FILE } from '../facts/files.js';
import { sh } from '../ssh/script.js';

export const KUBELET_CERTIFICATE = '/var/lib/kubelet/pki/kubelet-client-current.pem';
const WARNING_DAYS = 30;
const DAY_MS = 86_400_000;

export interface Certificate {
  /** As `kubeadm certs` names it, or `kubelet`. */
  readonly name: string;
  readonly path: string;
  /** `authority`: a CA, which nothing renews. `kubelet`: the kubelet renews it by itself while it can. */
  readonly kind: 'authority' | 'control-plane' | 'kubelet';
  readonly commonName: string;
  readonly starts: Date;
  readonly expires: Date;
  /** The DNS names and addresses that it is good for. */
  readonly names: readonly string[];
}

const LEAVES = [
  ...['apiserver', 'apiserver-etcd-client', 'apiserver-kubelet-client', 'front-proxy-client'],
  ...['etcd/server', 'etcd/peer', 'etcd/healthcheck-client'],
];
const IN_PKI = ['ca', 'front-proxy-ca', 'etcd/ca', ...LEAVES];
const KUBECONFIGS = ['admin.conf', 'super-admin.conf', 'controller-manager.conf', 'scheduler.conf'];
/** The files below /etc/kubernetes that a renewal replaces. */
export const RENEWED_FILES = [...LEAVES.flatMap((name) => [`pki/${name}.crt`, `pki/${name}.key`]), ...KUBECONFIGS];
const NAME_OF_PATH = new Map([
  ...IN_PKI.map((name) => [`/etc/kubernetes/pki/${name}.crt`, name.replace('/', '-')] as const),
  ...KUBECONFIGS.map((name) => [`/etc/kubernetes/${name}`, name] as const),
  [KUBELET_CERTIFICATE, 'kubelet'],
]);

/** From a list in which each file's path is followed by its certificates. */
export function parseCertificates(text: string): Certificate[] {
  return text.split(/^(?=\/(?:etc|var)\/\S+\.(?:crt|conf|pem)$)/m).flatMap((part) => {
    const path = part.slice(0, part.indexOf('\n'));
    const name = NAME_OF_PATH.get(path);
    const embedded = /client-certificate-data: *(\S+)/.exec(part)?.[1];
    const pem = embedded ? Buffer.from(embedded, 'base64') : /-----BEGIN[^]+/.exec(part)?.[0];
    return name && pem ? describe(name, path, pem) : [];
  });
}

function describe(name: string, path: string, pem: Buffer | string): Certificate {
  let parsed: X509Certificate;
  try {
    parsed = new X509Certificate(pem);
  } catch {
    throw new Error(`${path} holds a certificate that cannot be read`);
  }
  return {
    name,
    path,
    kind: name === 'kubelet' ? name : /(^|-)ca$/.test(name) ? 'authority' : 'control-plane',
    commonName: /^CN=(.*)/m.exec(parsed.subject)?.[1] ?? '',
    starts: new Date(parsed.validFrom),
    expires: new Date(parsed.validTo),
    names: parsed.subjectAltName?.split(', ').map((entry) => entry.slice(entry.indexOf(':') + 1)) ?? [],
  };
}

/** A node's certificates. Their keys stay on the host. */
export const nodeCertificates: Fact<Certificate[]> = namedFact(
  'certificates',
  sh`sed -sn '1F; /BEGIN CERTIFICATE/,/END CERTIFICATE/p; /client-certificate-data:/p' ${[...NAME_OF_PATH.keys()]}`,
  ({ stdout }) => parseCertificates(stdout),
  { absent: NO_FILE },
);

export function daysLeft({ expires }: Certificate, now: Date): number {
  return Math.floor((expires.getTime() - now.getTime()) / DAY_MS);
}

export type Standing = 'ok' | 'expiring' | 'expired';

export function standing(certificate: Certificate, now: Date): Standing {
  const { kind, starts, expires } = certificate;
  if (expires <= now) return 'expired';
  const inLastTenth = +expires - +now <= (+expires - +starts) / 10;
  const isNear = daysLeft(certificate, now) < WARNING_DAYS;
  // A kubelet renews its own certificate within nine tenths of its lifetime, which may be short by design.
  if (kind === 'kubelet') return isNear && inLastTenth ? 'expiring' : 'ok';
  // Replacing a CA takes planning, so that warning comes up to a year ahead.
  return isNear || (kind === 'authority' && inLastTenth && daysLeft(certificate, now) < 365) ? 'expiring' : 'ok';
}

export function dateOf({ expires }: Certificate): string {
  return expires.toISOString().slice(0, 10);
}

/** What is wrong with a host's certificates, and the next step. */
export function expiryFaults(certificates: readonly Certificate[], now: Date): string[] {
  const due = certificates.filter((one) => standing(one, now) !== 'ok').sort((a, b) => +a.expires - +b.expires);
  const fault = (group: readonly Certificate[], what: string, step: string): string[] => {
    const [first] = group;
    if (!first) return [];
    const when = standing(first, now) === 'expired' ? 'expired' : `expires in ${daysLeft(first, now)} days,`;
    const more = group.length > 1 ? `, and ${group.length - 1} more are due` : '';
    return [`the ${what} ${first.name} ${when} on ${dateOf(first)}${more}; ${step}`];
  };
  const authorities = due.filter(({ kind }) => kind === 'authority');
  const leaves = due.filter(({ kind }) => kind !== 'authority');
  return [
    ...fault(leaves, 'certificate', 'run `provision certs --renew`'),
    ...fault(authorities, 'CA', 'see https://kubernetes.io/docs/tasks/tls/manual-rotation-of-ca-certificates/'),
  ];
}
