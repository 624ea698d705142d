import { withoutObjects } from '../cluster/objects/absent.js';
import { parseManifests } from '../cluster/objects/parse.js';
import { kubernetesObjects } from '../cluster/objects/resource.js';
import type { Resource } from '../engine/task.js';

export interface ManifestSpec {
  /** YAML or JSON, with one object or several. */
  readonly content: string;
  /** Wait until its Deployments, DaemonSets and StatefulSets are rolled out. True by default. */
  readonly wait?: boolean;
  /** `absent` removes the objects, which needs consent. */
  readonly state?: 'present' | 'absent';
}

/** Objects in the cluster, by server-side apply. None is pruned. Errors name `file` as the content's place. */
export function manifest({ content, wait, state }: ManifestSpec, file = 'manifest'): Resource {
  const objects = parseManifests(content, file);
  return state === 'absent'
    ? withoutObjects(objects)
    : kubernetesObjects({ name: 'playbook', objects, prune: false, wait });
}
