// What a release is to be, read from this machine: its chart, its values, and a digest of both.
import { existsSync } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Scalar } from 'yaml';
import type { FleetReader } from '../../../engine/context.js';
import { isMapping, mapLeaves, merge, valueAt, type Mapping } from '../../../inventory/data.js';
import { InputError, inputError } from '../../../inventory/errors.js';
import { Secret } from '../../../inventory/secret.js';
import { describeFileError, readTextFile } from '../../../inventory/text-file.js';
import { parseYaml } from '../../../inventory/yaml-file.js';
import { sha256 } from '../../../resources/replace-file.js';
import { ignoredBy } from './ignore.js';
import { helmSettings, isLocal, type Release } from './settings.js';

/** Helm keeps a chart in a Secret of at most 1 MB, compressed, so no larger one can work. */
const LARGEST_CHART_BYTES = 20_000_000;

export interface Wanted extends Release {
  /** All its values. Secrets are still Secrets. */
  readonly merged: Mapping;
  /** A local chart's files by name. An archive is one file, whose name is empty. */
  readonly files?: ReadonlyMap<string, Buffer>;
}

/** The files that Helm would take from a chart's folder. */
async function namesIn(chart: string): Promise<string[]> {
  if (!existsSync(join(chart, 'Chart.yaml'))) throw new Error('it has no Chart.yaml, so it is no chart');
  const rules = join(chart, '.helmignore');
  const isIgnored = ignoredBy(existsSync(rules) ? await readFile(rules, 'utf8') : '');
  const below = async (folder: string): Promise<string[]> => {
    const names: string[] = [];
    for (const entry of await readdir(join(chart, folder))) {
      const name = posix.join(folder, entry);
      const isFolder = (await stat(join(chart, name)).catch(() => undefined))?.isDirectory() ?? false;
      if (entry !== '.git' && !isIgnored(name, isFolder)) names.push(...(isFolder ? await below(name) : [name]));
    }
    return names;
  };
  return below('');
}

async function chartFiles(path: string): Promise<Map<string, Buffer>> {
  const isFolder = (await stat(path)).isDirectory();
  const names = isFolder ? await namesIn(path) : [''];
  const files = new Map<string, Buffer>();
  let size = 0;
  for (const name of names.sort()) {
    const found = await stat(join(path, name));
    if (!found.isFile()) continue;
    if ((size += found.size) > LARGEST_CHART_BYTES) throw new Error('the chart is larger than the limit of 20 MB');
    files.set(name, await readFile(join(path, name)));
  }
  if (!isFolder && files.get('')?.subarray(0, 2).toString('hex') !== '1f8b')
    throw new Error("expected a chart's folder, or the archive that `helm package` makes");
  return files;
}

/** Helm reads YAML 1.1, in which a bare `yes` or `off` is a boolean, 0644 is octal and 1_000 is a number. */
function asHelmReads({ value, source, type, tag }: Scalar.Parsed): unknown {
  if (type !== 'PLAIN' || tag) return value;
  if (/^(y|Y|yes|Yes|YES|on|On|ON)$/.test(source)) return true;
  if (/^(n|N|no|No|NO|off|Off|OFF)$/.test(source)) return false;
  if (!/^[-+]?\d[\d_]*$/.test(source)) return value;
  const digits = source.replaceAll('_', '');
  return parseInt(digits, /^[-+]?0[0-7]+$/.test(digits) ? 8 : 10);
}

async function valuesIn(path: string): Promise<unknown> {
  const { data, duplicates, ansibleTags } = parseYaml(await readTextFile(path), path, asHelmReads);
  if (duplicates.length + ansibleTags.length > 0) throw new InputError([...duplicates, ...ansibleTags]);
  if (data !== null && !isMapping(data)) throw inputError({ file: path }, 'expected a mapping of values');
  return data ?? {};
}

async function load(release: Release): Promise<Wanted> {
  const fromFiles = await Promise.all(release.valuesFiles.map(valuesIn));
  const merged = [...fromFiles, release.values, release.secretValues].reduce(merge, {}) as Mapping;
  if (!isLocal(release)) return { ...release, merged };
  const files = await chartFiles(release.chart).catch((error: unknown) => {
    throw inputError({ file: release.chart }, describeFileError(error));
  });
  return { ...release, merged, files };
}

/** Throws an InputError for a bad chart or file of values. */
export function loadReleases({ inventory }: Pick<FleetReader, 'inventory'>): Promise<Wanted[]> {
  return Promise.all(inventory.get(helmSettings).map(load));
}

export function revealed({ merged }: Wanted): Mapping {
  return mapLeaves(merged, (leaf) => (leaf instanceof Secret ? leaf.reveal() : leaf)) as Mapping;
}

function sorted(_: string, value: unknown): unknown {
  return isMapping(value)
    ? Object.fromEntries(
        Object.keys(value)
          .sort()
          .map((key) => [key, valueAt(value, [key])]),
      )
    : value;
}

/**
 * The description that a revision gets. Unlike a label, the next revision does not inherit it, so an upgrade or a rollback
 * by hand shows. A chart is never rendered to decide, as it may make random values.
 */
export function descriptionOf(wanted: Wanted): string {
  const { chart, repo, version, files } = wanted;
  const origin = files ? [...files].map(([name, content]) => [name, sha256(content)]) : [repo, chart, version];
  return `provision ${sha256(JSON.stringify([origin, revealed(wanted)], sorted)).slice(0, 32)}`;
}

/** A local chart as a gzipped tar file with one folder, as Helm takes it. */
export async function chartArchive({ chart, files = new Map<string, Buffer>() }: Wanted): Promise<Buffer> {
  const { create } = await import('tar');
  return (
    files.get('') ??
    buffer(
      create(
        { gzip: true, cwd: chart, follow: true, portable: true, prefix: 'chart' },
        [...files.keys()].map((name) => `./${name}`),
      ),
    )
  );
}
