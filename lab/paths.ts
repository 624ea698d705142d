import { createHash } from 'node:crypto';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const checkout = resolve(fileURLToPath(new URL('..', import.meta.url)));

// Both lie outside the checkout: a machine has one lab, and its checkouts share what was built.
const cacheRoot = resolve(process.env.PROVISION_LAB_CACHE ?? '/var/cache/provision-lab');
const stateRoot = resolve(process.env.PROVISION_LAB_STATE ?? '/var/lib/provision-lab');

export const asset = (...parts: string[]): string => join(checkout, 'lab', ...parts);
export const cachePath = (...parts: string[]): string => join(cacheRoot, ...parts);
export const statePath = (...parts: string[]): string => join(stateRoot, ...parts);

/** Starts the name of each cgroup and lock of this lab, so that they are found even when its state is gone. */
export const labId = `provision-lab-${createHash('sha256').update(stateRoot).digest('hex').slice(0, 6)}`;
