// The static pods' manifests: what one says, and how kubeadm would write it for a config.
import { KEY_FILE } from '../../cluster/encryption/keys.js';
import { scratchConfig } from '../../cluster/kubeadm.js';
import { initConfiguration, yamlDocuments } from '../../cluster/kubeadm-config.js';
import { manifestPath, type StaticPod } from '../../cluster/static-pods.js';
import type { ApplyContext, HostReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { fromYaml } from '../../facts/documents.js';
import { fileText } from '../../facts/files.js';
import { CRI_SOCKET } from '../../facts/runtime.js';
import type { Mapping } from '../../inventory/data.js';
import { sh } from '../../ssh/script.js';

export interface Mount {
  readonly mountPath: string;
  readonly hostPath: string;
  readonly pathType?: string;
  readonly readOnly?: boolean;
}

export interface PodManifest {
  readonly text: string;
  readonly image: string;
  readonly flags: readonly string[];
  readonly mounts: readonly Mount[];
  /** What the kubelet asks to see whether it is ready. Empty if it asks nothing over HTTP. */
  readonly healthUrl: string;
  /** Only the API server has one, as `address:port`. */
  readonly endpoint: string | undefined;
}

interface Probe {
  readonly httpGet?: { host?: string; path?: string; port: number | string; scheme?: string };
}

interface Pod {
  readonly metadata?: { readonly annotations?: Partial<Record<string, string>> };
  readonly spec?: {
    readonly volumes?: readonly { name: string; hostPath?: { path: string; type?: string } }[];
    readonly containers?: readonly {
      readonly image: string;
      readonly command?: readonly string[];
      readonly ports?: readonly { name?: string; containerPort: number }[];
      readonly volumeMounts?: readonly { name: string; mountPath: string; readOnly?: boolean }[];
      readonly readinessProbe?: Probe;
      readonly livenessProbe?: Probe;
    }[];
  };
}

export function httpUrl(scheme: string, host: string, port: number, path: string): string {
  return `${scheme}://${host.includes(':') ? `[${host}]` : host}:${port}${path}`;
}

export function parseManifest(pod: StaticPod, text: string): PodManifest {
  const { metadata, spec } = (fromYaml(manifestPath(pod), text) ?? {}) as Pod;
  const [container] = spec?.containers ?? [];
  if (!container) throw new StepError(`${manifestPath(pod)} is missing, or has no container`);
  const probe = (container.readinessProbe ?? container.livenessProbe)?.httpGet;
  const port = container.ports?.find(({ name }) => name === probe?.port)?.containerPort ?? Number(probe?.port);
  const mounts = (container.volumeMounts ?? []).flatMap(({ name, mountPath, readOnly }): Mount[] => {
    const source = spec?.volumes?.find((volume) => volume.name === name)?.hostPath;
    return source ? [{ mountPath, hostPath: source.path, pathType: source.type, readOnly }] : [];
  });
  const { scheme = 'http', host = '127.0.0.1', path = '/' } = probe ?? {};
  return {
    text,
    image: container.image,
    flags: container.command?.slice(1) ?? [],
    mounts,
    healthUrl: probe ? httpUrl(scheme.toLowerCase(), host, port, path) : '',
    endpoint: metadata?.annotations?.['kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint'],
  };
}

export async function readManifest({ read }: Pick<HostReader, 'read'>, pod: StaticPod): Promise<PodManifest> {
  return parseManifest(pod, (await read(fileText(manifestPath(pod)))) ?? '');
}

/** Where the host has a path that a pod sees. Undefined if no volume brings it. */
export function hostPathOf(mounts: readonly Mount[], path: string): string | undefined {
  const folderOf = ({ mountPath }: Mount): string => mountPath.replace(/\/+$/, '');
  const [mount] = mounts
    .filter((one) => `${path}/`.startsWith(`${folderOf(one)}/`))
    .sort((a, b) => folderOf(b).length - folderOf(a).length);
  return mount && mount.hostPath.replace(/\/+$/, '') + path.slice(folderOf(mount).length);
}

/** kubeadm's own keys and kubeconfigs, which `provision certs` looks after. */
const KUBEADM_FILE =
  /^\/etc\/kubernetes\/((controller-manager|scheduler)\.conf|pki\/(etcd\/)?(ca|sa|server|peer|front-proxy-(ca|client)|apiserver(-etcd-client|-kubelet-client)?)\.(crt|key|pub))$/;

/** The other files that flags tell a program to read at its start, as the pod sees them. It reloads the keys by itself. */
export function inputsOf(flags: readonly string[]): { flag: string; path: string }[] {
  return flags.flatMap((text) => {
    const [, flag, path] = /^(--[\w-]*(?:file|config))=(\/[^,\n]*)$/.exec(text) ?? [];
    return flag && path && !KUBEADM_FILE.test(path) && path !== KEY_FILE ? [{ flag, path }] : [];
  });
}

const PHASE_OF: Record<StaticPod, readonly string[]> = {
  etcd: ['etcd', 'local'],
  'kube-apiserver': ['control-plane', 'apiserver'],
  'kube-controller-manager': ['control-plane', 'controller-manager'],
  'kube-scheduler': ['control-plane', 'scheduler'],
};

/** The manifest that kubeadm writes for this config. It needs no API, and changes no pod. */
export async function renderManifest(
  context: ApplyContext,
  pod: StaticPod,
  config: Mapping,
  nodeName: string,
): Promise<PodManifest> {
  // An adopted control plane may serve at another address or port than provision would choose.
  const { endpoint = '' } = await readManifest(context, 'kube-apiserver');
  const [, advertiseAddress, port] = /^\[?(.+?)\]?:(\d+)$/.exec(endpoint) ?? [];
  const init = {
    ...initConfiguration(context.host, { name: nodeName, criSocket: CRI_SOCKET }),
    ...(advertiseAddress && { localAPIEndpoint: { advertiseAddress, bindPort: Number(port) } }),
  };
  const path = await scratchConfig(context, 'pods', yamlDocuments([init, config]));
  const script = sh`# have kubeadm write the manifest of ${pod} aside
    aside=$(mktemp -d /run/provision/manifest.XXXXXX)
    trap 'rm -rf "$aside"' EXIT
    KUBEADM_INIT_DRYRUN_DIR=$aside kubeadm init phase ${PHASE_OF[pod]} --dry-run --config ${path} >/dev/null
    find "$aside" -name ${`${pod}.yaml`} -exec cat {} +`;
  return parseManifest(pod, await context.run(script));
}
