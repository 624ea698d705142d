// Logins for people: a certificate that says who they are, and bindings that say what they may do.
import { phaseConfig } from '../../cluster/kubeadm-config.js';
import type { LiveCluster } from '../../cluster/live.js';
import { clusterView, namedObjects, ownedBy, queryApi } from '../../cluster/objects/live.js';
import type { Manifest } from '../../cluster/objects/object.js';
import { kubernetesObjects } from '../../cluster/objects/resource.js';
import { answeringCluster } from '../../cluster/proof.js';
import type { Oidc } from '../../cluster/settings/api-server.js';
import { certificatesIn } from '../../cluster/settings/mirrors.js';
import type { FleetReader } from '../../engine/context.js';
import { lastLines, Refusal, StepError } from '../../engine/errors.js';
import { namedFact } from '../../engine/fact.js';
import { task, type Task } from '../../engine/task.js';
import { fromYaml } from '../../facts/documents.js';
import { valueAt, type Mapping } from '../../inventory/data.js';
import { sha256 } from '../../resources/replace-file.js';
import { sh } from '../../ssh/script.js';

export const USER_ROLES = ['view', 'edit', 'admin'] as const;

export interface Rights {
  /** Without one, the user has only what is bound to their groups. */
  readonly role?: (typeof USER_ROLES)[number];
  /** The whole cluster if there are none. */
  readonly namespaces: readonly string[];
}

/** These belong to the cluster's own parts, and no binding limits `system:masters`. */
export function isReservedName(name: string): boolean {
  return /^(system:|kubeadm:|kubernetes-(super-)?admin$|kube-apiserver|kube-etcd|front-proxy-client$)/i.test(name);
}

const setOf = (name: string): string => `user-${sha256(name).slice(0, 12)}`;

/** A misspelt name must not pass for one whose rights are gone. */
export async function requireRights(fleet: FleetReader, name: string): Promise<void> {
  if (ownedBy(setOf(name), await clusterView(fleet)).length > 0) return;
  throw new StepError(`provision has bound no role to ${name}, so nothing was revoked`, {
    hint: 'Check the spelling. The rights of groups, and bindings that others made, are removed with kubectl.',
  });
}

/** Gives a user just these rights, in place of those that an earlier call gave. */
export function userRights(name: string, { role, namespaces }: Rights): Task {
  const set = setOf(name);
  const rbac = 'rbac.authorization.k8s.io';
  const binding = (namespace?: string): Manifest & Mapping => ({
    apiVersion: `${rbac}/v1`,
    kind: namespace ? 'RoleBinding' : 'ClusterRoleBinding',
    metadata: { name: `provision:${name.replace(/[/%]/g, '-')}:${role}:${set.slice(-6)}`, namespace },
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: role },
    subjects: [{ apiGroup: rbac, kind: 'User', name }],
  });
  const objects = role ? (namespaces.length > 0 ? namespaces : [undefined]).map(binding) : [];
  return task('user', `Set the rights of ${name}`, async (context) => {
    const refs = namespaces.map((namespace) => ({
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name: namespace },
    }));
    const found =
      refs.length > 0 ? await queryApi(context, (await answeringCluster(context)).via, namedObjects(refs)) : [];
    const missing = namespaces.filter((namespace) => !found.some(({ metadata }) => metadata.name === namespace));
    if (missing.length > 0)
      throw new Refusal(`the cluster has no namespace ${missing.join(', ')}`, { hint: 'Create it first.' });
    return kubernetesObjects({ name: set, objects, prune: true });
  });
}

/** A `user` entry with a new key and certificate. Nothing of them is stored, on the host or in the cluster. */
export async function certificateLogin(
  fleet: FleetReader,
  { via, config }: LiveCluster,
  { name, groups, seconds }: { name: string; groups: readonly string[]; seconds: number },
): Promise<Mapping | undefined> {
  // kubeadm reads a list of groups as CSV.
  const orgs = groups.map((group) => `--org="${group.replaceAll('"', '""')}"`);
  const issue = sh`kubeadm kubeconfig user --config /dev/stdin ${`--client-name=${name}`} ${orgs} ${`--validity-period=${seconds}s`}`;
  const options = { codes: 'any', slow: true, stdin: phaseConfig(via, via.name, [config]) } as const;
  const { code, stdout, stderr } = await fleet
    .on(via)
    .read(namedFact('login certificate', issue, (output) => output, options));
  if (code !== 0) throw new StepError(`kubeadm on ${via.name} signed no certificate`, { output: lastLines(stderr) });
  return valueAt(fromYaml('the kubeconfig that kubeadm made', stdout), ['users', 0, 'user']) as Mapping | undefined;
}

/** A `user` entry that holds no credential: kubectl has the kubelogin plugin fetch a token. */
export function oidcLogin({ issuer, clientId, usernameClaim, groupsClaim, ca }: Oidc): Mapping {
  const scopes = [
    usernameClaim === 'email' && 'email',
    usernameClaim === 'preferred_username' && 'profile',
    groupsClaim === 'groups' && 'groups',
  ];
  const args = [
    ...['oidc-login', 'get-token', `--oidc-issuer-url=${issuer}`, `--oidc-client-id=${clientId}`],
    ...scopes.flatMap((scope) => (scope ? `--oidc-extra-scope=${scope}` : [])),
    ...(ca ? [`--certificate-authority-data=${Buffer.from(certificatesIn(ca).join('')).toString('base64')}`] : []),
  ];
  const installHint = 'This login needs kubectl and its plugin kubelogin: https://github.com/int128/kubelogin';
  return {
    exec: {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: 'kubectl',
      args,
      interactiveMode: 'IfAvailable',
      installHint,
    },
  };
}
