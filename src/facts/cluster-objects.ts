import type { Fact } from '../engine/fact.js';
import type { Mapping } from '../inventory/data.js';
import { sh } from '../ssh/script.js';
import { fromYaml } from './documents.js';
import { apiQuery, type ApiAnswer, type KubeList, type KubeObject } from './kubectl.js';

/** kubeadm's ClusterConfiguration, as far as it is read here. */
export interface ClusterConfiguration {
  readonly clusterName?: string;
  readonly kubernetesVersion?: string;
  readonly controlPlaneEndpoint?: string;
  readonly imageRepository?: string;
  readonly networking?: { readonly podSubnet?: string; readonly serviceSubnet?: string; readonly dnsDomain?: string };
  readonly [key: string]: unknown;
}

/** What `kubeadm init` puts into the API. A part that is missing is undefined or false. */
export interface ClusterObjects {
  readonly config: ClusterConfiguration | undefined;
  readonly kubelet: Mapping | undefined;
  readonly kubeProxy: Mapping | undefined;
  /** The ConfigMap in which provision notes what it has set, and what it has yet to roll out. */
  readonly notes: Readonly<Partial<Record<string, string>>>;
  readonly kubeProxyImage: string | undefined;
  readonly hasClusterInfo: boolean;
  readonly hasCoreDns: boolean;
  readonly hasKubeProxy: boolean;
}

export const NOTES_NAME = 'provision-settings';

interface WithData extends KubeObject {
  readonly data?: Readonly<Partial<Record<string, string>>>;
  readonly spec?: {
    readonly template: { readonly spec: { readonly containers: readonly { readonly image: string }[] } };
  };
}

const items = [
  ['v1', 'ConfigMap', 'kube-system', 'kubeadm-config'],
  ['v1', 'ConfigMap', 'kube-system', 'kubelet-config'],
  ['v1', 'ConfigMap', 'kube-system', 'kube-proxy'],
  ['v1', 'ConfigMap', 'kube-system', NOTES_NAME],
  ['v1', 'ConfigMap', 'kube-public', 'cluster-info'],
  ['apps/v1', 'Deployment', 'kube-system', 'coredns'],
  ['apps/v1', 'DaemonSet', 'kube-system', 'kube-proxy'],
].map(([apiVersion, kind, namespace, name]) => ({ apiVersion, kind, metadata: { namespace, name } }));

const query = apiQuery<KubeList<WithData>>('cluster configuration', sh`get --ignore-not-found -o json -f -`, {
  stdin: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
});

export const clusterObjects: Fact<ApiAnswer<ClusterObjects>> = {
  ...query,
  parse(output) {
    const answer = query.parse(output);
    if ('problem' in answer) return answer;
    const find = (kind: string, name: string): WithData | undefined =>
      answer.value.items.find((object) => object.kind === kind && object.metadata.name === name);
    const stored = (name: string, key: string): Mapping | undefined => {
      const text = find('ConfigMap', name)?.data?.[key];
      return text === undefined ? undefined : (fromYaml(`the ConfigMap kube-system/${name}`, text) as Mapping);
    };
    return {
      value: {
        config: stored('kubeadm-config', 'ClusterConfiguration'),
        kubelet: stored('kubelet-config', 'kubelet'),
        kubeProxy: stored('kube-proxy', 'config.conf'),
        notes: find('ConfigMap', NOTES_NAME)?.data ?? {},
        kubeProxyImage: find('DaemonSet', 'kube-proxy')?.spec?.template.spec.containers[0]?.image,
        hasClusterInfo: find('ConfigMap', 'cluster-info') !== undefined,
        hasCoreDns: find('Deployment', 'coredns') !== undefined,
        hasKubeProxy: find('DaemonSet', 'kube-proxy') !== undefined,
      },
    };
  },
};
