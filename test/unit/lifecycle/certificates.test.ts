import { generate } from 'selfsigned';
import { expect, test } from 'vitest';
import { expiryFaults, parseCertificates, standing } from '../../../src/cluster/certificates.js';

const now = new Date('2030-01-01T00:00:00Z');
const inDays = (days) => new Date(+now + days * 86_400_000);
const certificate = (name, kind, left, life = 365) => ({
  name,
  kind,
  starts: inDays(left - life),
  expires: inDays(left),
});

test('certificates are read from PEM files and from kubeconfigs', async () => {
  const { cert } = await generate([{ name: 'commonName', value: 'system:node:a' }], {
    keyType: 'ec',
    notBeforeDate: now,
    notAfterDate: inDays(9),
  });
  const text = [
    `/etc/kubernetes/pki/etcd/ca.crt\n${cert}`,
    `/etc/kubernetes/admin.conf\n    client-certificate-data: ${Buffer.from(cert).toString('base64')}`,
    '/etc/kubernetes/scheduler.conf',
    `/var/lib/kubelet/pki/kubelet-client-current.pem\n${cert}`,
  ].join('\n');
  expect(parseCertificates(text)).toMatchObject([
    { name: 'etcd-ca', kind: 'authority', expires: inDays(9) },
    { name: 'admin.conf', kind: 'control-plane', expires: inDays(9) },
    { name: 'kubelet', kind: 'kubelet', commonName: 'system:node:a' },
  ]);
  expect(() => parseCertificates('/etc/kubernetes/pki/ca.crt\n-----BEGIN CERT')).toThrow('ca.crt holds');
});

test.each([
  ['control-plane', 30, 365, 'ok'],
  ['control-plane', 29.9, 365, 'expiring'],
  ['control-plane', -0.1, 365, 'expired'],
  ['authority', 366, 3650, 'ok'],
  ['authority', 364, 3650, 'expiring'],
  ['authority', 366, 10_950, 'ok'],
  ['kubelet', 20, 365, 'expiring'],
  ['kubelet', 3, 7, 'ok'],
  ['kubelet', 0.5, 7, 'expiring'],
])('a %s certificate with %d of %d days left is %s', (kind, left, life, state) => {
  expect(standing(certificate('x', kind, left, life), now)).toBe(state);
});

test('a warning names the first to expire, and does not offer to renew a CA', () => {
  const all = [
    certificate('apiserver', 'control-plane', 20),
    certificate('admin.conf', 'control-plane', 10),
    certificate('etcd-peer', 'control-plane', 200),
    certificate('ca', 'authority', -1),
  ];
  expect(expiryFaults(all, now)).toEqual([
    'the certificate admin.conf expires in 10 days, on 2030-01-11, and 1 more are due; run `provision certs --renew`',
    expect.stringMatching(/^the CA ca expired on 2029-12-31; see https:/),
  ]);
});
