// The scored items of the CIS Kubernetes Benchmark 1.12 that are about flags and settings. docs/hardening.md lists them all.
import type { StaticPod } from './static-pods.js';

/** `value` is undefined where the flag is not given. */
type Test = (value: string | undefined) => boolean;

export interface FlagItem {
  readonly id: string;
  readonly pod: StaticPod;
  readonly name: string;
  readonly holds: Test;
}

const isSet: Test = (value) => !!value;
const is =
  (...wanted: (string | undefined)[]): Test =>
  (value) =>
    wanted.includes(value);
const has =
  (word: string): Test =>
  (value) =>
    !!value?.split(',').includes(word);
const lacks =
  (word: string): Test =>
  (value) =>
    !has(word)(value);
const atLeast =
  (least: number): Test =>
  (value) =>
    Number(value) >= least;

const FLAGS: Record<StaticPod, readonly (readonly [id: string, names: string, holds: Test])[]> = {
  'kube-apiserver': [
    ['1.2.2', 'token-auth-file', is(undefined)],
    ['1.2.4', 'kubelet-client-certificate kubelet-client-key', isSet],
    ['1.2.5', 'kubelet-certificate-authority', isSet],
    ['1.2.6', 'authorization-mode', lacks('AlwaysAllow')],
    ['1.2.7', 'authorization-mode', has('Node')],
    ['1.2.8', 'authorization-mode', has('RBAC')],
    ['1.2.10', 'enable-admission-plugins', lacks('AlwaysAdmit')],
    ['1.2.12', 'disable-admission-plugins', lacks('ServiceAccount')],
    ['1.2.13', 'disable-admission-plugins', lacks('NamespaceLifecycle')],
    ['1.2.14', 'enable-admission-plugins', has('NodeRestriction')],
    ['1.2.15', 'profiling', is('false')],
    ['1.2.16', 'audit-log-path', isSet],
    ['1.2.17', 'audit-log-maxage', atLeast(30)],
    ['1.2.18', 'audit-log-maxbackup', atLeast(10)],
    ['1.2.19', 'audit-log-maxsize', atLeast(100)],
    ['1.2.21', 'service-account-lookup', is(undefined, 'true')],
    ['1.2.22', 'service-account-key-file', isSet],
    ['1.2.23', 'etcd-certfile etcd-keyfile', isSet],
    ['1.2.24', 'tls-cert-file tls-private-key-file', isSet],
    ['1.2.25', 'client-ca-file', isSet],
    ['1.2.26', 'etcd-cafile', isSet],
    ['1.2.30', 'service-account-extend-token-expiration', is('false')],
  ],
  'kube-controller-manager': [
    ['1.3.2', 'profiling', is('false')],
    ['1.3.3', 'use-service-account-credentials', is('true')],
    ['1.3.4', 'service-account-private-key-file', isSet],
    ['1.3.5', 'root-ca-file', isSet],
    ['1.3.6', 'feature-gates', lacks('RotateKubeletServerCertificate=false')],
    ['1.3.7', 'bind-address', is('127.0.0.1')],
  ],
  'kube-scheduler': [
    ['1.4.1', 'profiling', is('false')],
    ['1.4.2', 'bind-address', is('127.0.0.1')],
  ],
  etcd: [
    ['2.1', 'cert-file key-file', isSet],
    ['2.2', 'client-cert-auth', is('true')],
    ['2.3', 'auto-tls', is(undefined, 'false')],
    ['2.4', 'peer-cert-file peer-key-file', isSet],
    ['2.5', 'peer-client-cert-auth', is('true')],
    ['2.6', 'peer-auto-tls', is(undefined, 'false')],
  ],
};

export const CIS_FLAGS: readonly FlagItem[] = Object.entries(FLAGS).flatMap(([pod, items]) =>
  items.flatMap(([id, names, holds]) => names.split(' ').map((name) => ({ id, pod: pod as StaticPod, name, holds }))),
);

export interface SettingItem {
  readonly id: string;
  readonly part: 'kubelet' | 'kubeProxy';
  readonly path: readonly string[];
  readonly holds: (value: unknown) => boolean;
}

const kubelet = (id: string, key: string, holds: SettingItem['holds']): SettingItem => ({
  id,
  part: 'kubelet',
  path: key.split('.'),
  holds,
});

export const CIS_SETTINGS: readonly SettingItem[] = [
  kubelet('4.2.1', 'authentication.anonymous.enabled', (value) => value !== true),
  kubelet('4.2.2', 'authorization.mode', (value) => value !== 'AlwaysAllow'),
  kubelet('4.2.3', 'authentication.x509.clientCAFile', Boolean),
  kubelet('4.2.6', 'makeIPTablesUtilChains', (value) => value !== false),
  kubelet('4.2.10', 'rotateCertificates', (value) => value !== false),
  {
    id: '4.3.1',
    part: 'kubeProxy',
    path: ['metricsBindAddress'],
    holds: (value) => !value || (typeof value === 'string' && value.startsWith('127.0.0.1')),
  },
];
