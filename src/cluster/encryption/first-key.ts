// Encryption in a cluster that `kubeadm init` has yet to start, or to finish.
import type { CheckContext } from '../../engine/context.js';
import type { Resource } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { lazily } from '../../resources/compose.js';
import type { Flag } from '../api-server-files.js';
import { kubernetesSettings } from '../settings/kubernetes.js';
import { encryptionGoal } from './goal.js';
import { ENCRYPTION_FLAGS, keyFile, keyFileIn, newKey, PLAIN, readKeyFile } from './keys.js';

/** The flags of a config that is written anew. Where there is data, a key file that is in place may be needed. */
export async function initialEncryptionFlags(context: CheckContext): Promise<readonly Flag[]> {
  const [{ wanted }, { state }, { etcdData, unfinishedInit }] = await Promise.all([
    encryptionGoal(context),
    readKeyFile(context, context),
    context.read(membership),
  ]);
  if (keyFileIn(context.inventory.get(kubernetesSettings).kubeadm)) return [];
  const isNew = !etcdData || unfinishedInit;
  return (isNew && wanted === 'on') || (etcdData && state !== 'missing') ? ENCRYPTION_FLAGS : [];
}

/** An init that was cut short keeps its key, and one that began without a key may have left Secrets in plain text. */
export const firstKey: Resource = lazily(async (context) => {
  const [{ wanted }, { keys }, { etcdData }] = await Promise.all([
    encryptionGoal(context),
    readKeyFile(context, context),
    context.read(membership),
  ]);
  if (wanted !== 'on' || (keys && etcdData)) return [];
  return [keyFile(etcdData ? [newKey(context), PLAIN] : [newKey(context)])];
});
