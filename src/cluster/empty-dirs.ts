import type { FleetReader } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import { apiQuery, type KubeNode } from '../facts/kubectl.js';
import { sh } from '../ssh/script.js';
import { clusterView, queryApi } from './objects/live.js';
import { ownerOf, type Manifest } from './objects/object.js';

interface Pod {
  readonly node: string;
  readonly namespace: string;
  readonly name: string;
  /** Its controller, as `Kind/name`. */
  readonly owner: string;
}

// Whole pods would come to many megabytes, so kubectl prints only these fields. A pod is listed once for each such
// volume. Go takes `emptyDir: {}` for false, hence the loop over the volume's keys.
const TEMPLATE =
  '[{{range $pod := .items}}{{range .spec.volumes}}{{range $key, $_ := .}}{{if eq $key "emptyDir"}}' +
  '{"node":"{{$pod.spec.nodeName}}","namespace":"{{$pod.metadata.namespace}}","name":"{{$pod.metadata.name}}",' +
  '"owner":"{{range $pod.metadata.ownerReferences}}{{if .controller}}{{.kind}}/{{.name}}{{end}}{{end}}"},' +
  '{{end}}{{end}}{{end}}{{end}}null]';

const podsWithEmptyDirs = apiQuery<readonly (Pod | null)[]>(
  'pods with emptyDir volumes',
  sh`get pods --all-namespaces --field-selector status.phase!=Succeeded,status.phase!=Failed -o go-template --template ${TEMPLATE}`,
);

/** A drain leaves the pods of DaemonSets alone, and static pods, whose owner is the Node. */
const STAYS = /^(DaemonSet|Node)\//;
/** The sets of objects that provision applies, but the user wrote. */
const USERS_SETS = ['manifests', 'playbook'];

function isPodOf({ kind, metadata }: Manifest, { namespace, owner }: Pod): boolean {
  if (metadata.namespace !== namespace) return false;
  return kind === 'Deployment'
    ? owner.replace(/-\w+$/, '') === `ReplicaSet/${metadata.name}`
    : owner === `${kind}/${metadata.name}`;
}

/** What a drain of the node erases, as the end of a sentence. Undefined if none of the user's pods loses anything. */
export async function lostInDrain(fleet: FleetReader, node: KubeNode): Promise<string | undefined> {
  try {
    const view = await clusterView(fleet);
    if (!view) throw new StepError('no API server answers');
    const addons = view.owned.filter((object) => !USERS_SETS.includes(ownerOf(object) ?? ''));
    const names = (await queryApi(fleet, view.via, podsWithEmptyDirs)).flatMap((pod) =>
      pod?.node === node.metadata.name && !STAYS.test(pod.owner) && !addons.some((object) => isPodOf(object, pod))
        ? `${pod.namespace}/${pod.name}`
        : [],
    );
    return names.length > 0 ? `the emptyDir data of ${[...new Set(names)].join(', ')}` : undefined;
  } catch (error) {
    if (!(error instanceof StepError)) throw error;
    return `the emptyDir data of its pods, which could not be listed (${error.message})`;
  }
}
