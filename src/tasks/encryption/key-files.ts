// Gives each control plane a key file before its API server needs one, and takes the files away when none does.
import { apiServers, encryptionGoal, type ApiServer } from '../../cluster/encryption/goal.js';
import {
  hasKeys,
  holds,
  KEY_FILE,
  keyFile,
  keyFileIn,
  led,
  newKey,
  PLAIN,
  type Key,
} from '../../cluster/encryption/keys.js';
import { requireCluster } from '../../cluster/live.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { restoredShape } from '../../cluster/spec.js';
import type { ApplyContext } from '../../engine/context.js';
import { Blocked, Refusal } from '../../engine/errors.js';
import { task } from '../../engine/task.js';
import { editFile } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';

export const LOST_KEYS_CURE =
  `Every backup has the file, as ${KEY_FILE.replace('/etc/', '')}. Copy it from one that is newer than the last ` +
  'rotation to a control plane, and run `provision up`. Until then, restart no API server: one that runs still has the keys.';

export const allKeys = (servers: readonly ApiServer[]): Key[] => servers.flatMap(({ keys = [] }) => keys);

/** The keys that some API server writes with, and that every other must therefore have. */
export const writers = (servers: readonly ApiServer[]): Key[] => servers.flatMap(({ keys }) => keys?.[0] ?? []);

export const encryptionKeys = task('encryption-keys', 'Give the API server its encryption keys', async (context) => {
  const [{ wanted, hold }, servers] = await Promise.all([encryptionGoal(context), apiServers(context)]);
  const own = servers.find(({ host }) => host.name === context.host.name);
  // A restore brings its own keys.
  if (!own || context.parameter(restoredShape)) return [];
  const { encryptSecrets, kubeadm } = context.inventory.get(kubernetesSettings);
  if (wanted === 'own') {
    if (encryptSecrets === false && !keyFileIn(kubeadm) && own.uses) {
      context.warn(
        `Secrets stay encrypted, as ${own.uses} is the cluster's own and kubernetes.encryptSecrets does not govern it`,
      );
    }
    return [];
  }
  if (wanted === 'on' && keyFileIn(kubeadm) && hasKeys(allKeys(servers))) {
    throw new Refusal(`the Secrets are encrypted with provision's keys, which ${keyFileIn(kubeadm)} would replace`, {
      hint: 'Also set kubernetes.encryptSecrets to false, which decrypts them first, and list `identity` last in your file.',
    });
  }
  if (own.uses !== KEY_FILE && (wanted === 'off' || hold)) return [];

  const writing = writers(servers);
  if (own.keys) {
    const unchanged = editFile({ path: KEY_FILE, secret: true, edit: (current) => current });
    return writing.every((key) => holds(own.keys, key))
      ? unchanged
      : keyFile(led(own.keys[0], [...own.keys, ...writing]));
  }
  if (writing[0]) return keyFile(led(writing[0], allKeys(servers)));
  // A running API server would load a new file, and forget the last copy of the old keys.
  if (servers.some(({ uses }) => uses === KEY_FILE)) {
    throw new Refusal(`${KEY_FILE} is ${own.state}, and no control plane within reach has a good one`, {
      hint: LOST_KEYS_CURE,
    });
  }
  // Nothing is written with the key until every API server can read it.
  return keyFile([PLAIN, context.once(newKey)]);
});

export async function removeKeyFiles(context: ApplyContext): Promise<void> {
  const [servers, { config }] = await Promise.all([apiServers(context), requireCluster(context)]);
  if (hasKeys(allKeys(servers))) throw new Blocked('the Secrets have not been decrypted (decrypt-secrets)');
  if (keyFileIn(config) === KEY_FILE || servers.some(({ uses }) => uses === KEY_FILE)) {
    throw new Blocked(`an API server still needs ${KEY_FILE} (control-plane-settings)`);
  }
  await Promise.all(servers.map(({ host }) => context.on(host).run(sh`rm -f ${KEY_FILE}`)));
}
