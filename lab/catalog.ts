import { baseosRepository, osLayers } from './build/os.js';
import { publishPath } from './publish.js';

/** Builds what is missing from the cache, and serves it. A running lab picks it up at once. */
export async function refresh(force = false): Promise<void> {
  await osLayers();
  await publishPath('https://mirror.stream.centos.org/9-stream/BaseOS/x86_64/os', await baseosRepository(), force);
}
