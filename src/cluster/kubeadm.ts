import { bundleOf } from '../bundle/settings.js';
import type { ApplyContext, HostWriter } from '../engine/context.js';
import { CRI_SOCKET } from '../facts/runtime.js';
import { linesOf } from '../facts/text.js';
import { sh } from '../ssh/script.js';
import { imagesInContainerd } from './bundled/containerd.js';
import { NETWORK_LEFTOVERS } from './networks/index.js';

/** A registry that is briefly out of reach. A missing tag or a refused login does not pass. */
export const REGISTRY_RETRY = {
  on: /connection (refused|reset)|i\/o timeout|handshake timeout|unexpected EOF|: (429|50[0234]) [A-Z]/,
  seconds: 120,
};

/** An API server that is starting or stopping, or an etcd that is electing. */
export const API_RETRY = {
  on: new RegExp(
    [
      'connection refused|was refused|connection reset by peer|client connection lost|unexpected EOF|handshake timeout',
      'ServiceUnavailable|apiserver is shutting down|etcdserver:|the object has been modified',
      // Until it has loaded the roles, an API server denies even the administrator and the nodes.
      'forbidden: User \\\\?"(kubernetes-admin|system:node:)',
    ].join('|'),
  ),
  seconds: 120,
};

/** With a bundle, kubeadm only names its images, as it would ask the registry even for those that are there. */
export async function pullImages(host: ApplyContext, configPath: string): Promise<void> {
  const bundle = await bundleOf(host);
  if (bundle) {
    const names = linesOf(await host.run(sh`kubeadm config images list --config ${configPath}`));
    return host.converge([
      imagesInContainerd(
        bundle,
        names.map((name) => ({ name })),
      ),
    ]);
  }
  await host.job('kubeadm-pull', sh`kubeadm config images pull --config ${configPath}`, { retry: REGISTRY_RETRY });
}

/** Puts a config where kubeadm can read it until the next boot, and returns its path. */
export async function scratchConfig(host: HostWriter, purpose: string, text: string): Promise<string> {
  const path = `/run/provision/kubeadm-${purpose}.yaml`;
  // Several workers' turns may write and read it on one control plane.
  await host.run(sh`umask 077; cat >${path}.$$; mv ${path}.$$ ${path}`, { stdin: text });
  return path;
}

/** The processes that hold pods' containers. Docker's are in another namespace. */
const POD_SHIMS = '^[^ ]*containerd-shim[^ ]* -namespace k8s[.]io ';

/**
 * kubeadm only warns about a pod that it cannot stop. A kubelet that is stopped while it starts a pod can leave that
 * pod's shim stuck, and `ctr` would wait on it for ever. So the shims are killed, and containerd cleans up after them.
 */
export const resetNode = sh`
  kubeadm reset --force --cleanup-tmp-dir --cri-socket ${CRI_SOCKET}
  for shim in $(pgrep -f ${POD_SHIMS} || true); do kill -KILL $(pgrep -P "$shim") "$shim" 2>/dev/null || true; done`;

/**
 * Clears what an init or join that died left behind, keeping a copy. Never for a host that holds a cluster's data.
 * The pod network goes too, as a node that comes back would keep its old subnet.
 */
export function clearLeftovers(host: HostWriter): Promise<string> {
  return host.job(
    'kubeadm-reset',
    sh`
      install -d -m 700 /var/lib/provision/backups
      cp -a /etc/kubernetes "/var/lib/provision/backups/kubernetes.$(date +%Y%m%dT%H%M%S)"
      ${resetNode}
      for link in ${NETWORK_LEFTOVERS.flatMap(({ links }) => links)}; do ip link delete "$link" 2>/dev/null || true; done
      rm -rf ${NETWORK_LEFTOVERS.flatMap(({ paths }) => paths)}`,
  );
}

/** From 1.35 on the kubelet dies of this flag, which old guides put into its arguments. */
export function withoutRemovedFlags(line: string): string {
  return line.trimStart().startsWith('#') ? line : line.replace(/ ?--pod-infra-container-image[= ][^\s"']+/g, '');
}
