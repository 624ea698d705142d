import { existsSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import * as z from 'zod';
import { openBundle } from '../../bundle/settings.js';
import type { FleetReader } from '../../engine/context.js';
import { InputError, inputError } from '../../inventory/errors.js';
import type { Inventory, KeyPath } from '../../inventory/model.js';
import type { Fields, Findings } from '../../inventory/section.js';
import { readTextFile } from '../../inventory/text-file.js';
import { checkedText, sha256 } from '../../inventory/values.js';
import { describeFile, lackedBy } from '../bundled/lacks.js';
import { download, type PinnedUrl } from '../downloads.js';
import type { Artifact } from '../feature.js';
import { isKustomization, kustomize } from './kustomize.js';
import { keyOf, nameOf, type Manifest } from './object.js';
import { parseManifests } from './parse.js';

/** A file or folder on this machine, or a URL. */
export type Source = string | PinnedUrl;

const WEB_ADDRESS = /^https?:\/\//i;

const url = checkedText((value) => {
  if (!WEB_ADDRESS.test(value) || !URL.canParse(value)) return 'expected a URL that starts with https:// or http://';
  return new URL(value).password !== '' && 'a URL is shown in output, so it must not hold a password';
});

export function source({ localPath }: Fields): z.ZodType<Source> {
  const path = checkedText(
    (value) => WEB_ADDRESS.test(value) && 'a URL needs its checksum: write { url: ..., sha256: ... }',
  );
  return z.union([path.pipe(localPath as z.ZodType<string, string>), z.strictObject({ url, sha256 })], {
    error: 'expected a path, or { url, sha256 }',
  });
}

export function checkSource(from: Source, path: KeyPath, findings: Findings): void {
  if (typeof from === 'string' && !existsSync(from)) findings.error(path, `${from}: no such file or folder`);
}

export function sourceArtifacts(from: Source): Artifact[] {
  return typeof from === 'string' ? [] : [{ kind: 'url', name: from.url, download: from }];
}

/** A folder's YAML and JSON files at any depth, in name order, but for hidden ones. */
async function filesOf(path: string): Promise<string[]> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) return [path];
  const names = await readdir(path, { recursive: true });
  const files = names
    .filter((name) => /\.(ya?ml|json)$/i.test(name) && !name.split(sep).some((part) => part.startsWith('.')))
    .sort()
    .map((name) => join(path, name));
  // Its bases and patches are no objects to apply, and nothing tells which of several overlays is meant.
  const inner = files.find(isKustomization);
  if (inner)
    throw inputError({ file: inner }, `a kustomization counts only if its own folder is listed, and not ${path}`);
  return files;
}

async function requireBundled(urls: readonly PinnedUrl[], inventory: Inventory): Promise<void> {
  const bundle = urls.length > 0 ? await openBundle(inventory) : undefined;
  if (!bundle) return;
  const lacking = urls.filter((from) => !bundle.file(from)).map(describeFile);
  if (lacking.length > 0) throw lackedBy(bundle, lacking);
}

/** The objects of these sources, in order. Throws an InputError for a bad file, download or checksum. */
export async function loadManifests(
  sources: readonly Source[],
  { inventory }: Pick<FleetReader, 'inventory'>,
): Promise<Manifest[]> {
  await requireBundled(
    sources.filter((from) => typeof from !== 'string'),
    inventory,
  );
  const objects: Manifest[] = [];
  const origins = new Map<string, string>();
  const add = (text: string, file: string): void => {
    for (const object of parseManifests(text, file)) {
      const first = origins.get(keyOf(object));
      if (first) throw new InputError([{ at: { file }, message: `${nameOf(object)} is already defined in ${first}` }]);
      origins.set(keyOf(object), file);
      objects.push(object);
    }
  };
  for (const from of sources) {
    if (typeof from !== 'string') add(new TextDecoder().decode(await download(from, inventory)), from.url);
    else if (isKustomization(from)) add(await kustomize(from), from);
    else for (const file of await filesOf(from)) add(await readTextFile(file), file);
  }
  return objects;
}
