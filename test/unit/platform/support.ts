import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { onTestFinished } from 'vitest';
import { bundleOf } from '../../../src/bundle/settings.js';
import { mirrorSettings } from '../../../src/cluster/settings/mirrors.js';
import type { CheckContext } from '../../../src/engine/context.js';
import type { Fact } from '../../../src/engine/fact.js';
import { membership } from '../../../src/facts/kubeadm.js';
import { liveDocker } from '../../../src/facts/runtime.js';
import { cgroupVersion, kernel, osRelease, selinuxMode } from '../../../src/facts/system.js';

export const output = (code: number, stdout = '', stderr = '') => ({
  code,
  stdout,
  stderr,
  bytes: Buffer.from(stdout),
});

export const osNamed = (id: string, major: number) => ({ os: output(0, `ID=${id}\nVERSION_ID=${major}\n`) });

export function repoFile(name: string, text: string) {
  const path = `/etc/yum.repos.d/${name}.repo`;
  return {
    'repository files': output(0, `${path}\n${text}\0`),
    [`file ${path}`]: { mode: '0644', content: Buffer.from(text) },
  };
}

function caFile() {
  const folder = mkdtempSync(join(tmpdir(), 'provision-ca-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'ca.pem'), rootCertificates[0]!);
  return join(folder, 'ca.pem');
}

const opensBundle: unknown = bundleOf({ once: (compute) => compute } as never);

/** Stands in for a worker. Unlike the fake host, it gives the platform's facts raw output, so that their parsers run. */
export function hostWith(given, { ca = false, adopted = false, ...os } = {}) {
  const answers = { ...osNamed('centos', 9), 'installed packages': output(0, 'bash 5.1.8\n'), ...given };
  const values = new Map<Fact<unknown>, unknown>([
    [membership, { joined: adopted }],
    [liveDocker, undefined],
    [cgroupVersion, 2],
    [selinuxMode, 'enforcing'],
    [kernel, { release: '6.12.0', architecture: 'x86_64' }],
  ]);
  function answer(fact: Fact<unknown>) {
    if (values.has(fact)) return values.get(fact);
    const found = answers[fact === osRelease ? 'os' : (fact.name ?? '')];
    return found && 'code' in found ? fact.parse(found) : found;
  }
  const mirrors = { ca: ca ? [caFile()] : [], rpm: {} };
  return {
    host: { name: 'w1', roles: ['worker'], ssh: {} },
    inventory: { get: (section) => (section === mirrorSettings ? mirrors : { kubelet: {}, ...os }) },
    read: (fact) => Promise.resolve(fact).then(answer),
    once: (compute) => Promise.resolve(compute === opensBundle ? undefined : { origin: adopted ? 'adopted' : 'built' }),
    earlierChanges: () => Promise.resolve([]),
  } as unknown as CheckContext;
}
