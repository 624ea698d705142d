// Which of a bundle's packages a host needs.
import { Readable } from 'node:stream';
import type { BundledRepository, BundledSystem } from '../../../bundle/contents.js';
import type { Bundle } from '../../../bundle/reader.js';
import type { HostReader } from '../../../engine/context.js';
import { kernel, osRelease } from '../../../facts/system.js';
import { capabilitiesIn } from '../../offline/entry.js';
import { resolve } from '../../offline/resolve.js';
import { HELD_KUBERNETES, HELD_RUNTIME, type Package } from '../../platform.js';
import { decompressed } from '../../offline/decompress.js';
import { installedHeaders, parseHeaders } from './installed.js';
import { entryOf, fileNameOf, requestFor, type RpmEntry } from './package.js';
import { readPrimary, type Listed } from './read-repodata.js';
import { systemName } from './system.js';
import { parseEvr, rpmRules } from './version.js';
import { PRIMARY } from './write-repodata.js';

export interface Offer extends RpmEntry<Listed> {
  readonly repository: BundledRepository;
}

export type Share = { readonly offers: readonly Offer[] } | { readonly problem: string; readonly hint: string };

export interface Due {
  readonly packages: readonly Package[];
  /** The held packages may be installed or moved. */
  readonly unhold?: boolean;
  /** They are installed, and wanted again in the same version. */
  readonly reinstall?: boolean;
}

/** All hosts of a system share one reading of its lists. */
const parsed = new WeakMap<BundledSystem, Promise<Offer[]>>();

export function offersIn(bundle: Bundle, system: BundledSystem): Promise<Offer[]> {
  const read = async (repository: BundledRepository): Promise<Offer[]> => {
    const primary = repository.metadata.find(({ path }) => path === PRIMARY);
    const listed = primary ? await readPrimary(decompressed(PRIMARY, Readable.from(await bundle.bytes(primary)))) : [];
    return listed.map((header) => ({ ...entryOf(header), repository }));
  };
  const offers = parsed.get(system) ?? Promise.all(system.repositories.map(read)).then((lists) => lists.flat());
  parsed.set(system, offers);
  return offers;
}

export async function shareOf({ read }: HostReader, bundle: Bundle, due: Due): Promise<Share> {
  const [os, { architecture }] = await Promise.all([read(osRelease), read(kernel)]);
  const name = systemName(os);
  const system = bundle.system(name, architecture);
  if (!system) {
    const others = bundle.contents.systems.map((other) => `${other.os} on ${other.architecture}`).join(', ');
    return {
      problem: `the bundle has no packages for ${name} on ${architecture}${others && `, only for ${others}`}`,
      hint: `Make it again with --os ${name}${architecture === 'x86_64' ? '' : `/${architecture}`}.`,
    };
  }
  const all = await offersIn(bundle, system);
  const isHeld = (one: { name: string }): boolean =>
    !due.unhold && [...HELD_RUNTIME, ...HELD_KUBERNETES].includes(one.name);
  const offered = all.filter((offer) => !isHeld(offer));
  const needed = all.flatMap(({ needs }) => needs.flatMap(capabilitiesIn).map((need) => need.name));
  const paths = [...new Set(needed.filter((need) => need.startsWith('/')))];
  const headers = parseHeaders(await read(installedHeaders(paths)));

  const again = due.reinstall ? headers.filter((header) => due.packages.some((one) => one.name === header.name)) : [];
  const packages = due.reinstall ? again.map((header): Package => ({ name: fileNameOf(header) })) : due.packages;
  const wanted = packages.map((item) => requestFor(item, offered));
  const installed = headers.filter((header) => !again.includes(header)).map(entryOf);
  const { chosen, missing } = resolve({ rules: rpmRules, offered, installed, wanted });
  if (missing.length === 0) return { offers: chosen };

  const held = packages.filter(isHeld).map((item) => item.name);
  if (held.length > 0) {
    const hint = 'Set their versions in the inventory, and run `up`.';
    return { problem: `only provision's own tasks install or move ${held.join(', ')}`, hint };
  }
  const withVersions = (lack: string): string => {
    const versions = offered.filter((offer) => lack.startsWith(`${offer.name} `) && !lack.includes('(for '));
    return versions.length > 0
      ? `${lack} (it has ${versions.map((offer) => parseEvr(offer.version).version).join(', ')})`
      : lack;
  };
  return {
    problem: `for ${name}, the bundle lacks ${missing.map(withVersions).join(', ')}`,
    hint: 'Make it again from this inventory. A package that provision cannot foresee goes under bundle.packages.',
  };
}
