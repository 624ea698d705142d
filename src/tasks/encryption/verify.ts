import { apiServers, encryptionGoal } from '../../cluster/encryption/goal.js';
import { KEY_FILE, PLAIN } from '../../cluster/encryption/keys.js';
import { API_RETRY } from '../../cluster/kubeadm.js';
import { controlPlanes } from '../../cluster/live.js';
import { clusterTest } from '../../cluster/proof.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import type { ApplyContext, CheckContext, HostWriter } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { skip, task, type Wanted } from '../../engine/task.js';
import { kubectl } from '../../facts/kubectl.js';
import { sh } from '../../ssh/script.js';
import { storedSecrets } from './stored-secrets.js';

const [NAMESPACE, NAME] = ['kube-system', 'provision-verify-encryption'];
const HINT = '`provision up` encrypts them.';

/** Each API server has its own copy of the keys, so each is tried. */
async function tryNewSecret(host: HostWriter): Promise<void> {
  const remove = sh`${kubectl} -n ${NAMESPACE} delete secret --ignore-not-found --wait=false ${NAME}`;
  try {
    await host.run(sh`${remove}; ${kubectl} -n ${NAMESPACE} create secret generic ${NAME} --from-literal=test=test`, {
      retry: API_RETRY,
    });
    const stored = (await storedSecrets(host, `${NAMESPACE}/${NAME}`)).find(({ name }) => name === NAME);
    if (!stored) throw new StepError(`the test's Secret was not found in the etcd of ${host.host.name}`);
    if (stored.key === PLAIN.name)
      throw new StepError(`the API server of ${host.host.name} stores Secrets in plain text`, { hint: HINT });
  } finally {
    await host.attempt(remove);
  }
}

async function tryEachServer(context: ApplyContext): Promise<void> {
  for (const { host, api } of await controlPlanes(context)) if (api) await tryNewSecret(context.on(host));
}

async function tests(context: CheckContext): Promise<Wanted> {
  const [{ wanted }, servers] = await Promise.all([encryptionGoal(context), apiServers(context)]);
  if (wanted === 'own') return skip("the cluster's encryption is its owner's");
  if (wanted === 'off') return skip('kubernetes.encryptSecrets is not on');
  const isAsked = context.inventory.get(kubernetesSettings).encryptSecrets;
  if (!isAsked && !servers.some(({ uses }) => uses === KEY_FILE)) return skip(`the Secrets are in plain text; ${HINT}`);
  return [
    clusterTest('a new Secret reaches etcd encrypted, through each API server that answers', tryEachServer),
    clusterTest('etcd holds no Secret in plain text', async (host, { via }) => {
      const plain = (await storedSecrets(host.on(via))).filter(({ key }) => key === PLAIN.name);
      const names = plain.slice(0, 5).map(({ namespace, name }) => `${namespace}/${name}`);
      if (plain.length > 0)
        throw new StepError(`etcd holds ${plain.length} in plain text, such as ${names.join(', ')}`, { hint: HINT });
    }),
  ];
}

export const verifyEncryption = task('verify-encryption', 'Test that Secrets are encrypted', tests, []);
