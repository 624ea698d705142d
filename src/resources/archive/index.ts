import { basename, join } from 'node:path/posix';
import type { ApplyContext, CheckContext, FleetReader } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import type { Change, Resource } from '../../engine/task.js';
import { tidyPath } from '../../facts/paths.js';
import { linesOf } from '../../facts/text.js';
import { treeState } from '../../facts/tree.js';
import { sh } from '../../ssh/script.js';
import { deferredChange, followsAWrite, isRewritten } from '../compose.js';
import { directory } from '../directory.js';
import { attributeDifferences } from '../file-attributes.js';
import { stagingPath } from '../large-file.js';
import { LONG_WRITE, sha256, type Attributes } from '../replace-file.js';
import { layOut, type Items, type Layout } from './layout.js';
import { localListing } from './local.js';
import { programsFor, type Listing } from './members.js';
import { remoteArchive, remoteListing } from './remote.js';
import { unpackScript, type Due } from './unpack.js';

const LONGEST_DIFF_LINES = 200;

export interface ArchiveSpec extends Layout, Pick<Attributes, 'owner' | 'group'> {
  /** The archive on the controller. */
  readonly source?: string;
  /** In place of `source`: the archive on the host. */
  readonly remote?: string;
}

const missingPrograms: Fact<string[]> = namedFact(
  'missing unpackers',
  sh`for tool in tar gzip bzip2 xz zstd; do type -P "$tool" >&2 || echo "$tool"; done`,
  ({ stdout }) => linesOf(stdout),
);

/** What is wrong with an item on the host. It throws where setting that right would destroy a directory or leave the folder. */
function faultsOf({ path, now, ...item }: Due, { path: folder, owner, group }: ArchiveSpec): string[] {
  if (!now) return ['missing'];
  if (item.type === 'directory' && now.leadsInside) return [];
  if ((item.type === 'directory') !== (now.type === 'directory') || now.type === 'special file') {
    const found = now.type === 'symlink' ? `symlink to ${now.target}, which is not followed` : now.type;
    throw new StepError(`the archive has a ${item.type} at ${join(folder, path)}, where the host has a ${found}`, {
      hint: 'Move that away, or leave it out with `exclude`.',
    });
  }
  if (item.type !== now.type) return [`${now.type} to ${item.type}`];
  if (item.type === 'symlink') return item.target === now.target ? [] : [`target ${now.target} to ${item.target}`];
  // A directory that is there keeps its mode, as an archive for / may well name tmp/ or root/.
  if (item.type === 'directory') return attributeDifferences(now, { owner, group });
  const differences = attributeDifferences(now, { mode: item.mode, owner, group });
  return item.sha256 === now.sha256 ? differences : ['content', ...differences];
}

function diffOf(folder: string, due: readonly (Due & { faults: string[] })[]): string {
  const shown = due.slice(0, LONGEST_DIFF_LINES).map(({ path, type, target, now, faults }) => {
    const name = `${path}${type === 'directory' ? '/' : ''}`;
    return now ? `~${name}: ${faults.join(', ')}` : `+${name}${target ? ` -> ${target}` : ''}`;
  });
  const more = due.length > shown.length ? [`(and ${due.length - shown.length} more)`] : [];
  const printable = shown.map((line) => line.replace(/\p{Cc}/gu, '?'));
  return [`--- ${folder}`, `+++ ${folder}`, ...printable, ...more, ''].join('\n');
}

/** Reads an archive on the controller, and throws if it cannot be unpacked. */
export async function localItems(fleet: FleetReader, source: string, layout: Layout): Promise<Items> {
  return layOut(source, (await localListing(fleet, source)).members, layout);
}

/**
 * The content of a tar or zip file in a folder. Each item is compared with the host, and what else is there stays.
 * `install` gives the resource that installs a program which the host lacks.
 */
export function unpacked(written: ArchiveSpec, install: (packages: string[]) => Resource): Resource {
  const spec = { ...written, path: tidyPath(written.path) };
  const { path: folder, source, remote, owner, group } = spec;
  const name = source ?? remote ?? '';
  const summary = `unpack ${source ? basename(source) : name} into ${folder}`;

  /** Unpacks from the host's own archive, or from a copy that is there only meanwhile. */
  async function apply(host: ApplyContext, listing: Listing, due: readonly Due[]): Promise<void> {
    const archive = source ? await stagingPath(host, join(folder, '.provision.archive')) : name;
    if (source) await host.upload(source, archive);
    await host.run(unpackScript({ archive, isCopy: !!source, folder, listing, due, owner, group }), LONG_WRITE);
  }

  async function compare(context: CheckContext, listing: Listing): Promise<Change[]> {
    const items = layOut(name, listing.members, spec);
    const tree = await context.read(treeState(folder, [...items.keys()]));
    const due = [...items]
      .map(([path, item]) => ({ ...item, path, now: tree?.get(path) }))
      .map((item) => ({ ...item, faults: faultsOf(item, spec) }))
      .filter(({ faults }) => faults.length > 0);
    if (due.length === 0) return [];
    const writes = due
      .filter(({ type, sha256, now }) => type === 'symlink' || sha256 !== now?.sha256)
      .map((item) => [join(folder, item.path), item.sha256 ?? sha256(`-> ${item.target}`)] as const);
    const isNewAndOwned = !tree && (owner ?? group) !== undefined;
    return [
      ...(isNewAndOwned ? await directory({ path: folder, owner, group })(context) : []),
      {
        summary: `${summary}: ${due.length} of ${items.size} ${items.size > 1 ? 'items' : 'item'}`,
        diff: diffOf(folder, due),
        writes: Object.fromEntries(writes),
        apply: (host) => apply(host, listing, due),
      },
    ];
  }

  const resource: Resource = async (context) => {
    if ((source === undefined) === (remote === undefined)) throw new StepError('an archive needs source or remote');
    const lacking = async ({ format }: Pick<Listing, 'format'>): Promise<readonly Change[]> => {
      const missing = await context.read(missingPrograms);
      const needed = programsFor(format).filter((program) => missing.includes(program));
      return needed.length > 0 ? install(needed)(context) : [];
    };
    if (source) {
      const listing = await localListing(context, source);
      const changes = await compare(context, listing);
      return changes.length > 0 ? [...(await lacking(listing)), ...changes] : [];
    }

    const [archive] = await Promise.all([context.read(remoteArchive(name)), context.read(missingPrograms)]);
    // Nobody knows yet what it will write, so a service that watches anything in the folder plans a restart.
    const later = deferredChange(resource, { summary, writes: { [folder]: sha256(summary) } });
    if (archive ? await isRewritten(context, tidyPath(name)) : await followsAWrite(context)) return [later];
    if (!archive) throw new StepError(`there is no ${name} to unpack`, { hint: 'Bring it first, as with `download`.' });
    const installs = await lacking(archive);
    return installs.length > 0 ? [...installs, later] : compare(context, await remoteListing(context, archive));
  };
  return resource;
}
