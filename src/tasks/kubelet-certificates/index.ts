// Kubelets' serving certificates from the cluster's CA: the first by `up`, and each renewal by a timer.
import type { Feature, StatusItem } from '../../cluster/feature.js';
import {
  ADDRESS_LABEL,
  addressLabel,
  approver,
  approveRequests,
  hasSignedCertificate,
  signsKubelets,
  unsignedAmong,
} from '../../cluster/kubelet-certificates.js';
import { collect, liveCluster, nodeOf, requireCluster } from '../../cluster/live.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import { timer, timerFault, timerState, withoutTimer } from '../../cluster/timer.js';
import type { ApplyContext, CheckContext, FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { task, type Resources } from '../../engine/task.js';
import { internalAddress, kubectl } from '../../facts/kubectl.js';
import { hostsWithRole, isNode } from '../../inventory/model.js';
import { packages } from '../../platform/index.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';

const TIMER = 'kubelet-approver';
const SIGNING_SECONDS = 180;

/** The label goes last, so it tells at no cost whether there is anything to take away. */
async function isMarked(context: CheckContext): Promise<boolean> {
  const cluster = await liveCluster(context);
  return !!cluster && ADDRESS_LABEL in (nodeOf(cluster, context.host)?.metadata.labels ?? {});
}

const approverTimer = task('kubelet-approver', "Approve the kubelets' certificates by a timer", async (context) => {
  if (!signsKubelets(context.inventory)) return (await isMarked(context)) ? withoutTimer(TIMER) : [];
  return [
    packages({ packages: ['openssl'] }),
    ...timer(TIMER, {
      description: "Approval of the kubelets' serving certificates",
      when: { OnActiveSec: 60, OnUnitInactiveSec: 60 },
      script: approver(),
    }),
  ];
});

function waitUntilSigned(context: ApplyContext): Promise<void> {
  let said = '';
  return context.waitFor("the kubelet's signed certificate", SIGNING_SECONDS, async () => {
    const cluster = await requireCluster(context);
    const node = nodeOf(cluster, context.host);
    if (!node) return 'it has no Node';
    said = (await approveRequests(context, cluster, node)) || said;
    const signed = await context
      .on(cluster.via)
      .read(hasSignedCertificate(internalAddress(node) ?? context.host.address));
    return signed || `${signed === false ? 'it has none yet' : 'the kubelet does not answer'}\n${said}`.trim();
  });
}

async function unmark(context: ApplyContext): Promise<void> {
  const cluster = await requireCluster(context);
  const name = nodeOf(cluster, context.host)?.metadata.name;
  if (name) await context.on(cluster.via).run(sh`${kubectl} label node ${name} ${`${ADDRESS_LABEL}-`}`);
}

async function servingCertificate(context: CheckContext): Promise<Resources> {
  if (!signsKubelets(context.inventory))
    return [
      (await isMarked(context)) && change({ summary: "approve no more of this kubelet's certificates", apply: unmark }),
    ];
  const cluster = await liveCluster(context);
  const node = cluster && nodeOf(cluster, context.host);
  const summary = "approve the kubelet's serving certificate";
  if (!node) return [change({ summary, passive: true, apply: waitUntilSigned })];
  const [label, unsigned] = await Promise.all([addressLabel(context, node), unsignedAmong(context, cluster, [node])]);
  const isDue = unsigned.length > 0 || node.metadata.labels?.[ADDRESS_LABEL] !== label;
  return [isDue && change({ summary, apply: waitUntilSigned })];
}

async function status(fleet: FleetReader): Promise<StatusItem[]> {
  const cluster = signsKubelets(fleet.inventory) ? await liveCluster(fleet) : undefined;
  if (!cluster) return [];
  const nodes = fleet.selected.filter(isNode).flatMap((host) => nodeOf(cluster, host) ?? []);
  const [unsigned, faults] = await Promise.all([
    unsignedAmong(fleet, cluster, nodes),
    collect(hostsWithRole(fleet.inventory, 'control-plane'), async (host) => {
      const state = await ifReachable(fleet.on(host).read(timerState(TIMER)));
      const fault = state && timerFault(TIMER, state);
      return fault ? [`on ${host.name}, ${fault}`] : [];
    }),
  ]);
  const item = { kind: 'certificate', name: 'kubelets' };
  if (unsigned.length > 0) {
    const detail = `${unsigned.join(', ')} has no signed serving certificate; \`provision up\` gets one, or tells why not`;
    return [{ ...item, state: 'failed', detail }];
  }
  const detail = faults.join('; ') || "those that answer are signed by the cluster's CA, and a timer approves renewals";
  return [{ ...item, state: faults.length > 0 ? 'warning' : 'ok', detail }];
}

export const kubeletCertificates: Feature = {
  tasks: [approverTimer, task('kubelet-certificate', 'Give the kubelet a signed certificate', servingCertificate)],
  cleanUp: task('reset-kubelet-approver', "Approve no more of the kubelets' certificates", () => withoutTimer(TIMER)),
  status,
  artifacts: (inventory) =>
    hasCluster(inventory) && signsKubelets(inventory)
      ? [{ kind: 'package', name: 'openssl', note: "for the kubelets' certificates" }]
      : [],
};
