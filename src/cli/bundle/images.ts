import pLimit from 'p-limit';
import type { Architecture } from '../../bundle/contents.js';
import { Images, type FoundImage } from '../../bundle/make/images.js';
import { fullImageName, parseImage } from '../../bundle/names.js';
import { failureOf, StepError } from '../../engine/errors.js';
import { imageRepository, type Making } from './sources.js';

const AT_ONCE = 4;

/** Reads each image's manifests. All that cannot be had are reported together, before any layer is fetched. */
export async function findImages(
  making: Making,
  written: readonly string[],
  architectures: readonly Architecture[],
): Promise<FoundImage[]> {
  const images = new Images(making.downloads, (name) => imageRepository(making, name));
  const find = async (name: string): Promise<FoundImage[]> => {
    if (parseImage(name).registry === 'localhost') {
      making.warn(`${name} is in no registry, so it is left out`);
      return [];
    }
    const found = await images.find(name, architectures);
    const lacking = architectures.filter((one) => !found.image.platforms.some((has) => has.architecture === one));
    const fault = `the image ${name} is not built for ${lacking.join(' or ')}`;
    if (lacking.length === architectures.length) throw new StepError(fault);
    if (lacking.length > 0) making.warn(`${fault}, so it cannot run on those hosts`);
    return [found];
  };
  if (written.length > 0) making.tell("Reading the images' manifests");
  const limit = pLimit(AT_ONCE);
  const results = await Promise.allSettled(
    [...new Set(written.map(fullImageName))].sort().map((name) => limit(find, name)),
  );
  const faults = results.flatMap((result) => (result.status === 'rejected' ? failureOf(result.reason).message : []));
  if (faults.length > 1) throw new StepError([`${faults.length} images cannot be had:`, ...faults].join('\n  '));
  return results.flatMap((result) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  });
}
