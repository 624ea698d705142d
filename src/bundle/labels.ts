import { blobsOfImage, type BlobRef, type Contents } from './contents.js';

/** What the blobs are a part of, as an administrator knows it. */
export function labelsOf({ systems, images, files, charts }: Contents, blobs: readonly BlobRef[]): string[] {
  const sums = new Set(blobs.map(({ sha256 }) => sha256));
  const isHit = ({ sha256 }: BlobRef): boolean => sums.has(sha256);
  const repositories = systems.flatMap((system) => system.repositories);
  const labels = [
    ...repositories.flatMap(({ id, keys, metadata, packages }) => [
      ...keys.filter(isHit).map(() => `the key of the repository ${id}`),
      ...metadata.filter(isHit).map(() => `the metadata of the repository ${id}`),
      ...packages.filter(isHit).map(({ name, version }) => `the package ${name} ${version}`),
    ]),
    ...images
      .filter((image) => [...blobsOfImage(image), image.wrapper ?? image.root].some(isHit))
      .map(({ name }) => `the image ${name}`),
    ...files.filter(isHit).map(({ url }) => `the file ${url}`),
    ...charts.filter(isHit).map(({ chart }) => `the chart ${chart}`),
  ];
  return [...new Set(labels)];
}
