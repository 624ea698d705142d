// A cluster as an administrator builds it by hand, with dnf and kubeadm. The product plays no part in it.
import { readFileSync } from 'node:fs';
import type { LabHost } from './hosts.js';

export interface PlainOptions {
  /** A full version that the lab serves. */
  version?: string;
  podCidr?: string;
}

const fixture = (name: string) => readFileSync(new URL(`plain-kubeadm/${name}`, import.meta.url), 'utf8');

/** The first host becomes the control plane, and the others join. Returns once every node and pod is ready. */
export async function plainKubeadmCluster(hosts: LabHost[], options: PlainOptions = {}) {
  const { version = '1.34.3', podCidr = '10.244.0.0/16' } = options;
  const [first, ...workers] = hosts;
  const fill = (name: string) => fixture(name).replaceAll('@VERSION@', version).replaceAll('@POD_CIDR@', podCidr);

  await Promise.all(hosts.map((host) => host.sh(`name=${host.name} version=${version}\n${fixture('prepare.sh')}`)));
  await first.write('/root/kubeadm.yml', fill('kubeadm.yml'));
  await first.sh('kubeadm init --config /root/kubeadm.yml');
  await first.kubectl('apply -f -', { input: fill('flannel.yml') });
  const join = await first.sh('kubeadm token create --print-join-command');
  await Promise.all(workers.map((worker) => worker.sh(join)));

  await first.kubectl('wait node --all --for=condition=Ready --timeout=300s');
  await first.kubectl('-n kube-flannel rollout status daemonset/kube-flannel-ds --timeout=300s');
  await first.kubectl('-n kube-system rollout status deployment/coredns --timeout=300s');
}
