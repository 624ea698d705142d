// A kubelet with `serverTLSBootstrap` serves nothing until its request is approved, and Kubernetes approves none.
import { readFileSync } from 'node:fs';
import { isIPv4 } from 'node:net';
import type { ApplyContext, FleetReader, HostReader } from '../engine/context.js';
import { namedFact, type Fact } from '../engine/fact.js';
import { CA_CERTIFICATE } from '../facts/kubeadm.js';
import { internalAddress, kubectl, type KubeNode } from '../facts/kubectl.js';
import { localAddresses } from '../facts/network.js';
import type { Inventory } from '../inventory/model.js';
import { packagePath } from '../package-root.js';
import { sh, trusted, type Script } from '../ssh/script.js';
import { API_RETRY } from './kubeadm.js';
import { collect, type LiveCluster } from './live.js';
import { wantsSignedKubelets } from './overlays/implied.js';
import { kubernetesSettings } from './settings/kubernetes.js';
import { manifestPath } from './static-pods.js';

/** A node's addresses, joined by `_`. A kubelet reports its own and could claim any, but it cannot set such a label. */
export const ADDRESS_LABEL = 'node-restriction.kubernetes.io/provision-addresses';
export const SERVING_CERTIFICATE = '/var/lib/kubelet/pki/kubelet-server-current.pem';

export function signsKubelets(inventory: Inventory): boolean {
  return wantsSignedKubelets(inventory.get(kubernetesSettings), inventory);
}

export function approver(): Script {
  return sh`[ -e ${manifestPath('kube-apiserver')} ] || exit 0
kube() { timeout 30 ${kubectl} --request-timeout=20s "$@"; }
label=${ADDRESS_LABEL}
${trusted(readFileSync(packagePath('templates/approve-kubelets.sh'), 'utf8'))}`;
}

/** The inventory's address, and the Node's if the host has it. They can differ on a node that was adopted. */
export async function addressLabel({ host, read }: HostReader, node: KubeNode): Promise<string> {
  const reported = internalAddress(node);
  const isOwn = reported !== host.address && (await read(localAddresses)).some(({ address }) => address === reported);
  return [host.address, ...(reported && isOwn ? [reported] : [])].filter((address) => isIPv4(address)).join('_');
}

/** Marks the host's Node as one of the inventory, and judges the requests that wait. Returns what was said of them. */
export async function approveRequests(context: ApplyContext, { via }: LiveCluster, node: KubeNode): Promise<string> {
  const [{ name, labels }, wanted, plane] = [node.metadata, await addressLabel(context, node), context.on(via)];
  if (labels?.[ADDRESS_LABEL] !== wanted)
    await plane.run(sh`${kubectl} label --overwrite node ${name} ${`${ADDRESS_LABEL}=${wanted}`}`, {
      retry: API_RETRY,
    });
  const { stdout, stderr } = await plane.attempt(approver());
  return `${stdout.toString()}${stderr}`.trim();
}

/** curl's exit codes for a server without a certificate, and for one that is signed by another CA or for another name. */
const NOT_SIGNED = [35, 51, 60];

/** Undefined if the kubelet does not answer. */
export function hasSignedCertificate(address: string): Fact<boolean | undefined> {
  const script = sh`curl -q -s -o /dev/null --noproxy '*' --max-time 10 --cacert ${CA_CERTIFICATE} ${`https://${address}:10250/healthz`}`;
  const parse = ({ code }: { code: number }): boolean | undefined =>
    code === 0 || (NOT_SIGNED.includes(code) ? false : undefined);
  return namedFact(`certificate of the kubelet at ${address}`, script, parse, { codes: 'any', slow: true });
}

/** Those of the nodes whose kubelets answer with a certificate that the API server could not check. */
export function unsignedAmong(fleet: FleetReader, { via }: LiveCluster, nodes: readonly KubeNode[]): Promise<string[]> {
  return collect(nodes, async (node) => {
    const address = internalAddress(node);
    return address && (await fleet.on(via).read(hasSignedCertificate(address))) === false ? [node.metadata.name] : [];
  });
}
