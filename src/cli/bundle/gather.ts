// Works out all that an inventory needs, and fetches it. What is quick to find wrong comes before what is large.
import { blobsOf, type BundledFile, type Holdings } from '../../bundle/contents.js';
import { publicUrl } from '../../bundle/names.js';
import { bundleSettings } from '../../bundle/settings.js';
import type { Artifact } from '../../cluster/feature.js';
import { hasCluster, kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { DEFAULT_VERSION, minorOf } from '../../cluster/versions.js';
import { inputError } from '../../inventory/errors.js';
import { withSettings } from '../../inventory/section.js';
import { meetsVersion } from '../../platform/platform.js';
import { playbookArtifacts } from '../../playbook/artifacts.js';
import { count } from '../../report/words.js';
import { features } from '../../tasks/features.js';
import { kubernetes } from '../../tasks/kubernetes/index.js';
import { findImages } from './images.js';
import { imagesOfKubeadm } from './kubeadm.js';
import { catalogs, collectPackages, type CatalogOf } from './packages.js';
import { collectReleases } from './releases.js';
import type { Making } from './sources.js';
import type { Target, Targets } from './targets.js';

/** As in `up`, a running cluster keeps its version unless the inventory names another. */
function wantedVersion({ inventory }: Making, running: string | undefined): string {
  const { version } = inventory.get(kubernetesSettings);
  return running && meetsVersion(running, version) ? running : (version ?? DEFAULT_VERSION);
}

async function wholeVersion(making: Making, catalogOf: CatalogOf, target: Target, wanted: string): Promise<string> {
  const version = (await catalogOf(target)).newest({ name: 'kubeadm', version: wanted });
  if (!version) {
    const message = `the repository of Kubernetes has no kubeadm ${wanted} for ${target.label}`;
    throw inputError(making.inventory.locate(['kubernetes', 'version']), message);
  }
  if (version !== wanted) {
    making.tell(
      `Kubernetes ${version}, the newest patch. A cluster that runs another needs that in kubernetes.version.`,
    );
  }
  return version;
}

/** kubeadm's own images are left out, as `artifacts` can only guess their tags. */
async function builtInArtifacts({ inventory }: Making): Promise<Artifact[]> {
  const listed = features.flatMap((feature) => {
    const artifacts = feature.artifacts?.(inventory) ?? [];
    return artifacts.filter(({ kind }) => feature !== kubernetes || kind !== 'image');
  });
  for (const feature of features) listed.push(...((await feature.readFiles?.(inventory, { download: true })) ?? []));
  return listed;
}

function fetchFiles({ downloads }: Making, artifacts: readonly Artifact[]): Promise<BundledFile[]> {
  const fetching = artifacts.flatMap(({ name, download }) => {
    const url = publicUrl(name);
    return download ? downloads.fetch({ ...download, what: url }).then((blob) => ({ url, ...blob })) : [];
  });
  return Promise.all(fetching);
}

const distinct = <T>(items: readonly T[]): T[] => [...new Map(items.map((one) => [JSON.stringify(one), one])).values()];

export async function gather(start: Making, { targets, running }: Targets): Promise<Holdings> {
  const { downloads, tell } = start;
  const architectures = distinct(targets.map(({ architecture }) => architecture));
  const ofPlaybooks = await playbookArtifacts(start, targets);

  const wanted = hasCluster(start.inventory) ? wantedVersion(start, running) : undefined;
  const catalogOf = catalogs(start, wanted === undefined ? undefined : minorOf(wanted));
  const version = wanted && targets[0] && (await wholeVersion(start, catalogOf, targets[0], wanted));
  const settings = { ...start.inventory.get(kubernetesSettings), version };
  const making = { ...start, inventory: withSettings(start.inventory, kubernetesSettings, settings) };

  const builtIn = await builtInArtifacts(making);
  const artifacts = [...builtIn, ...[...ofPlaybooks.values()].flat()];
  const cluster = version ? { version, images: await imagesOfKubeadm(making, version) } : undefined;
  const helm = version
    ? await collectReleases(making, architectures, version)
    : { files: [], charts: [], releases: [] };

  const names = [
    ...(cluster?.images ?? []),
    ...artifacts.flatMap(({ kind, name }) => (kind === 'image' ? name : [])),
    ...helm.releases.flatMap((release) => release.images),
    ...making.inventory.get(bundleSettings).images,
  ];
  const found = await findImages(making, names, architectures);
  const small: Holdings = {
    kubernetes: cluster,
    releases: helm.releases,
    systems: [],
    images: found.map(({ image }) => image),
    files: distinct([...helm.files, ...(await fetchFiles(making, artifacts))]),
    charts: distinct(helm.charts),
  };
  await downloads.requireRoomFor(blobsOf(small));

  const holdings = { ...small, systems: await collectPackages(making, catalogOf, builtIn, ofPlaybooks) };
  await downloads.requireRoomFor(blobsOf(holdings));
  if (found.length > 0) tell(`Fetching the layers of ${count(found.length, 'image')}`);
  await Promise.all(found.map(({ fetchLayers }) => fetchLayers()));
  return holdings;
}
