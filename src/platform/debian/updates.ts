import type { HostReader, HostWriter } from '../../engine/context.js';
import { lastLines, StepError } from '../../engine/errors.js';
import { namedFact, type Fact, type FactOutput } from '../../engine/fact.js';
import { wordsOf } from '../../facts/text.js';
import { sh, type Script } from '../../ssh/script.js';
import type { Unrated, UpdateScope } from '../platform.js';
import { afterWaiting, APT_GET, aptShell, LOCK_SECONDS, simulated, updateLists } from './apt.js';
import { sourceFaults } from './failures.js';
import { refreshLists } from './lists.js';
import { download, transaction } from './transaction.js';
import { HELD, VENDORS } from './vendors.js';

/** Only an update that went well leaves it, whereas apt's own files also change when one fails. */
const STAMP = '/var/cache/provision/apt-lists';
const LISTS_LAST_MINUTES = 360;
export const UPDATE_FAILED = 'The update failed.';
const SIMULATION = '-- simulation --';

const listsAreFresh = sh`[ -n "$(find ${STAMP} -mmin -${LISTS_LAST_MINUTES} 2>/dev/null)" ] &&
  [ -z "$(find /etc/apt -newer ${STAMP} -print -quit)" ] && compgen -G '/var/lib/apt/lists/*Packages*' >/dev/null`;

/** Updates the lists if they are missing, old, or older than the sources. It fills apt's cache, and no more. */
export function freshLists(always: boolean): Script {
  const update = sh`rm -f ${STAMP}
    if ${updateLists}; then mkdir -p /var/cache/provision; : >${STAMP}; else echo ${UPDATE_FAILED}; fi`;
  return always ? update : sh`if ! { ${listsAreFresh}; }; then ${update}; fi`;
}

const pin = (names: string, release: string, priority: number): string =>
  `Package: ${names}\nPin: release ${release}\nPin-Priority: ${priority}\n\n`;

// Below the 100 of what is installed, a source still offers new dependencies, but no update. Security sources keep the
// priority that the owner's pins give them, and so do the sources that those pins shut out or put above all others.
const onlySecurity = sh`
  apt-cache policy | awk '/^ *-?[0-9]+ / { priority = $1 }
    /^ +release .*[oa]=/ && (/[ ,]a=(now|[^,]*-security)(,|$)/ || priority < 100 || priority > 1000) {
      sub(/^ +/, ""); print "Package: *\nPin: " $0 "\nPin-Priority: " priority "\n" }'
  printf %s ${pin('*', '*', 1)}`;

/** Pins for one run of apt, in front of the owner's. They keep provision's packages even on a host that holds none. */
function preferences({ securityOnly }: UpdateScope): Script {
  return sh`{
    printf %s ${pin(HELD.join(' '), 'a=now', 30_000)}
    ${securityOnly ? onlySecurity : []}
    [ ! -e /etc/apt/preferences ] || cat /etc/apt/preferences
  } >"$scratch/preferences"`;
}

// Unlike dist-upgrade this removes nothing, and unlike a plain upgrade it brings a new kernel.
const UPGRADE = sh`-o Dir::Etc::Preferences="$scratch/preferences" --with-new-pkgs upgrade`;

interface Pending {
  readonly name: string;
  /** Such as `Debian-Security:12/stable-security`. */
  readonly origins: string;
}

type Listing =
  | {
      readonly names: readonly string[];
      readonly keptBack: readonly string[];
      readonly pending: readonly Pending[];
      readonly hasSecuritySource: boolean;
    }
  | { readonly problem: string };

function parseListing({ code, stdout, stderr }: FactOutput): Listing {
  const [refreshed = '', plan = ''] = stdout.split(SIMULATION);
  const faults = sourceFaults(refreshed);
  // No update is taken from these two, so their expired key must not keep a security fix away.
  const matters = faults.length === 0 || faults.some(({ url }) => !VENDORS.some(({ layout }) => layout.test(url)));
  if (refreshed.includes(UPDATE_FAILED) && matters) return { problem: afterWaiting(refreshed) };
  if (code !== 0) return { problem: stderr || plan };
  const pending = [...plan.matchAll(/^Inst (\S+) (?:\[\S+\] )?\(\S+ (.*?) ?\[\w+\]\)/gm)].map(
    ([, name = '', origins = '']) => ({ name, origins }),
  );
  const keptBack = wordsOf(/have been kept back:\n((?: .*\n)+)/.exec(plan)?.[1] ?? '');
  return {
    // What an interrupted run has unpacked needs only to be configured.
    names: [...new Set([...pending.map(({ name }) => name), ...simulated(plan, 'Conf')])],
    keptBack: keptBack.filter((name) => !HELD.includes(name)),
    pending,
    hasSecuritySource: /^ +release .*\ba=[^,]*-security\b/m.test(plan),
  };
}

export function availableUpdates(scope: UpdateScope): Fact<Listing> {
  const script = sh`
    ${aptShell}
    ${freshLists(scope.refresh === true)}
    echo ${SIMULATION}
    ${preferences(scope)}
    apt-cache policy && ${APT_GET} -s --fix-broken ${UPGRADE}`;
  const name = scope.securityOnly ? "apt's security updates" : "apt's updates";
  return namedFact(name, script, parseListing, { codes: 'any', slow: true, timeoutSeconds: LOCK_SECONDS + 600 });
}

export async function aptUpgrade(host: HostWriter, scope: UpdateScope): Promise<void> {
  const notes = await refreshLists(host, []);
  await transaction(host, { prepare: preferences(scope), words: ['--fix-broken', UPGRADE], notes });
}

export function aptDownloadUpdates(host: HostWriter, scope: UpdateScope): Promise<void> {
  return download(host, { prepare: preferences(scope), words: ['--fix-broken', UPGRADE] });
}

/** apt knows a security fix only by its source. Vendors have no such source, and a host may lack the OS's. */
export async function unratedUpdates({ read }: HostReader): Promise<Unrated> {
  const listing = await read(availableUpdates({ refresh: true }));
  if ('problem' in listing) throw new StepError('cannot list the updates', { output: lastLines(listing.problem) });
  const { pending, hasSecuritySource } = listing;
  const isRated = ({ origins }: Pending): boolean =>
    hasSecuritySource && /(^|, )(Debian|Ubuntu)|-security/.test(origins);
  const unrated = pending.filter((one) => !isRated(one));
  return {
    repositories: [...new Set(unrated.map(({ origins }) => origins || 'a source without a name'))],
    names: unrated.map(({ name }) => name),
    concernsOs: !hasSecuritySource,
    hint: "This host has no source whose suite ends in -security. Add the OS's, or run without --security to install every update.",
  };
}
