import { randomBytes } from 'node:crypto';
import type { ApplyContext } from '../engine/context.js';
import type { Resources } from '../engine/task.js';
import { membership } from '../facts/kubeadm.js';
import { kubectl } from '../facts/kubectl.js';
import type { Mapping } from '../inventory/data.js';
import { sh } from '../ssh/script.js';
import { AWAITING_PEERS, leftOut, strangersTo } from './awaiting-peers.js';
import { cniPlaceholder } from './cni-configs.js';
import { apiEndpoint } from './endpoint.js';
import { kubeletLogins } from './registry-logins.js';
import { API_RETRY, clearLeftovers } from './kubeadm.js';
import { joinConfiguration, nodeRegistration, wantedTaints, yamlDocuments } from './kubeadm-config.js';
import { nodeOf, type LiveCluster } from './live.js';

const JOIN_CONFIG = '/run/provision/kubeadm-join.yaml';
const TOKEN_MINUTES = 15;

/** Joins a host that is no working member, with a token that lives for this join alone. */
export async function join(
  context: ApplyContext,
  cluster: LiveCluster,
  moreConfig: Mapping = {},
  files: Resources = [],
): Promise<void> {
  const controlPlane = context.on(cluster.via);
  if ((await context.read(membership)).touched) await clearLeftovers(context);
  await context.converge([cniPlaceholder, kubeletLogins, ...files]);
  // The task's guards have made sure that a Node of this name is this host, before it was reinstalled.
  const staleNode = nodeOf(cluster, context.host)?.metadata.name;
  if (staleNode)
    await controlPlane.run(sh`${kubectl} delete node --ignore-not-found ${staleNode}`, { retry: API_RETRY });

  const [id, secret] = [randomBytes(3).toString('hex'), randomBytes(8).toString('hex')];
  context.conceal(secret);
  const [endpoint, usual, strangers] = await Promise.all([
    apiEndpoint(context),
    nodeRegistration(context),
    strangersTo(context, cluster, context.host, leftOut(context)),
  ]);
  const taints = [...wantedTaints(context.inventory, context.host), AWAITING_PEERS];
  const registration = strangers.length > 0 ? { ...usual, taints } : usual;
  const credentials = { token: `${id}.${secret}`, caHash: cluster.caHash };
  const config = { ...joinConfiguration(endpoint, credentials, registration), ...moreConfig };

  // `kubeadm token create` would show the token in the process list. The expiry is by the control plane's clock.
  await controlPlane.run(
    sh`
      sed "s/EXPIRY/$(date -u -d ${`+${TOKEN_MINUTES} minutes`} +%FT%TZ)/" | ${kubectl} apply --server-side -f -
      ${kubectl} -n kube-public wait --timeout=120s configmap/cluster-info ${`--for=jsonpath={.data.jws-kubeconfig-${id}}`}`,
    { stdin: JSON.stringify(tokenSecret(id, secret)), retry: API_RETRY },
  );
  await context.run(sh`umask 077; cat >${JOIN_CONFIG}`, { stdin: yamlDocuments([config]) });
  try {
    await context.job('kubeadm-join', sh`trap ${`rm -f ${JOIN_CONFIG}`} EXIT; kubeadm join --config ${JOIN_CONFIG}`);
  } finally {
    // If this fails too, the token expires by itself.
    await controlPlane
      .attempt(sh`${kubectl} -n kube-system delete --wait=false secret ${`bootstrap-token-${id}`}`)
      .catch(() => undefined);
  }
}

function tokenSecret(id: string, secret: string): Mapping {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: 'kube-system', name: `bootstrap-token-${id}` },
    type: 'bootstrap.kubernetes.io/token',
    stringData: {
      'token-id': id,
      'token-secret': secret,
      expiration: 'EXPIRY',
      'usage-bootstrap-authentication': 'true',
      'usage-bootstrap-signing': 'true',
      'auth-extra-groups': 'system:bootstrappers:kubeadm:default-node-token',
    },
  };
}
