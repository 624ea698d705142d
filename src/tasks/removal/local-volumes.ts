import { queryApi } from '../../cluster/objects/live.js';
import { kubeletFault } from '../../cluster/paths/kubelets.js';
import type { CheckContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { apiQuery, readiness, type KubeList, type KubeNode } from '../../facts/kubectl.js';
import { sh } from '../../ssh/script.js';
import type { Leaving } from './leaving.js';

interface Requirement {
  readonly key: string;
  readonly operator: string;
  readonly values?: readonly string[];
}

interface Term {
  readonly matchExpressions?: readonly Requirement[];
  readonly matchFields?: readonly Requirement[];
}

interface Volume {
  readonly metadata: { readonly name: string; readonly deletionTimestamp?: string };
  readonly spec: {
    readonly claimRef?: { readonly namespace: string; readonly name: string };
    readonly nodeAffinity?: { readonly required?: { readonly nodeSelectorTerms: readonly Term[] } };
  };
  readonly status?: { readonly phase?: string };
}

const volumes = apiQuery<KubeList<Volume>>('persistent volumes', sh`get --raw /api/v1/persistentvolumes`);

function holds({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  const verdicts: Record<string, boolean> = {
    In: values.includes(value),
    NotIn: !values.includes(value),
    Exists: true,
    Gt: Number(value) > Number(values[0]),
    Lt: Number(value) < Number(values[0]),
  };
  return verdicts[operator] ?? false;
}

function canMount({ metadata }: KubeNode, { spec }: Volume): boolean {
  const matches = ({ matchExpressions = [], matchFields = [] }: Term): boolean =>
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((one) => holds(one, metadata.labels?.[one.key])) &&
    matchFields.every((one) => holds(one, metadata.name));
  return spec.nodeAffinity?.required?.nodeSelectorTerms.some(matches) ?? true;
}

/** The commands that give the volumes up. They do not wait, as a claim lasts until its pod has left the node. */
function givingUp(stranded: readonly Volume[]): string {
  return stranded
    .map(({ metadata, spec: { claimRef } }) => {
      const claim = claimRef ? `-n ${claimRef.namespace} pvc/${claimRef.name} ` : '';
      return `\`kubectl delete --wait=false ${claim}pv/${metadata.name}\``;
    })
    .join(', ');
}

/** A pod whose volume no other node can mount would stay Pending for good. Only a dead node may leave one behind. */
export async function requireNoLocalVolumes(context: CheckContext, { cluster, node }: Leaving): Promise<void> {
  if (!node) return;
  const others = cluster.nodes.filter((other) => other !== node);
  const stranded = (await queryApi(context, cluster.via, volumes)).items.filter(
    (volume) =>
      volume.status?.phase === 'Bound' &&
      !volume.metadata.deletionTimestamp &&
      canMount(node, volume) &&
      !others.some((other) => canMount(other, volume)),
  );
  if (stranded.length === 0) return;
  const { name } = node.metadata;
  const names = stranded.map(({ metadata, spec: { claimRef } }) =>
    claimRef ? `${metadata.name} (claim ${claimRef.namespace}/${claimRef.name})` : metadata.name,
  );
  const fault = `${name} holds local volumes that no other node can mount: ${names.join(', ')}`;
  if (readiness(node) !== true || (await kubeletFault(context, cluster.via, name))) {
    return context.warn(`${fault}. It is down, so their pods stay Pending until you run ${givingUp(stranded)}`);
  }
  throw new Refusal(fault, {
    hint:
      'Copy their data elsewhere; for a DSE replica, run `nodetool decommission` in its pod. ' +
      `Then give them up with ${givingUp(stranded)}, and run again.`,
  });
}
