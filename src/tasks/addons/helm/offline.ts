// A release in a run with a bundle, which has its chart and its images.
import { readFileSync } from 'node:fs';
import { fullImageName } from '../../../bundle/names.js';
import type { Bundle } from '../../../bundle/reader.js';
import { onEveryNode } from '../../../cluster/bundled/containerd.js';
import type { NodeContext, NodeImage } from '../../../cluster/feature.js';
import type { LiveCluster } from '../../../cluster/live.js';
import type { Manifest } from '../../../cluster/objects/object.js';
import { parseManifests } from '../../../cluster/objects/parse.js';
import { alwaysPulls, imagesOf, podsIn } from '../../../cluster/objects/pods.js';
import type { FleetReader } from '../../../engine/context.js';
import { namedFact, type FactOutput } from '../../../engine/fact.js';
import { packagePath } from '../../../package-root.js';
import { sh, type Script } from '../../../ssh/script.js';
import { objectsOf, type Installed } from './installed.js';
import { foundHelm } from './program.js';
import { helmSettings, isLocal, labelOf, type Release } from './settings.js';
import { chartArchive, revealed, type Wanted } from './wanted.js';

const imagesOfRelease = ({ contents }: Bundle, release: Release): string[] | undefined =>
  contents.releases.find(({ name }) => name === labelOf(release))?.images;

/** Only a render for this cluster could tell where a chart's pods run, so every node gets their images. */
export function releaseImages({ inventory }: NodeContext, bundle: Bundle): Promise<NodeImage[]> {
  const names = inventory.get(helmSettings).flatMap((release) => imagesOfRelease(bundle, release) ?? []);
  return Promise.resolve(onEveryNode(bundle, names));
}

/** What the bundle lacks of a release that is to be installed or upgraded, as far as that is known without Helm. */
export function lacksOf(bundle: Bundle, release: Release): string[] {
  const { chart, version, repo } = release;
  if (isLocal(release) || bundle.chart(release))
    return imagesOfRelease(bundle, release) ? [] : [`the images of the release ${labelOf(release)}`];
  return [`the chart ${[chart, version, repo && `of ${repo}`].filter(Boolean).join(' ')}`];
}

/** Undefined without Helm or the chart, or if it cannot be rendered apart from the cluster. The real run then tells. */
export async function rendered(
  fleet: FleetReader,
  bundle: Bundle,
  { via, config }: LiveCluster,
  wanted: Wanted,
): Promise<Manifest[] | undefined> {
  const { read } = fleet.on(via);
  const [helm, bundled] = [await read(foundHelm), bundle.chart(wanted)];
  const chart = wanted.files ? await chartArchive(wanted) : bundled && (await bundle.bytes(bundled));
  if (!helm || !chart) return undefined;
  const version = config?.kubernetesVersion ? ['--kube-version', config.kubernetesVersion] : [];
  // Only the chart touches a file, as the values may be secret.
  const script = sh`work=$(mktemp -d -p /run) || exit
    trap 'rm -rf "$work"' EXIT
    read -r values; base64 -d >"$work/chart.tgz" || exit
    printf %s "$values" | HOME=$work ${helm} template ${wanted.name} "$work/chart.tgz" --values - \
      --namespace ${wanted.namespace} --skip-tests ${version}`;
  const stdin = `${JSON.stringify(revealed(wanted))}\n${chart.toString('base64')}`;
  const name = `the Helm release ${labelOf(wanted)}`;
  const parse = ({ code, stdout }: FactOutput): Manifest[] | undefined =>
    code === 0 ? parseManifests(stdout, name, { lenient: true }) : undefined;
  return read(namedFact(`render of ${name}`, script, parse, { codes: 'any', stdin, slow: true }));
}

/** A chart or its values may have changed since the bundle was made. What the release runs already is on the nodes. */
export function imagesLacked(bundle: Bundle, objects: readonly Manifest[] = [], installed?: Installed): string[] {
  const running = imagesOf(podsIn(installed ? objectsOf(installed) : [])).map(fullImageName);
  return imagesOf(podsIn(objects))
    .filter((name) => !bundle.image(name) && !running.includes(fullImageName(name)))
    .map((name) => `the image ${name}`);
}

export function asksRegistry(bundle: Bundle, objects: readonly Manifest[]): boolean {
  return podsIn(objects).some(({ containers }) =>
    containers.some((one) => alwaysPulls(one) && bundle.image(one.image)),
  );
}

export const POST_RENDERER = 'no-pulls';

/** Helm 4 takes a post-renderer only as a plugin. awk runs its script, as the folder may be mounted noexec. */
export function installPostRenderer(plugins: string): Script {
  const folder = `${plugins}/${POST_RENDERER}`;
  const plugin = {
    apiVersion: 'v1',
    type: 'postrenderer/v1',
    name: POST_RENDERER,
    version: '1.0.0',
    runtime: 'subprocess',
    runtimeConfig: { platformCommand: [{ command: 'awk', args: ['-f', `${folder}/script.awk`] }] },
  };
  return sh`mkdir -p ${folder}
    printf %s ${JSON.stringify(plugin)} >${folder}/plugin.yaml
    printf %s ${readFileSync(packagePath('templates/helm/no-pulls.awk'), 'utf8')} >${folder}/script.awk`;
}
