// Nodes stay Ready without these parts, and what is not there has no pod that could be unready.
import { provisionCommand, type Finding } from '../../cluster/diagnosis.js';
import { NETWORK_IS_OFF, podNetwork } from '../../cluster/networks/index.js';
import { hasAnyNetwork } from '../../cluster/networks/presence.js';
import { clusterView } from '../../cluster/objects/live.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { FleetReader } from '../../engine/context.js';

/** Empty while no API answers. */
export async function missingParts(fleet: FleetReader): Promise<Finding[]> {
  const { inventory } = fleet;
  const [view, { origin }] = await Promise.all([clusterView(fleet), clusterSpec(fleet)]);
  if (!view) return [];
  const command = provisionCommand(inventory, 'up');
  const findings: Finding[] = [];
  if (!podNetwork(inventory) && !(await hasAnyNetwork(fleet, view))) {
    findings.push({
      area: 'pod-network',
      summary: `the cluster has no pod network: ${NETWORK_IS_OFF}, and no other is in its place`,
      evidence: ['no DaemonSet and no CNI config on a node belongs to another pod network'],
      advice: 'Switch it on again, or name your own network in addons.manifests. Then run `provision up`.',
      command,
    });
  }
  // Whoever built an adopted cluster may have replaced these two.
  const parts = [
    { area: 'pod-network', name: 'kube-proxy', kind: 'DaemonSet', there: view.hasKubeProxy },
    { area: 'dns', name: 'coredns', kind: 'Deployment', there: view.hasCoreDns },
  ] as const;
  for (const { area, name, kind } of parts.filter(({ there }) => origin === 'built' && !there)) {
    const evidence = [`the cluster has no ${kind} kube-system/${name}`];
    findings.push({ area, summary: `${name} is missing`, evidence, advice: '`provision up` puts it back.', command });
  }
  return findings;
}
