import { fullImageName, parseImage } from '../../bundle/names.js';
import type { Bundle } from '../../bundle/reader.js';
import { OUR_PIN, PIN } from '../../cluster/bundled/containerd.js';
import type { NodeImage } from '../../cluster/feature.js';
import { liveCluster } from '../../cluster/live.js';
import { objectQuery } from '../../cluster/objects/live.js';
import { imagesOf, podsIn } from '../../cluster/objects/pods.js';
import type { Fact } from '../../engine/fact.js';
import type { Resource } from '../../engine/task.js';
import { containerdImages, ctr } from '../../facts/images.js';
import { lines, sh } from '../../ssh/script.js';

const workloads = objectQuery(
  'pods and their controllers',
  sh`get pods,deployments,daemonsets,statefulsets,cronjobs --all-namespaces`,
);

/** Undefined if the API cannot tell. Controllers count too, as one may have no pod just now. */
const namedImages: Fact<ReadonlySet<string> | undefined> = {
  ...workloads,
  parse(output) {
    const answer = workloads.parse(output);
    return 'value' in answer ? new Set(imagesOf(podsIn(answer.value)).map(fullImageName)) : undefined;
  },
};

function repositoryOf(name: string): string {
  const { registry, repository } = parseImage(name);
  return `${registry}/${repository}`;
}

/**
 * Leaves an image to the kubelet's garbage collector once the node has the bundle's version of it, and nothing in the
 * cluster names the old one. Any other image that the bundle lacks stays pinned, as nothing could bring it back.
 */
export function oldPinsReleased(bundle: Bundle, wanted: readonly NodeImage[]): Resource {
  return async (context) => {
    const stored = [...((await context.read(containerdImages)) ?? [])];
    const renewed = new Set(stored.flatMap(([name]) => (bundle.image(name) ? repositoryOf(name) : [])));
    const kept = new Set(wanted.map(({ name }) => fullImageName(name)));
    const old = stored
      .flatMap(([name, { labels }]) => (labels.includes(OUR_PIN) ? name : []))
      .filter((name) => !kept.has(name) && !bundle.image(name) && renewed.has(repositoryOf(name)));
    const cluster = old.length > 0 ? await liveCluster(context) : undefined;
    const inUse = cluster && (await context.on(cluster.via).read(namedImages));
    const unused = inUse ? old.filter((name) => !inUse.has(name)) : [];
    if (unused.length === 0) return [];
    const emptied = [PIN, OUR_PIN].map((label) => label.replace(/=.*/, '='));
    const script = lines(unused.map((name) => sh`${ctr} images label ${name} ${emptied} >/dev/null`));
    // It depends on which pods are left when the run ends, so it is no drift.
    return [{ summary: `unpin ${unused.join(', ')}`, passive: true, apply: ({ run }) => run(script) }];
  };
}
