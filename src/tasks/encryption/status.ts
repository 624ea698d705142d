import { provisionCommand, type Examination, type Finding } from '../../cluster/diagnosis.js';
import { apiServers, encryptionGoal, type ApiServer } from '../../cluster/encryption/goal.js';
import { hasKeys, holds, KEY_FILE, newest, PLAIN, type Key } from '../../cluster/encryption/keys.js';
import type { StatusItem } from '../../cluster/feature.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import type { FleetReader } from '../../engine/context.js';
import { allKeys, LOST_KEYS_CURE, writers } from './key-files.js';

/** The key that all Secrets have. The others leave the files only after etcd has shown that. */
export function soleKey(servers: readonly ApiServer[]): Key | undefined {
  const key = newest(allKeys(servers));
  const isSole = ({ uses, keys }: ApiServer): boolean =>
    uses === KEY_FILE && keys?.length === 1 && keys[0].name === key?.name;
  return servers.every(isSole) ? key : undefined;
}

export const isPlainText = (servers: readonly ApiServer[]): boolean => writers(servers).every((key) => key === PLAIN);

/** The API servers that cannot read every Secret, or could not after a restart. */
function keyFaults(servers: readonly ApiServer[]): { host: string; fault: string }[] {
  return servers.flatMap(({ host, uses, state, keys }) => {
    const lacking = writers(servers).find((key) => (uses ? keys && !holds(keys, key) : key !== PLAIN));
    const fault =
      uses === KEY_FILE && !keys
        ? `${KEY_FILE} is ${state}`
        : lacking && `its API server cannot read the Secrets that are stored with ${lacking.name}`;
    return fault ? [{ host: host.name, fault }] : [];
  });
}

export async function encryptionStatus(fleet: FleetReader): Promise<StatusItem[]> {
  if (!hasCluster(fleet.inventory)) return [];
  const [{ wanted }, servers] = await Promise.all([encryptionGoal(fleet), apiServers(fleet)]);
  if (servers.length === 0) return [];
  const item = (state: StatusItem['state'], detail: string): StatusItem[] => [
    { kind: 'encryption', name: 'Secrets', state, detail },
  ];
  const own = servers.find(({ uses }) => uses)?.uses;
  if (wanted === 'own' && own) return item('ok', `left to the cluster's own ${own}`);
  const faults = keyFaults(servers).map(({ host, fault }) => `${host}: ${fault}`);
  if (faults.length > 0) return item('failed', faults.join('; '));
  const key = soleKey(servers);
  if (key)
    return item(
      wanted === 'on' ? 'ok' : 'warning',
      `encrypted with ${key.name}${wanted === 'on' ? '' : '; `provision up` decrypts them'}`,
    );
  if (hasKeys(allKeys(servers))) return item('warning', 'a change of keys is unfinished: run `provision up`');
  return wanted === 'off'
    ? item('ok', 'in plain text, as kubernetes.encryptSecrets is not on')
    : item('warning', 'in plain text: run `provision up`');
}

async function examineEncryption(fleet: FleetReader): Promise<Finding[]> {
  const [[item], servers] = await Promise.all([encryptionStatus(fleet), apiServers(fleet)]);
  if (!item || item.state === 'ok') return [];
  const command = provisionCommand(fleet.inventory, 'up');
  if (item.state === 'warning') {
    const advice = '`provision up` brings them to what kubernetes.encryptSecrets asks for.';
    const summary = 'the Secrets are not yet stored as the inventory asks';
    return [{ area: 'control-plane', summary, evidence: [item.detail], advice, command, warning: true }];
  }
  const cure =
    allKeys(servers).length > 0
      ? { advice: '`provision up` gives it the keys of the other control planes.', command }
      : { advice: LOST_KEYS_CURE };
  // Like a certificate, the file explains an API server that does not start.
  return keyFaults(servers).map(({ host, fault }) => ({ area: 'certificate', host, summary: fault, ...cure }));
}

export const encryptionExamination: Examination = {
  subject: 'the encryption of Secrets',
  on: 'cluster',
  when: hasCluster,
  examine: examineEncryption,
};
