// What `provision bundle --list` shows.
import { blobsOfImage, totalSize, type BlobRef, type Contents } from '../../bundle/contents.js';
import type { Bundle } from '../../bundle/reader.js';
import { inMb } from '../../engine/transfer.js';
import { headings, paragraphs, table, type Line } from '../../report/lines.js';
import { count } from '../../report/words.js';

const digestOf = ({ sha256 }: BlobRef): string => `sha256:${sha256}`;
const sized = (blob: BlobRef): { digest: string; size: number } => ({ digest: digestOf(blob), size: blob.size });
const sizeOf = (bytes: number): string => (bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} kB` : inMb(bytes));

type Item = { readonly digest: string; readonly size: number };

export interface Listing extends Item, Pick<Contents, 'created' | 'provision'> {
  readonly file: string;
  readonly format: number;
  readonly kubernetes?: string;
  readonly systems: readonly string[];
  readonly packages: readonly (Item & Record<'system' | 'repository' | 'name' | 'version' | 'architecture', string>)[];
  readonly keys: readonly (Item & { readonly url: string })[];
  readonly images: readonly (Item & { readonly name: string; readonly architectures: readonly string[] })[];
  readonly charts: readonly (Item & { readonly repo?: string; readonly chart: string; readonly version: string })[];
  readonly files: readonly (Item & { readonly url: string })[];
}

export function listingOf({ path, sha256, contents }: Bundle): Listing {
  const repositories = contents.systems.flatMap(({ os, architecture, repositories: own }) =>
    own.map((repository) => ({ ...repository, system: `${os}/${architecture}` })),
  );
  const keys = new Map(repositories.flatMap((one) => one.keys).map((key) => [key.url + key.sha256, key]));
  return {
    file: path,
    format: contents.version,
    digest: `sha256:${sha256}`,
    size: totalSize(contents.blobs),
    created: contents.created,
    provision: contents.provision,
    kubernetes: contents.kubernetes?.version,
    systems: contents.systems.map(({ os, architecture }) => `${os}/${architecture}`),
    packages: repositories.flatMap(({ system, id, packages }) =>
      packages.map((one) => {
        const { name, version, architecture } = one;
        return { system, repository: id, name, version, architecture, ...sized(one) };
      }),
    ),
    keys: [...keys.values()].map((key) => ({ url: key.url, ...sized(key) })),
    images: contents.images.map((image) => ({
      name: image.name,
      architectures: image.platforms.map(({ architecture }) => architecture),
      digest: digestOf(image.root),
      size: totalSize(blobsOfImage(image)),
    })),
    charts: contents.charts.map((one) => ({ repo: one.repo, chart: one.chart, version: one.version, ...sized(one) })),
    files: contents.files.map((file) => ({ url: file.url, ...sized(file) })),
  };
}

export function summaryLines(listing: Listing): Line[] {
  const { file, size, kubernetes, systems, packages, images, charts, files } = listing;
  const parts = Object.entries({ package: packages, image: images, chart: charts, file: files });
  return table([
    ['Bundle', `${file}, ${sizeOf(size)}, format ${listing.format}`],
    ['Made', `${listing.created}, by provision ${listing.provision}`],
    ['Digest', listing.digest],
    ...(kubernetes ? [['Kubernetes', kubernetes]] : []),
    ...(systems.length > 0 ? [['Systems', systems.join(', ')]] : []),
    ['Holds', parts.map(([noun, items]) => count(items.length, noun)).join(', ')],
  ]);
}

function section<T extends Item>(titles: string[], items: readonly T[], cells: (item: T) => string[]): Line[] {
  const rows = items.map((item) => [...cells(item), sizeOf(item.size), item.digest]);
  return rows.length > 0 ? table([headings(...titles, 'SIZE', 'DIGEST'), ...rows]) : [];
}

export function listingLines(listing: Listing): Line[] {
  const { packages, keys, images, charts, files } = listing;
  return [
    ...summaryLines(listing),
    ...paragraphs(
      section(['IMAGE', 'FOR'], images, ({ name, architectures }) => [name, architectures.join(', ')]),
      section(['CHART', 'VERSION'], charts, ({ repo, chart, version }) => [
        repo ? `${chart} of ${repo}` : chart,
        version,
      ]),
      section(['FILE'], files, ({ url }) => [url]),
      section(['SIGNING KEY'], keys, ({ url }) => [url]),
      section(['PACKAGE', 'VERSION', 'FOR', 'FROM'], packages, (one) => [
        one.name,
        one.version,
        one.system,
        one.repository,
      ]),
    ),
  ];
}
