import { describe, expect, test } from 'vitest';
import { unflatten } from '../../../src/cluster/overlays/leaves.js';
import { hostPathOf, inputsOf, parseManifest } from '../../../src/tasks/reconfigure/manifests.js';
import { undoing } from '../../../src/tasks/reconfigure/stored.js';

describe('a change that a node could not run with', () => {
  const setting = { part: 'kubelet', path: ['maxPods'] };
  const earlier = { path: ['maxPods'], value: 90, was: 110 };
  const pending = JSON.stringify([{ ...setting, old: { value: 90, made: earlier } }]);
  const clusterWith = (notes) => ({
    nodes: ['done', 'failed', 'waiting'].map((uid) => ({ metadata: { uid } })),
    kubelet: { maxPods: -1, podPidsLimit: 500 },
    notes: { made: JSON.stringify({ kubelet: [{ ...earlier, value: -1 }] }), ...notes },
  });
  const cluster = clusterWith({ 'kubelet.failed': pending, 'kubelet.waiting': pending });

  test("leaves the cluster's config and the notes as they were before it", () => {
    const { configs, made } = undoing(cluster, 'kubelet.failed', 'kubelet', false);
    expect(unflatten(configs.kubelet)).toEqual({ maxPods: 90, podPidsLimit: 500 });
    expect(made.kubelet).toEqual([earlier]);
  });

  test('leaves work only for the nodes that had taken it up', () => {
    const { marks } = undoing(cluster, 'kubelet.failed', 'kubelet', false);
    expect([...marks].filter(([, due]) => due.length > 0)).toEqual([['kubelet.done', [setting]]]);
  });

  test('leaves work for a node that had taken up a part of it', () => {
    expect(undoing(cluster, 'kubelet.failed', 'kubelet', true).marks.get('kubelet.failed')).toMatchObject([setting]);
  });

  test('stays if the first release stored it, which noted no earlier value', () => {
    const released = clusterWith({ 'kubelet.failed': JSON.stringify([setting]) });
    expect(undoing(released, 'kubelet.failed', 'kubelet', false).settings).toEqual([]);
  });
});

describe("a static pod's manifest", () => {
  test.each([
    ['host: 192.0.2.1, port: 6443, path: /readyz, scheme: HTTPS', 'https://192.0.2.1:6443/readyz'],
    ['host: "::1", port: probe-port, path: /readyz', 'http://[::1]:2381/readyz'],
  ])('gives the health check {%s}', (httpGet, url) => {
    const ports = '[{ name: probe-port, containerPort: 2381 }]';
    const text = `spec: { containers: [{ ports: ${ports}, readinessProbe: { httpGet: { ${httpGet} } } }] }`;
    expect(parseManifest('etcd', text).healthUrl).toBe(url);
  });

  test('brings a path by its deepest volume', () => {
    const mounts = [
      { mountPath: '/etc/a/', hostPath: '/srv/a' },
      { mountPath: '/etc/a/b.yaml', hostPath: '/srv/b.yaml' },
    ];
    const paths = ['/etc/a/c.yaml', '/etc/a/b.yaml', '/etc/ab'].map((path) => hostPathOf(mounts, path));
    expect(paths).toEqual(['/srv/a/c.yaml', '/srv/b.yaml', undefined]);
  });

  test("names files to read, which kubeadm's own and logs are not", () => {
    const flags = [
      '--encryption-provider-config=/etc/kubernetes/pki/encryption.yaml',
      '--tls-cert-file=/etc/kubernetes/pki/apiserver.crt',
      '--kubeconfig=/etc/kubernetes/scheduler.conf',
      '--audit-log-path=/var/log/audit.log',
    ];
    expect(inputsOf(flags).map(({ flag }) => flag)).toEqual(['--encryption-provider-config']);
  });
});
