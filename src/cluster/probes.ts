import type { ApplyContext } from '../engine/context.js';
import { ifReachable, StepError } from '../engine/errors.js';
import { kubectl } from '../facts/kubectl.js';
import type { Host } from '../inventory/model.js';
import { quietly } from '../resources/compose.js';
import { sh } from '../ssh/script.js';
import { imagesInContainerd } from './bundled/containerd.js';
import { bundleIfReadable } from './bundled/version.js';
import { API_RETRY } from './kubeadm.js';
import { liveCluster, nodeOf } from './live.js';
import type { Service } from './objects/exposure.js';
import { queryApi, objectQuery } from './objects/live.js';
import { asStream, type Manifest } from './objects/object.js';
import { renderManifests } from './objects/parse.js';
import { evidence, isReady, troubleOf, watchSeconds, type Pod } from './rollout/pods.js';
import { rolloutTimeout, verifySettings } from './settings/addons.js';

/** kube-system exists already and admits any pod, whereas a namespace for the test pods would take seconds to remove. */
export const PROBE_NAMESPACE = 'kube-system';
export const PROBE_PORT = 8080;
/** It lets all traffic to and from the pods pass. */
export const PROBE_POLICY = 'provision-verify-0';
export const PROBE_LABEL = 'provision/verify';
const LONGEST_START_SECONDS = 180;
const PATIENCE_SECONDS = 30;

export const probeClient = sh`${kubectl} -n ${PROBE_NAMESPACE}`;

export interface ProbeSpec {
  /** `PROBE_NAMESPACE` by default. */
  readonly namespace?: string;
  /** One pod runs on each, and serves the node's name at /node. */
  readonly nodes: readonly string[];
  /** The Service at each index leads to the pod at that index. */
  readonly serviceTypes: readonly ('ClusterIP' | 'LoadBalancer')[];
  /** The pause image of each node. With these the pods serve nothing, and only hold a place in the pod network. */
  readonly pauseImages?: readonly string[];
  /** Hears of a pod that its kubelet turned away, as a full node does. Without this, that is an error. */
  readonly onRefused?: (node: string, reason: string) => void;
}

export interface Probe {
  readonly node: string;
  readonly pod: string;
  readonly uid: string;
  readonly address: string;
  readonly service: Service | undefined;
}

/** Runs `action` with short-lived pods and Services. They are removed whatever happens, with those of a killed run. */
export async function withProbes<T>(
  context: ApplyContext,
  via: Host,
  spec: ProbeSpec,
  action: (probes: readonly Probe[]) => Promise<T>,
): Promise<T> {
  const { run } = context.on(via);
  const { namespace = PROBE_NAMESPACE, nodes, serviceTypes, pauseImages = [] } = spec;
  const client = sh`${kubectl} -n ${namespace}`;
  const sweep = async (): Promise<void> => {
    const names = (await probeObjects(context, via, namespace)).map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    // Without --force, a pod on a dead node would stay until the node is back. A kubelet stops a pod that is gone.
    const remove = sh`${client} delete --ignore-not-found ${names} --force --grace-period=0 --timeout=60s`;
    if (names.length > 0) await run(remove, { retry: API_RETRY });
  };
  const { image } = context.inventory.get(verifySettings);
  const values = { nodes, serviceTypes, pauseImages, image, namespace, port: PROBE_PORT };
  const objects = renderManifests('verify', values);
  if (!spec.pauseImages) await sendImage(context, nodes, image);
  try {
    await sweep();
    await run(sh`${client} create --validate=false -f - >/dev/null`, { stdin: asStream(objects) });
    const result = await action(await started(context, via, spec));
    await sweep();
    return result;
  } catch (error) {
    // The first fault is the one to tell, and the next run sweeps up anyway.
    await sweep().catch(() => undefined);
    throw error;
  }
}

/** For a cluster that was built without the bundle, as `up` has otherwise put the image on every node. */
async function sendImage(context: ApplyContext, nodes: readonly string[], name: string): Promise<void> {
  const bundle = await bundleIfReadable(context);
  const cluster = bundle && (await liveCluster(context));
  if (!cluster) return;
  const resource = quietly(`import ${name} from the bundle`, imagesInContainerd(bundle, [{ name, optional: true }]));
  const hosts = context.selected.filter((host) => nodes.includes(nodeOf(cluster, host)?.metadata.name ?? ''));
  await Promise.all(hosts.map((host) => ifReachable(context.converge([resource], host))));
}

/** The name counts too, as a controller may copy a Service's labels to pods of its own. */
export function isProbe({ metadata }: Manifest): boolean {
  return /^provision-verify-\d+$/.test(metadata.name);
}

async function probeObjects(context: ApplyContext, via: Host, namespace: string): Promise<Manifest[]> {
  const labelled = objectQuery(
    'probe objects',
    sh`get pods,services,networkpolicies -n ${namespace} -l ${PROBE_LABEL}`,
  );
  return (await queryApi(context, via, labelled)).filter(isProbe);
}

async function started(context: ApplyContext, via: Host, spec: ProbeSpec): Promise<Probe[]> {
  const { namespace = PROBE_NAMESPACE, nodes, pauseImages, onRefused } = spec;
  // A short addons.timeout is about images and add-ons, and must not fail `up` on a busy node.
  const limit = Math.min(pauseImages ? Infinity : context.inventory.get(rolloutTimeout), LONGEST_START_SECONDS);
  const start = performance.now();
  let objects: readonly Manifest[] = [];
  const pods = (): Pod[] => objects.filter(({ kind }) => kind === 'Pod') as Pod[];

  await context.waitFor('the test pods', limit + 60, async () => {
    const watch = sh`--for=condition=Ready --timeout=${watchSeconds((performance.now() - start) / 1000)}s`;
    await context.on(via).attempt(sh`${kubectl} -n ${namespace} wait pods -l ${PROBE_LABEL} ${watch}`);
    objects = await probeObjects(context, via, namespace);
    const unready = pods().filter((pod) => !isReady(pod) && pod.status.phase !== 'Failed');
    const troubles = unready.map(troubleOf);
    const trouble = troubles.find(({ lasting }) => lasting) ?? troubles[0];
    if (!trouble) return true;
    if (performance.now() - start < Math.min(limit, trouble.lasting ? PATIENCE_SECONDS : limit) * 1000)
      return trouble.text;
    throw new StepError(`test ${trouble.text}`, {
      output: await evidence(context, via, trouble),
      hint: pauseImages
        ? '`provision doctor` looks for the cause.'
        : 'If the nodes cannot pull the image, set verify.image to a busybox that they can.',
    });
  });

  return nodes.flatMap((node, index) => {
    // A node that is listed twice has two pods.
    const pod = pods().filter((one) => one.spec.nodeName === node)[
      nodes.slice(0, index).filter((one) => one === node).length
    ];
    if (pod?.status.phase === 'Failed') {
      const { message = 'it has ended' } = pod.status as { message?: string };
      if (!onRefused) throw new StepError(`the test pod on ${node} cannot run: ${message}`);
      onRefused(node, message);
      return [];
    }
    if (!pod?.status.podIP) throw new StepError(`the test pod on ${node} was removed by something else`);
    const { name, uid = '' } = pod.metadata;
    const service = objects.find(({ kind, metadata }) => kind === 'Service' && metadata.name === name);
    return { node, pod: name, uid, address: pod.status.podIP, service: service as Service | undefined };
  });
}
