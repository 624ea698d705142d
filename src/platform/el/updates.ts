import type { HostReader, HostWriter } from '../../engine/context.js';
import { lastLines, StepError } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { HELD_KUBERNETES, HELD_RUNTIME, type Unrated, type UpdateScope } from '../platform.js';
import { CORE_PACKAGES } from './boot.js';
import { filterAsync } from './dnf.js';
import { packageManager, transaction } from './transaction.js';

const EXCLUDE_HELD = [...HELD_RUNTIME, ...HELD_KUBERNETES].map((name) => `--exclude=${name}`);
const OS_REPOSITORY = /baseos|appstream|^(base|updates)$/i;
const SLOW = { codes: 'any', slow: true, timeoutSeconds: 900 } as const;

function optionsFor({ refresh, securityOnly }: UpdateScope): string[] {
  // yum has no --refresh.
  return [
    ...EXCLUDE_HELD,
    ...(refresh ? ['--setopt=*.metadata_expire=0'] : []),
    ...(securityOnly ? ['--security'] : []),
  ];
}

interface Pending {
  readonly name: string;
  readonly repository: string;
}

type Listing =
  { readonly names: readonly string[]; readonly pending: readonly Pending[] } | { readonly problem: string };

export function availableUpdates(scope: UpdateScope): Fact<Listing> {
  return namedFact(
    scope.securityOnly ? 'available security updates' : 'available updates',
    packageManager(['-q', 'check-update', optionsFor(scope)]),
    ({ code, stdout, stderr }) => {
      const rows = code === 100 ? [...stdout.matchAll(/^(\S+)\.\w+\s+\d\S*\s+(\S+)\s*$/gm)] : [];
      if (code !== 0 && rows.length === 0) return { problem: stderr || stdout };
      const pending = rows.map(([, name = '', repository = '']) => ({ name, repository }));
      return { names: [...new Set(pending.map(({ name }) => name))], pending };
    },
    SLOW,
  );
}

export function dnfUpdate(host: HostWriter, scope: UpdateScope): Promise<void> {
  return transaction(host, ['update', optionsFor(scope)]);
}

export function dnfDownloadUpdates(host: HostWriter, scope: UpdateScope): Promise<void> {
  return transaction(host, ['--downloadonly', 'update', optionsFor(scope)]);
}

/** Whether a repository, or else any of them, has an advisory about a package of this host. */
function hasAdvisories(repository?: string): Fact<boolean> {
  const only = repository === undefined ? [] : ['--disablerepo=*', `--enablerepo=${repository}`];
  return namedFact(
    `advisories of ${repository ?? 'all repositories'}`,
    packageManager(['-q', only, 'updateinfo', 'list', 'all']),
    ({ stdout }) => /\s(\S*\/Sec\.|security|bugfix|enhancement)\s/.test(stdout),
    { ...SLOW, codes: [0] },
  );
}

/** `--security` finds nothing, and succeeds, in a repository without advisories. CentOS publishes none. */
export async function unratedUpdates({ read }: HostReader): Promise<Unrated> {
  const listing = await read(availableUpdates({ refresh: true }));
  if ('problem' in listing) throw new StepError('cannot list the updates', { output: lastLines(listing.problem) });
  const all = [...new Set(listing.pending.map(({ repository }) => repository))];
  const repositories = await filterAsync(all, async (id) => !(await read(hasAdvisories(id))));
  const names = listing.pending.flatMap(({ name, repository }) => (repositories.includes(repository) ? name : []));
  const concernsOs =
    repositories.some((id) => OS_REPOSITORY.test(id)) ||
    names.some((name) => CORE_PACKAGES.includes(name)) ||
    // A mirror's id may be anything.
    (all.length > 0 && repositories.length === all.length && !(await read(hasAdvisories())));
  return { repositories, names: [...new Set(names)], concernsOs };
}
