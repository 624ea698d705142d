import { missingTools } from '../../../cluster/backup/make-archive.js';
import { HOST_GUARDS } from '../../../cluster/guards.js';
import { guarded } from '../../../engine/guards.js';
import { packages } from '../../../platform/index.js';
import { lazily } from '../../../resources/compose.js';

/** A minimal install lacks them. A Db2 host outside the cluster gets them without the cluster's adoption. */
export const tarAndGzip = lazily(async ({ read }) => {
  const missing = await read(missingTools);
  return [missing.length > 0 && guarded(HOST_GUARDS, packages({ packages: missing }))];
});
