// Which packages each OS release is asked for. Their dependencies and keys are the OS family's business.
import type { BundledSystem } from '../../bundle/contents.js';
import { bundleSettings } from '../../bundle/settings.js';
import type { Artifact } from '../../cluster/feature.js';
import { mirrorSettings } from '../../cluster/settings/mirrors.js';
import { inputError } from '../../inventory/errors.js';
import type { Catalog, CatalogRequest, WantedPackage } from '../../platform/index.js';
import type { Making } from './sources.js';
import { parseTarget, type Target } from './targets.js';

export type CatalogOf = (target: Target, more?: Pick<CatalogRequest, 'image'>) => Promise<Catalog>;

/** A release's lists take much memory, so only the last that was asked for is kept. */
export function catalogs({ inventory, downloads, tell }: Making, kubernetesMinor: number | undefined): CatalogOf {
  let last: { target: Target; catalog: Promise<Catalog> } | undefined;
  return (target, more) => {
    if (last?.target === target) return last.catalog;
    const { os, architecture, offline, label } = target;
    tell(`Reading the lists of packages for ${label}`);
    const request = { os, architecture, mirrors: inventory.get(mirrorSettings), collector: downloads };
    last = { target, catalog: offline.catalog({ ...request, ...(more ?? { kubernetesMinor }) }) };
    return last.catalog;
  };
}

const packagesIn = (artifacts: readonly Artifact[]): Artifact[] => artifacts.filter(({ kind }) => kind === 'package');
const wantedOf = ({ name, wanted }: Artifact): WantedPackage => wanted ?? { name };

export async function collectPackages(
  { inventory, tell, warn }: Making,
  catalogOf: CatalogOf,
  builtIn: readonly Artifact[],
  ofPlaybooks: ReadonlyMap<Target, readonly Artifact[]>,
): Promise<BundledSystem[]> {
  const forHosts = packagesIn(builtIn).filter(({ imageOs }) => !imageOs);
  // The families name some packages differently, so each of these need be in only one of the releases.
  const added = inventory.get(bundleSettings).packages.map((name) => ({ name, optional: true }));
  const unseen = new Set(added);
  const systems: BundledSystem[] = [];
  for (const [target, artifacts] of ofPlaybooks) {
    const own = packagesIn(artifacts).map(wantedOf);
    if (forHosts.length + own.length + added.length === 0) continue;
    const catalog = await catalogOf(target);
    for (const one of added) if (catalog.newest(one)) unseen.delete(one);
    const unknown = own.filter((one) => !one.optional && !catalog.newest(one));
    for (const { name, version } of unknown) {
      const where = `the repositories of ${target.label}, Docker and Kubernetes`;
      warn(`a playbook installs ${version ? `${name} ${version}` : name}, and ${where} have no package of that name`);
    }
    tell(`Fetching the packages for ${target.label}`);
    const ofOwn = own.map((one) => (unknown.includes(one) ? { ...one, optional: true } : one));
    systems.push(await catalog.collect([...forHosts.map(wantedOf), ...ofOwn, ...added]));
  }
  if (unseen.size > 0) {
    const names = [...unseen].map(({ name }) => name).join(', ');
    throw inputError(inventory.locate(['bundle', 'packages']), `bundle.packages: no repository offers ${names}`);
  }

  for (const os of new Set(builtIn.flatMap(({ imageOs }) => imageOs ?? []))) {
    const catalog = await catalogOf(parseTarget(os), { image: true });
    tell(`Fetching the packages for the image that is built on ${os}`);
    systems.push(await catalog.collect(builtIn.filter(({ imageOs }) => imageOs === os).map(wantedOf)));
  }
  return systems;
}
