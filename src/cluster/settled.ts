// When a control plane is back. A Ready Node does not tell: a new kubelet may replace the static pods just after that.
import type { ApplyContext, FleetReader, HostReader } from '../engine/context.js';
import { ifReachable } from '../engine/errors.js';
import type { AfterDisruption } from '../engine/turns.js';
import type { Guard } from '../engine/task.js';
import { ownEtcd } from '../facts/etcd.js';
import { hostsWithRole, type Host } from '../inventory/model.js';
import { change } from '../resources/compose.js';
import { controlPlane, controlPlanes, nodeOf, whyNoApi, type LiveCluster } from './live.js';
import { podStates } from './pod-states.js';
import { STATIC_PODS, staticPods, type StaticPod } from './static-pods.js';

const API_SECONDS = 240;
/** Longer than the five minutes for which the kubelet may hold back a container that has crashed. */
const SETTLE_SECONDS = 600;

interface Fault {
  /** Undefined if the pods could not be looked at. */
  readonly pod?: StaticPod;
  readonly text: string;
}

/** The cluster, once an API server answers. For a step that must not take a short absence for a cluster that is down. */
export async function awaitCluster(context: ApplyContext): Promise<LiveCluster> {
  let cluster: LiveCluster | undefined;
  await context.waitFor('an API server', API_SECONDS, async () => {
    const planes = await controlPlanes(context);
    cluster = planes.find(({ api }) => api)?.api;
    return cluster !== undefined || whyNoApi(planes);
  });
  return cluster as LiveCluster;
}

/** Asked of the member itself, so it needs no API. Undefined if it serves, or if the host has none. */
async function memberFault({ read }: HostReader): Promise<string | undefined> {
  const member = await read(ownEtcd);
  if (member && 'problem' in member) return `its etcd member does not answer (${member.problem})`;
  return member?.value.serves === false ? 'its etcd member is not in touch with a majority' : undefined;
}

/** Empty for a control plane that has settled, and for a host that is no control plane yet. */
async function faultsOf(fleet: FleetReader, host: Host): Promise<Fault[]> {
  const { read } = fleet.on(host);
  const [manifests, { api, problem }] = await Promise.all([read(staticPods), controlPlane(fleet, host)]);
  if (!manifests['kube-apiserver']) return [];
  const name = api && nodeOf(api, host)?.metadata.name;
  if (!name) return [{ text: problem ? `its API server: ${problem}` : 'it has no Node' }];
  const states = await read(podStates(name));
  if ('problem' in states) return [{ text: `its API server: ${states.problem}` }];

  const faults = STATIC_PODS.filter((pod) => manifests[pod]).flatMap((pod): Fault[] => {
    const state = states.value[pod];
    const fault = state?.image === manifests[pod]?.image ? state?.fault : 'has not been taken up by the kubelet';
    return fault ? [{ pod, text: `${pod} ${fault}` }] : [];
  });
  const text = faults.some(({ pod }) => pod === 'etcd') ? undefined : await memberFault(fleet.on(host));
  return text ? [...faults, { pod: 'etcd', text }] : faults;
}

/** The static pods that are known not to work. */
export async function brokenPods(fleet: FleetReader, host: Host): Promise<StaticPod[]> {
  return (await faultsOf(fleet, host)).flatMap(({ pod }) => pod ?? []);
}

/** Waits until its static pods are ready under the present kubelet, its etcd member is healthy and its API server serves. */
export function waitUntilSettled(
  context: ApplyContext,
  host = context.host,
  excused: readonly StaticPod[] = [],
): Promise<void> {
  return context.waitFor(`the control plane of ${host.name} to settle`, SETTLE_SECONDS, async () => {
    const faults = (await ifReachable(faultsOf(context, host))) ?? [{ text: 'it is out of reach' }];
    const left = faults.filter(({ pod }) => !pod || !excused.includes(pod));
    return left.map(({ text }) => text).join('; ') || true;
  });
}

/** For a control plane whose API or Node is down already. Returns a wait for its etcd member, if that serves now. */
export async function memberWatch(context: ApplyContext): Promise<AfterDisruption> {
  const served = (await memberFault(context)) === undefined;
  return async (later) => {
    const probe = async (): Promise<true | string> => (await memberFault(later)) ?? true;
    if (served) await later.waitFor(`the etcd member of ${later.host.name}`, SETTLE_SECONDS, probe);
  };
}

/**
 * Holds a change back until the API answers and every other control plane has settled, as one that an interrupted run
 * has just restarted may not have. The host itself is left out, since the change may be what repairs it.
 */
export const othersHaveSettled: Guard = change({
  summary: 'wait until the API answers, and the other control planes have settled',
  passive: true,
  async apply(context) {
    const others = hostsWithRole(context.inventory, 'control-plane').filter(({ name }) => name !== context.host.name);
    for (const host of others) await waitUntilSettled(context, host);
    await awaitCluster(context);
  },
});
