import { requireOwnName } from '../../cluster/cluster-name.js';
import { apiEndpoint, clusterName, wantedEndpoint } from '../../cluster/endpoint.js';
import { yamlDocuments } from '../../cluster/kubeadm-config.js';
import { controlPlanes, whyNoApi } from '../../cluster/live.js';
import { splitEndpoint } from '../../cluster/settings/endpoint.js';
import { clusterSpec, isInherited } from '../../cluster/spec.js';
import { adminCopy, kubeconfigAt } from '../../cluster/user-kubeconfig.js';
import type { FleetReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { task } from '../../engine/task.js';
import { fromYaml } from '../../facts/documents.js';
import { fileText } from '../../facts/files.js';
import { CA_CERTIFICATE } from '../../facts/kubeadm.js';
import { ADMIN_CONF } from '../../facts/kubectl.js';
import { account } from '../../facts/users.js';
import type { Mapping } from '../../inventory/data.js';
import { change } from '../../resources/compose.js';
import { removePath } from '../../resources/replace-file.js';

interface Kubeconfig {
  readonly clusters: readonly { readonly cluster?: Mapping }[];
  readonly users: readonly { readonly name?: string; readonly user?: Mapping }[];
}

interface KubeconfigOptions {
  readonly server?: string;
  /** Whose it is, and the `user` entry with which they log in. The administrator's by default. */
  readonly login?: { readonly name: string; readonly user: Mapping | undefined; readonly namespace?: string };
}

/**
 * A kubeconfig for use away from the nodes, where the endpoint's name does not resolve.
 * Its entries carry the cluster's name, so that it can be merged with those of other clusters.
 */
export async function portableKubeconfig(fleet: FleetReader, options: KubeconfigOptions = {}): Promise<string> {
  const planes = await controlPlanes(fleet);
  const source = planes.find(({ api }) => api) ?? planes.find(({ membership }) => membership?.controlPlane);
  const text = source && (await fleet.on(source.host).read(fileText(ADMIN_CONF)));
  if (!source || !text) {
    const hint = '`provision up` builds the cluster.';
    throw new StepError(`no control plane has a kubeconfig (${whyNoApi(planes)})`, { hint });
  }
  const [endpoint] = await Promise.all([apiEndpoint(fleet), requireOwnName(fleet)]);
  const { clusters, users } = fromYaml(ADMIN_CONF, text) as Kubeconfig;
  const name = clusterName(fleet.inventory);
  const { login } = options;
  const user = `${name}-${login?.name ?? 'admin'}`;
  const context = login ? user : name;
  const chosen = await wantedEndpoint(fleet);
  const host = chosen ? splitEndpoint(chosen).name : (endpoint.address ?? endpoint.name);
  const server = options.server ?? `https://${host}:${endpoint.port}`;
  // The certificate always names `kubernetes`, whatever address or tunnel leads to it.
  const cluster = { ...clusters[0]?.cluster, server, 'tls-server-name': 'kubernetes' };
  return yamlDocuments([
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name, cluster }],
      users: [{ name: user, user: login ? login.user : users[0]?.user }],
      contexts: [{ name: context, context: { cluster: name, user, namespace: login?.namespace } }],
      'current-context': context,
    },
  ]);
}

/** Who administers an adopted cluster is its builder's choice, so there a copy is only kept up to date. */
export const userKubeconfig = task('user-kubeconfig', 'Give the SSH user a kubeconfig', async (context) => {
  const [spec, copy] = await Promise.all([clusterSpec(context), adminCopy(context)]);
  return isInherited(spec) ? adminCopy(context, { create: false }) : copy;
});

/** Whether a kubeconfig holds the administrator of the cluster with this CA, and nothing else that could be lost. */
export function isAdminCopy(kubeconfig: string, caCertificate: string): boolean {
  try {
    const { clusters = [], users = [] } = fromYaml('the kubeconfig', kubeconfig) as Partial<Kubeconfig>;
    const authorities = clusters.map(({ cluster }) => cluster?.['certificate-authority-data']);
    const names = users.map(({ name }) => name);
    return authorities.join() === Buffer.from(caCertificate).toString('base64') && names.join() === 'kubernetes-admin';
  } catch {
    return false;
  }
}

export const resetKubeconfig = task('reset-kubeconfig', "Remove the SSH user's kubeconfig", async (context) => {
  const { read } = context;
  const [user, ca] = await Promise.all([read(account(await context.loginUser())), read(fileText(CA_CERTIFICATE))]);
  if (!user || !ca) return [];
  const path = `${user.home}/.kube/config`;
  const current = (await kubeconfigAt(read, path)) ?? '';
  if (typeof current === 'object') return current;
  if (!isAdminCopy(current, ca)) return [];
  // Not through `file`, whose backup would keep the administrator's key on the host.
  const remove = removePath(path, ['-f']);
  return change({ summary: `remove ${path}`, risk: 'remove', apply: ({ run }) => run(remove) });
});
