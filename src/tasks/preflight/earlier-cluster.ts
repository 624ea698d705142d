import { cniConfigs, ownCniConfig } from '../../cluster/cni-configs.js';
import { collect } from '../../cluster/live.js';
import { etcdFolder, LOST_AND_FOUND } from '../../cluster/etcd/data-folder.js';
import { problems } from '../../cluster/guards.js';
import { podNetwork } from '../../cluster/networks/index.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { CheckContext } from '../../engine/context.js';
import { pathExists } from '../../facts/files.js';
import { folderEntries } from '../../facts/folders.js';
import { membership } from '../../facts/kubeadm.js';
import { MANIFESTS } from '../../facts/kubectl.js';
import { localAddresses } from '../../facts/network.js';
import { contains } from '../../inventory/addresses.js';

/** kubeadm refuses these, or takes them for its own and finds that they do not fit its new CA. */
const CONTROL_PLANE_FILES = [
  ...['etcd', 'kube-controller-manager', 'kube-scheduler'].map((pod) => `${MANIFESTS}/${pod}.yaml`),
  ...['controller-manager.conf', 'scheduler.conf', 'super-admin.conf', 'pki/apiserver.crt'].map(
    (name) => `/etc/kubernetes/${name}`,
  ),
];

/** Files that stand in kubeadm's way. After an attempt of ours, the clean-up before the next one removes them. */
export async function kubeadmFileProblems(context: CheckContext): Promise<string[]> {
  const { read, host, inventory } = context;
  const [{ touched }, etcd, files] = await Promise.all([
    read(membership),
    etcdFolder(context),
    collect(host.roles.includes('control-plane') ? CONTROL_PLANE_FILES : [], async (path) =>
      (await read(pathExists(path))) ? [path] : [],
    ),
  ]);
  if (touched) return [];
  const waived = inventory.get(kubernetesSettings).ignorePreflightErrors.some((name) => /^DirAvailable/i.test(name));
  const entries = etcd?.entries.filter((name) => name !== LOST_AND_FOUND) ?? [];
  return problems(
    entries.length > 0 &&
      !waived &&
      `${etcd?.path} holds ${entries.slice(0, 3).join(', ')}, and kubeadm needs it empty; move that away`,
    files.length > 0 &&
      `an earlier control plane left ${files.join(', ')}; move that away, or run \`kubeadm reset\` here`,
  );
}

const CONTAINER_TOOLS = /podman|nerdctl|crio|containerd|loopback/;

/** What other container tools have set up, where the pod network cannot work beside it. */
export async function podNetworkProblems(context: CheckContext): Promise<string[]> {
  const { read, inventory } = context;
  const links = podNetwork(inventory)?.leftovers.links ?? [];
  const [configs, addresses, { podCidr }, { touched }] = await Promise.all([
    cniConfigs(context),
    read(localAddresses),
    clusterSpec(context),
    read(membership),
  ]);
  const own = ownCniConfig(inventory);
  const ahead = configs.filter((path) => (own ? path < own && !touched : CONTAINER_TOOLS.test(path)));
  const foreign = addresses.filter(({ nic, address }) => links.includes(nic) && !contains(podCidr, address));
  const busy = await collect(foreign, async ({ nic, cidr }) => {
    const attached = await read(folderEntries(`/sys/class/net/${nic}/brif`));
    return problems(
      attached.length > 0 &&
        `containers of another tool use the bridge ${nic} (${cidr}), whose name the pod network needs; stop them`,
    );
  });
  return problems(
    ahead.length > 0 &&
      `containerd would give pods the network of ${ahead.join(', ')}; move that away` +
        (own ? `, or rename it to sort after ${own}` : ''),
    ...busy,
  );
}
