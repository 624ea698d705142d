import { clusterToCompare } from '../../cluster/api-needed.js';
import { apiServers, encryptionGoal } from '../../cluster/encryption/goal.js';
import { hasKeys, KEY_FILE, keyFileIn, newest, newKey, PLAIN } from '../../cluster/encryption/keys.js';
import type { Feature } from '../../cluster/feature.js';
import { controlPlanes, whyNoApi } from '../../cluster/live.js';
import type { CheckContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { skip, task, type Skip } from '../../engine/task.js';
import { change } from '../../resources/compose.js';
import { moveSecretsTo } from './change-key.js';
import { allKeys, encryptionKeys, removeKeyFiles } from './key-files.js';
import { encryptionExamination, encryptionStatus, isPlainText, soleKey } from './status.js';
import { verifyEncryption } from './verify.js';

function putOff({ warn }: CheckContext, what: string, hold: string): Skip {
  const reason = `this run does not ${what}, as every control plane must take part and ${hold}`;
  warn(reason);
  return skip(reason);
}

const decryptSecrets = task('decrypt-secrets', 'Decrypt the Secrets', async (context) => {
  const [{ wanted, hold }, servers] = await Promise.all([encryptionGoal(context), apiServers(context)]);
  if (wanted !== 'off' || !hasKeys(allKeys(servers))) return [];
  if (hold) return putOff(context, 'decrypt the Secrets', hold);
  return change({
    summary: 'store every Secret in etcd as plain text, and drop the keys',
    apply: (host) => moveSecretsTo(host, PLAIN),
  });
});

const encryptSecrets = task('encrypt-secrets', 'Encrypt the Secrets', async (context) => {
  const [{ wanted, hold }, servers] = await Promise.all([encryptionGoal(context), apiServers(context)]);
  if (wanted === 'own' || servers.length === 0) return [];
  if (wanted === 'off') {
    const isLeft = !hold && servers.some(({ keys }) => keys);
    return [isLeft && change({ summary: `remove ${KEY_FILE} from the control planes`, apply: removeKeyFiles })];
  }
  if (soleKey(servers)) return [];
  const what = isPlainText(servers) ? 'encrypt every Secret in etcd' : 'finish moving every Secret to the newest key';
  if (hold) return putOff(context, what, hold);
  await clusterToCompare(context);
  return change({ summary: what, apply: (host) => moveSecretsTo(host, newest(allKeys(servers)) ?? newKey(host)) });
});

/** It always makes a new key, as the one that an interrupted rotation left may be the reason for this one. */
const rotateKey = task('rotate-key', 'Replace the encryption key', async (context) => {
  const [{ wanted, hold }, servers, planes] = await Promise.all([
    encryptionGoal(context),
    apiServers(context),
    controlPlanes(context),
  ]);
  const cluster = planes.find(({ api }) => api)?.api;
  if (!cluster)
    throw new Refusal(`no API server answers (${whyNoApi(planes)})`, {
      hint: '`provision up` builds or repairs the cluster.',
    });
  if (wanted === 'own')
    throw new Refusal("the cluster has an encryption config of its own, whose keys are its owner's to rotate");
  if (wanted === 'off') throw new Refusal('there is no key to rotate, as kubernetes.encryptSecrets is not on');
  if (hold) throw new Refusal(`every control plane must take the new key, and ${hold}`);
  if (keyFileIn(cluster.config) !== KEY_FILE || servers.some(({ uses, keys }) => uses !== KEY_FILE || !keys)) {
    throw new Refusal('not every API server has encryption keys', { hint: 'Run `provision up` first.' });
  }
  return change({
    summary: 'make a new key, rewrite every Secret with it, and drop the earlier keys',
    repeats: true,
    apply: (host) => moveSecretsTo(host, newKey(host, allKeys(servers))),
  });
});

export const encryption: Feature = {
  tasks: [encryptionKeys, decryptSecrets, encryptSecrets, rotateKey, verifyEncryption],
  status: encryptionStatus,
  examinations: [encryptionExamination],
};
