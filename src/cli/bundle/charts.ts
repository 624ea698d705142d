// Helm's charts, from a repository or a registry, as `helm pull` finds them.
import { parse } from 'yaml';
import * as z from 'zod';
import type { BlobRef, BundledChart } from '../../bundle/contents.js';
import { fetchOciChart } from '../../bundle/make/images.js';
import { Repository } from '../../bundle/make/registry.js';
import { chartKey, publicUrl } from '../../bundle/names.js';
import { StepError } from '../../engine/errors.js';
import { valueAt } from '../../inventory/data.js';
import { isOci, type Release } from '../../tasks/addons/helm/settings.js';
import { loginFor, registryEndpoint, type Making } from './sources.js';

const entrySchema = z.object({ version: z.string(), urls: z.array(z.string()).min(1), digest: z.string().optional() });
type Entry = z.output<typeof entrySchema>;

/** A large repository's index would take a gigabyte to parse, so one that is laid out as Helm writes it is cut down first. */
export function entriesIn(index: string, chart: string): Entry[] {
  const text = index.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  const start = text.indexOf(`\n  ${chart}:\n`);
  const rest = text.slice(start + 1);
  const end = rest.search(/\n(?: {2})?[^\s#-]/);
  const part = start < 0 ? text : `entries:\n${end < 0 ? rest : rest.slice(0, end)}`;
  const data: unknown = part.startsWith('{')
    ? JSON.parse(part)
    : parse(part, { schema: 'failsafe', uniqueKeys: false, logLevel: 'error' });
  const entries = valueAt(data, ['entries', chart]);
  return Array.isArray(entries) ? entries.flatMap((entry) => entrySchema.safeParse(entry).data ?? []) : [];
}

async function fromRepository(
  { downloads, inventory }: Making,
  { repo = '', chart, version = '' }: Release,
): Promise<BlobRef> {
  const base = new URL(repo);
  base.pathname = base.pathname.replace(/\/*$/, '/');
  const fetch = (path: string, sha256?: string): Promise<BlobRef> => {
    const url = new URL(path, base);
    if (!URL.canParse(path)) url.search ||= base.search;
    // The index must not send the repository's login elsewhere.
    return downloads.fetch({
      url: url.href,
      sha256,
      login: url.origin === base.origin ? loginFor(inventory, repo) : undefined,
    });
  };
  const index = (await downloads.bytes(await fetch('index.yaml'))).toString();
  let entries: Entry[];
  try {
    entries = entriesIn(index, chart);
  } catch {
    throw new StepError(`${publicUrl(repo)} is no chart repository: its index.yaml cannot be read`);
  }
  const plain = (text: string): string => text.replace(/^v|\+.*/g, '');
  const entry =
    entries.find((one) => one.version === version) ??
    entries.find((one) => plain(one.version) === version.replace(/^v/, ''));
  if (!entry) throw new StepError(`${publicUrl(repo)} has no chart ${chart} in the version ${version}`);
  return fetch(entry.urls[0] ?? '', /^(?:sha256:)?([0-9a-f]{64})$/.exec(entry.digest ?? '')?.[1]);
}

function fromRegistry(
  { downloads, inventory, web }: Making,
  { chart, version = '', plainHttp }: Release,
): Promise<BlobRef> {
  const [, host = '', path = '', digest] = /^oci:\/\/([^/]+)\/([^@]+)(?:@(.+))?$/.exec(chart) ?? [];
  const from = new Repository(web, registryEndpoint(inventory, host, plainHttp), path);
  // A tag cannot have a plus sign.
  return fetchOciChart(downloads, from, digest ?? version.replaceAll('+', '_'), `the chart ${chart} ${version}`.trim());
}

export async function fetchChart(making: Making, release: Release): Promise<BundledChart> {
  const blob = await (isOci(release.chart) ? fromRegistry : fromRepository)(making, release);
  return { ...chartKey(release), ...blob };
}
