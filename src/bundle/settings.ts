import * as z from 'zod';
import type { FleetReader } from '../engine/context.js';
import type { Inventory } from '../inventory/model.js';
import { section, withSettings } from '../inventory/section.js';
import { checkedText, oneOrList } from '../inventory/values.js';
import { Bundle } from './reader.js';

export interface BundleSettings {
  /** The bundle that runs take everything from. Without one, they use the network. */
  readonly file?: string;
  /** What `provision bundle` adds to all that it finds by itself. */
  readonly images: readonly string[];
  readonly packages: readonly string[];
}

const imageName = checkedText(
  (value) =>
    !/^\w[\w.:/@-]*$/.test(value) && `"${value}" is not an image name such as registry.example.com/team/app:1.0`,
);
const packageName = checkedText((value) => !/^\w[\w.+-]*$/.test(value) && `"${value}" is not a package's name`);

export const bundleSettings = section<BundleSettings>('bundle', ({ localPath }) =>
  z
    .union([
      localPath.transform((file) => ({ file, images: [], packages: [] })),
      z.strictObject({
        file: localPath.optional().describe('The bundle to install from'),
        images: oneOrList(imageName).default([]).describe('More images to put into the bundle and onto every node'),
        packages: oneOrList(packageName).default([]).describe('More packages to put into the bundle'),
      }),
    ])
    .prefault({})
    .describe('The file from `provision bundle` to install from, or a mapping with `file`, `images` and `packages`'),
);

/** The inventory with another `bundle.file`, as `--bundle` asks, or with none. */
export function withBundle(inventory: Inventory, file: string | undefined): Inventory {
  return withSettings(inventory, bundleSettings, { ...inventory.get(bundleSettings), file });
}

/** Opens it anew. Within a run, `bundleOf` does that once. */
export async function openBundle(inventory: Inventory): Promise<Bundle | undefined> {
  const { file } = inventory.get(bundleSettings);
  return file === undefined ? undefined : Bundle.open(file);
}

const openForRun = ({ inventory }: FleetReader): Promise<Bundle | undefined> => openBundle(inventory);

/** Undefined for a run that uses the network. */
export function bundleOf(fleet: FleetReader): Promise<Bundle | undefined> {
  return fleet.once(openForRun);
}
