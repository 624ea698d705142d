import { problems, type Check } from '../../cluster/guards.js';
import { flatten, keyOf, pathOf, type Leaves } from '../../cluster/overlays/leaves.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { clusterSpec } from '../../cluster/spec.js';
import { ETCD_3_7_MINOR, isBehind, minorOf, versionIn } from '../../cluster/versions.js';

const ARGUMENTS = keyOf(['etcd', 'local', 'extraArgs']);

/** Whether kubeadm runs etcd 3.7 or later, for these settings of its config and this version of Kubernetes. */
export function bringsEtcd37(settings: Leaves, kubernetes: string): boolean {
  const pinned = versionIn(settings.get(keyOf(['etcd', 'local', 'imageTag'])) as string | undefined);
  return pinned ? !isBehind(pinned, '3.7') : minorOf(kubernetes) >= ETCD_3_7_MINOR;
}

/** Why etcd would not start with these settings of kubeadm's config. */
export function droppedEtcdArguments(settings: Leaves, kubernetes: string): string | undefined {
  const paths = [...settings.keys()].map(pathOf).filter((path) => keyOf(path.slice(0, -1)) === ARGUMENTS);
  const dropped = paths.flatMap((path) => path.slice(-1)).filter((name) => name.startsWith('experimental-'));
  if (dropped.length === 0 || !bringsEtcd37(settings, kubernetes)) return undefined;
  return (
    `with Kubernetes ${kubernetes} comes etcd 3.7, which does not start with ${dropped.join(', ')}; ` +
    'use the name without "experimental-", or feature-gates, in kubernetes.kubeadm.etcd.local.extraArgs ' +
    '(or in the ConfigMap kubeadm-config, if the argument was set there)'
  );
}

/** For the version that the cluster has, or is built with. The upgrade's own check judges the version that it goes to. */
export const etcdArgumentProblems: Check = async (context) => {
  if (!context.host.roles.includes('control-plane')) return [];
  const { version } = await clusterSpec(context);
  return problems(droppedEtcdArguments(flatten(context.inventory.get(kubernetesSettings).kubeadm), version));
};
