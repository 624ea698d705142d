import { images, type Addon } from '../../../cluster/feature.js';
import { unlessInstalled } from '../../../cluster/objects/live.js';
import { renderManifests } from '../../../cluster/objects/parse.js';
import { clusterTest } from '../../../cluster/proof.js';
import { kubernetesSettings } from '../../../cluster/settings/kubernetes.js';
import { metricsSettings, type MetricsSettings } from '../../../cluster/settings/metrics.js';
import { clusterSpec } from '../../../cluster/spec.js';
import { DEFAULT_VERSION, minorOf } from '../../../cluster/versions.js';
import { apiQuery, readiness, type KubeList, type KubeObject } from '../../../facts/kubectl.js';
import type { Inventory } from '../../../inventory/model.js';
import { sh } from '../../../ssh/script.js';

/** A node's first figures come after two readings, which are 15 s apart. */
const FIRST_FIGURES_SECONDS = 90;

/** `running`: the cluster's version, for an inventory that names none. 0.9 needs Kubernetes 1.34. */
function imageOf({ image }: MetricsSettings, inventory: Inventory, running = DEFAULT_VERSION): string {
  const minor = minorOf(inventory.get(kubernetesSettings).version ?? running);
  return image ?? `registry.k8s.io/metrics-server/metrics-server:${minor >= 34 ? 'v0.9.0' : 'v0.8.0'}`;
}

const nodeMetrics = apiQuery<KubeList<KubeObject>>(
  'metrics of the nodes',
  sh`get --raw /apis/metrics.k8s.io/v1beta1/nodes`,
);

const metricsArrive = clusterTest('the API has metrics of every Ready node', (context, { via, nodes }) =>
  context.waitFor('metrics of every node', FIRST_FIGURES_SECONDS, async () => {
    const answer = await context.on(via).read(nodeMetrics);
    if ('problem' in answer) return answer.problem;
    const measured = answer.value.items.map(({ metadata }) => metadata.name);
    const ready = nodes.filter((node) => readiness(node) === true).map(({ metadata }) => metadata.name);
    const lacking = ready.filter((name) => !measured.includes(name));
    const log = 'see `kubectl -n kube-system logs deployment/metrics-server`';
    return lacking.length === 0 || `there are none of ${lacking.join(', ')}; ${log}`;
  }),
);

export const metrics: Addon<MetricsSettings> = {
  name: 'metrics',
  label: 'metrics-server',
  section: metricsSettings,
  skipReason: unlessInstalled(/\/metrics-server[:@]/),
  objects: async (settings, fleet) =>
    renderManifests('metrics', { image: imageOf(settings, fleet.inventory, (await clusterSpec(fleet)).version) }),
  proofs: () => [metricsArrive],
  artifacts: (settings, inventory) => images(imageOf(settings, inventory)),
};
