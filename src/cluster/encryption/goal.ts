// Whether a run encrypts Secrets, and what that means for the API server's flags.
import type { FleetReader } from '../../engine/context.js';
import { Blocked, ifReachable } from '../../engine/errors.js';
import { CONTROL_PLANE_LABEL } from '../../facts/kubectl.js';
import { hostsWithRole, type Host } from '../../inventory/model.js';
import type { Flag } from '../api-server-files.js';
import { collect, controlPlanes, liveCluster, nodeOf } from '../live.js';
import { kubernetesSettings } from '../settings/kubernetes.js';
import { clusterSpec, isInherited } from '../spec.js';
import { staticPods } from '../static-pods.js';
import { versionIn } from '../versions.js';
import { ENCRYPTION_FLAGS, hasKeys, KEY_FILE, keyFileIn, keyFileOf, readKeyFile, type KeyFile } from './keys.js';

/** A control plane of the cluster that has an API server's manifest. */
export type ApiServer = KeyFile & {
  readonly host: Host;
  /** The encryption config that its manifest names. */
  readonly uses: string | undefined;
  readonly version: string | undefined;
};

/** Those that are within reach, whatever `--limit` says. */
export async function apiServers(fleet: FleetReader): Promise<ApiServer[]> {
  const found = collect(hostsWithRole(fleet.inventory, 'control-plane'), async (host): Promise<ApiServer[]> => {
    const reader = fleet.on(host);
    const [pods, keys] = (await ifReachable(Promise.all([reader.read(staticPods), readKeyFile(fleet, reader)]))) ?? [];
    const version = versionIn(pods?.['kube-apiserver']?.image);
    return pods?.['kube-apiserver'] && keys ? [{ ...keys, host, uses: keyFileOf(pods), version }] : [];
  });
  const [planes, servers] = await Promise.all([controlPlanes(fleet), found]);
  const apart = planes.filter(({ leftBehind, membership }) => leftBehind || membership?.unfinishedInit);
  return servers.filter(({ host }) => !apart.some((plane) => plane.host.name === host.name));
}

/** Why not every API server of the cluster can be given new keys, if that is so. */
export async function absentServers(fleet: FleetReader): Promise<string | undefined> {
  const planes = await controlPlanes(fleet);
  const down = planes.flatMap(({ host, membership }) => (membership ? [] : host.name));
  if (down.length > 0) return `${down.join(', ')} is out of reach`;
  const cluster = planes.find(({ api }) => api)?.api;
  const listed = new Set(planes.map(({ host }) => cluster && nodeOf(cluster, host)));
  const others = (cluster?.nodes ?? [])
    .filter((node) => CONTROL_PLANE_LABEL in (node.metadata.labels ?? {}) && !listed.has(node))
    .map(({ metadata }) => metadata.name);
  return others.length > 0 ? `the control plane ${others.join(', ')} is not in the inventory` : undefined;
}

export interface Goal {
  /** `own`: the cluster's owner has set encryption up, and it is left alone. */
  readonly wanted: 'on' | 'off' | 'own';
  /** Why this run switches nothing on or off. */
  readonly hold?: string;
}

/** As the cluster was when the run began, so that all steps of a run agree. */
export function encryptionGoal(fleet: FleetReader): Promise<Goal> {
  return fleet.once(resolveGoal);
}

async function resolveGoal(fleet: FleetReader): Promise<Goal> {
  const { encryptSecrets, hardening, kubeadm } = fleet.inventory.get(kubernetesSettings);
  const [servers, cluster, spec, absent] = await Promise.all([
    apiServers(fleet),
    liveCluster(fleet),
    clusterSpec(fleet),
    absentServers(fleet),
  ]);
  const inUse = [keyFileIn(cluster?.config), ...servers.map(({ uses }) => uses)].filter(Boolean);
  const usesOurs = inUse.includes(KEY_FILE);
  const isOwn = usesOurs
    ? servers.some(({ state }) => state === 'edited') || inUse.some((path) => path !== KEY_FILE)
    : inUse.length > 0 || keyFileIn(kubeadm) !== undefined;
  if (isOwn) return { wanted: 'own' };
  const wanted = (encryptSecrets ?? (usesOurs || hardening === 'cis' || !isInherited(spec))) ? 'on' : 'off';
  if (servers.length === 0) return { wanted };

  const leftOut = servers.flatMap(({ host }) =>
    fleet.selected.some(({ name }) => name === host.name) ? [] : host.name,
  );
  const upgrading =
    cluster?.config && servers.some(({ version }) => version !== versionIn(cluster.config?.kubernetesVersion));
  const hold =
    absent ??
    (leftOut.length > 0
      ? `--limit leaves out ${leftOut.join(', ')}`
      : upgrading
        ? 'an upgrade is unfinished'
        : undefined);
  return { wanted, hold };
}

export interface FlagPlan {
  readonly wanted: readonly Flag[];
  /** To be taken out, wherever they still are. */
  readonly retired: readonly Flag[];
}

/** For the config that a running cluster stores. */
export async function encryptionFlags(fleet: FleetReader, stored: unknown): Promise<FlagPlan> {
  const { wanted, hold } = await encryptionGoal(fleet);
  const isReplaced = keyFileIn(fleet.inventory.get(kubernetesSettings).kubeadm) !== undefined;
  const isOn = hold || wanted === 'own' ? keyFileIn(stored) === KEY_FILE : wanted === 'on';
  return {
    wanted: isOn && !isReplaced ? ENCRYPTION_FLAGS : [],
    retired: wanted === 'off' && !hold ? ENCRYPTION_FLAGS : [],
  };
}

/**
 * Whatever the tags, and however an earlier step ended: no API server gets the flag before it has the file, and none
 * loses it while a Secret may be encrypted. `before` and `after` are the flag's values.
 */
export async function requireKeysFit(fleet: FleetReader, before?: string, after?: string): Promise<void> {
  if ((before === KEY_FILE) === (after === KEY_FILE)) return;
  const servers = await apiServers(fleet);
  const names = (found: readonly ApiServer[]): string => found.map(({ host }) => host.name).join(', ');
  if (after === KEY_FILE) {
    const lacking = servers.filter(({ state }) => state === 'missing' || state === 'damaged');
    if (lacking.length > 0) throw new Blocked(`${names(lacking)} has no ${KEY_FILE} yet (encryption-keys)`);
  } else if (servers.some(({ keys }) => hasKeys(keys))) {
    throw new Blocked(
      `the API server would run without ${KEY_FILE}, which Secrets may need; run \`provision up\` with no --limit or tags`,
    );
  }
}
