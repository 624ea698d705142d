// When certificates are renewed. The timer and `up` follow the same rule.
import type { Certificate } from '../../cluster/certificates.js';
import type { LiveCluster } from '../../cluster/live.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import type { Inventory } from '../../inventory/model.js';

export const RENEWAL_KEY = 'kubernetes.renewCertificates';
const DAY = 86_400;
const UNITS: Partial<Record<string, number>> = { h: 3600, m: 60, s: 1 };

export interface Policy {
  /** How long a renewed certificate lasts. */
  readonly validSeconds: number;
  /** A certificate is renewed once it has less than this left. */
  readonly dueSeconds: number;
  readonly algorithm: string;
}

/** Of a duration as Go writes it, such as 8760h0m0s. */
function secondsIn(duration: unknown): number {
  const parts = typeof duration === 'string' ? [...duration.matchAll(/([\d.]+)([a-zµ]+)/g)] : [];
  return Math.round(parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNITS[unit] ?? 0), 0));
}

/** It goes by the life that a renewal would give, so a certificate that someone made short-lived is due too. */
export function renewalPolicy(inventory: Inventory, cluster: LiveCluster | undefined): Policy {
  const config = { ...cluster?.config, ...inventory.get(kubernetesSettings).kubeadm };
  const validSeconds = secondsIn(config['certificateValidityPeriod']) || 365 * DAY;
  return {
    validSeconds,
    dueSeconds: Math.min(90 * DAY, Math.floor(validSeconds / 3)),
    algorithm: (config['encryptionAlgorithm'] as string | undefined) ?? 'RSA-2048',
  };
}

/** The name of the CA that signs a certificate of the control plane. */
export function signerOf({ name }: Certificate): string {
  return name.includes('etcd') ? 'etcd-ca' : name.startsWith('front-proxy') ? 'front-proxy-ca' : 'ca';
}

/** Those near their end. One that outlasts its CA, or whose CA has expired, would gain nothing. */
export function dueAmong(all: readonly Certificate[], { dueSeconds }: Policy, now: Date): Certificate[] {
  return all.filter((one) => {
    const end = all.find(({ name }) => name === signerOf(one))?.expires;
    const gains = !end || (end > now && end > one.expires);
    return one.kind === 'control-plane' && gains && +one.expires - +now < dueSeconds * 1000;
  });
}
