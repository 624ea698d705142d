import { homedir } from 'node:os';
import { basename, dirname, parse, resolve } from 'node:path';
import { valueAt } from '../../inventory/data.js';
import { nonEmptyText } from '../../inventory/values.js';
import { readYamlFile } from '../../inventory/yaml-file.js';
import { fromFlag, type Dialog } from './dialog.js';
import type { DraftHost } from './draft.js';
import type { InitFlags } from './flags.js';

/** Names that many inventories have, so they tell no cluster from another. */
const GENERIC = /^(inventory|inventories|hosts|cluster|provision|tmp|)$/i;

/** The file's own name, or else its folder's, or else the first node's. */
function proposal(file: string, [node]: readonly DraftHost[]): string {
  const folder = dirname(resolve(file));
  const names = [parse(file).name, folder === homedir() ? '' : basename(folder)];
  return names.find((name) => !GENERIC.test(name)) ?? `${node?.name}-cluster`;
}

/** Undefined where a cluster may exist under another name: the hosts are in one, or the file that is replaced has none. */
export async function chooseName(
  dialog: Dialog,
  flags: InitFlags,
  nodes: readonly DraftHost[],
  file: string,
): Promise<string | undefined> {
  if (flags.name !== undefined) return fromFlag('--name', nonEmptyText, flags.name);
  if (nodes.length === 0) return undefined;
  const replaced = await readYamlFile(file).catch(() => undefined);
  const earlier = nonEmptyText.safeParse(valueAt(replaced?.data, ['name'])).data;
  const mayBeBuilt = nodes.some(({ profile }) => (profile ? profile.inCluster : valueAt(replaced?.data, ['hosts'])));
  return mayBeBuilt ? earlier : dialog.text('A name for the cluster:', nonEmptyText, earlier ?? proposal(file, nodes));
}
