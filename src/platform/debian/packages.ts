import type { CheckContext } from '../../engine/context.js';
import { Refusal, StepError } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import type { Change, Resource, Write } from '../../engine/task.js';
import { parsedFile } from '../../facts/files.js';
import { file, MANAGED_NOTE } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';
import type { Package, PackagesSpec } from '../platform.js';
import { APT_GET, aptShell, LOCK_SECONDS, simulated } from './apt.js';
import { debianName, dpkgState, fitsVersion, lacksDocs, type DpkgState } from './dpkg.js';
import { holdProblems, pinProblems, preferenceFiles } from './holds.js';
import { fromSources } from './online.js';
import { holdInstalled, transaction, type Transaction } from './transaction.js';
import { HELD, vendorsOf, type Vendor } from './vendors.js';

/** What one transaction is to do. */
export interface Order extends Pick<Transaction, 'held' | 'unstarted' | 'mayRemove' | 'hint'> {
  readonly state: DpkgState;
  /** To be installed, or moved to their version. */
  readonly added: readonly Package[];
  /** To be unpacked once more. */
  readonly again: readonly string[];
  readonly options: readonly string[];
  /** Those whose sources must work. */
  readonly vendors: readonly Vendor[];
}

/** Where packages come from. It gives a change the means to carry out its order, or refuses. */
export type Supply = (context: CheckContext, order: Order, change: Omit<Write, 'apply'>) => Promise<Write>;

/** apt reads a final `-` as "remove", and a `/` as the start of a release. */
const NAME = /^[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9-]+)?$/;

const UNITS: Readonly<Partial<Record<string, string[]>>> = {
  'containerd.io': ['containerd.service'],
  'docker-ce': ['docker.service', 'docker.socket'],
  kubelet: ['kubelet.service'],
};

/** A host has one time daemon at most, and this one has nothing to lose. */
const TIMESYNCD = 'systemd-timesyncd';
const TIME_DAEMONS = ['chrony', 'ntp', 'ntpsec', 'openntpd'];

const hasAppArmor = parsedFile('whether AppArmor is on', '/sys/module/apparmor/parameters/enabled', (text) =>
  text.startsWith('Y'),
);

// On Ubuntu, needrestart restarts services after every unattended upgrade. It spares only Docker by itself.
const spareFromNeedrestart = file({
  path: '/etc/needrestart/conf.d/provision.conf',
  content: `# ${MANAGED_NOTE}\n$nrconf{override_rc}{qr(^(containerd|kubelet)\\.service$|^provision-job-)} = 0;\n`,
});

function describe({ name, version }: Package): string {
  return version === undefined ? name : `${name} ${version}`;
}

const namesOf = (packages: readonly Package[]): string[] => packages.map(({ name }) => name);

export function aptPackages(spec: PackagesSpec, supply = fromSources): Resource {
  return async (context) => {
    const state = await context.read(dpkgState);
    if (!state) throw new StepError('this host has no apt');
    const wanted = spec.packages.map((item) => debianPackage(typeof item === 'string' ? { name: item } : item, state));
    if (spec.state === 'absent') return removal(context, namesOf(wanted), state);
    // Where the kernel has AppArmor on, containers do not start without its parser.
    const needsParser = spec.unhold && namesOf(wanted).includes('containerd.io') && !state.installed.has('apparmor');
    if (needsParser && (await context.read(hasAppArmor))) wanted.push({ name: 'apparmor' });
    const isOurs = spec.unhold && !spec.keepTheirs && state.installed.has('needrestart');
    const changes = await Promise.all([
      installation(context, wanted, state, spec, supply),
      isOurs ? spareFromNeedrestart(context) : [],
    ]);
    return changes.flat();
  };
}

function debianPackage({ name, version }: Package, { architecture }: DpkgState): Package {
  if (NAME.test(name)) return { name: debianName(name.replace(`:${architecture}`, '')), version };
  throw new StepError(`${JSON.stringify(name)} cannot be the name of a package on this host`, {
    hint: 'apt takes names in lower case, and neither paths nor capabilities as dnf does.',
  });
}

function isMet({ name, version }: Package, { installed }: DpkgState): boolean {
  const found = installed.get(name);
  if (found) return !found.unfinished && fitsVersion(found.version, version);
  return version === undefined && [...installed.values()].some(({ provides }) => provides.includes(name));
}

function refuse(problems: readonly string[]): void {
  if (problems.length > 0) throw new Refusal(problems.join('\n'));
}

async function installation(
  context: CheckContext,
  wanted: readonly Package[],
  state: DpkgState,
  spec: PackagesSpec,
  supply: Supply,
): Promise<Change[]> {
  const { installed } = state;
  const held = spec.unhold ? vendorsOf(namesOf(wanted)).flatMap((vendor) => vendor.held) : [];
  const due = wanted.filter((item) => !isMet(item, state));
  const whole = wanted.filter((item) => spec.docs && installed.has(item.name) && !due.includes(item));
  const lacking = await Promise.all(whole.map(({ name }) => context.read(lacksDocs(name))));
  const stripped = whole.filter((_, index) => lacking[index]);
  const isOnlyUnfinished = ({ name, version }: Package): boolean =>
    installed.has(name) && fitsVersion(installed.get(name)?.version ?? '', version);
  const [unfinished, missing] = [due.filter(isOnlyUnfinished), due.filter((item) => !isOnlyUnfinished(item))];

  if (missing.length > 0) {
    const theirs = state.held.filter((name) => !held.includes(name));
    refuse([...holdProblems(theirs, namesOf(missing)), ...pinProblems(await context.read(preferenceFiles), missing)]);
  }
  const replaces = installed.has(TIMESYNCD) && namesOf(missing).some((name) => TIME_DAEMONS.includes(name));

  const order = (names: readonly string[], added: readonly Package[], again: readonly string[]): Order => {
    const vendors = spec.unhold ? vendorsOf(names) : [];
    // A hold that keeps a recommended package away is the owner's.
    const isKeptAway = (name: string): boolean =>
      state.held.includes(name) && !installed.has(name) && !names.includes(name);
    const ours = vendors.flatMap((vendor) => vendor.held).filter((name) => !isKeptAway(name));
    const withDocs = spec.docs ? ['-o', 'Dpkg::Options::=--path-include=/usr/share/*'] : [];
    return {
      ...{ state, added, again, vendors, hint: spec.hint },
      options: ['--fix-broken', '--allow-downgrades', ...withDocs],
      // Unpacking a package again would lift the owner's hold.
      held: [...ours, ...again.filter((name) => state.held.includes(name))],
      unstarted: spec.unhold ? names.flatMap((name) => UNITS[name] ?? []) : [],
      mayRemove: replaces ? [TIMESYNCD] : [],
    };
  };

  const changes: Change[] = [];
  if (due.length > 0) {
    const parts = [
      missing.length > 0 &&
        `install ${missing.map(describe).join(', ')}${replaces ? `, which replaces ${TIMESYNCD}` : ''}`,
      unfinished.length > 0 && `finish the interrupted install of ${namesOf(unfinished).join(', ')}`,
    ];
    const [summary, names] = [parts.filter(Boolean).join(', and '), namesOf(due)];
    const damaged = namesOf(unfinished).filter((name) => installed.get(name)?.damaged);
    changes.push(await supply(context, order(names, missing, damaged), { summary, packages: names, affects: names }));
  }
  if (stripped.length > 0) {
    const names = namesOf(stripped);
    const summary = `reinstall ${names.join(', ')}, with documentation`;
    changes.push(await supply(context, order(names, [], names), { summary, packages: names, affects: names }));
  }
  // The transaction holds the packages of the makers that it installs from.
  const covered = vendorsOf(namesOf(due)).flatMap((vendor) => vendor.held);
  const loose = held.filter((name) => installed.get(name)?.held === false && !covered.includes(name));
  if (loose.length > 0 && !spec.keepTheirs) {
    const script = sh`${aptShell}; ${holdInstalled(loose)}`;
    const apply: Change['apply'] = ({ run }) => run(script, { timeoutSeconds: LOCK_SECONDS + 60 });
    changes.push({ summary: `hold ${loose.join(', ')}`, affects: loose, apply });
  }
  return changes;
}

/** All that would go. It is only the packages themselves while apt cannot tell, as after an interrupted dpkg. */
function goingWith(names: readonly string[]): Fact<string[]> {
  const script = sh`${APT_GET} -s --allow-change-held-packages remove -- ${names}`;
  const options = { codes: [0, 100], slow: true, timeoutSeconds: 300 };
  return namedFact(`removal of ${names.join(', ')}`, script, ({ stdout }) => simulated(stdout, 'Remv'), options);
}

async function removal({ read }: CheckContext, wanted: readonly string[], state: DpkgState): Promise<Change[]> {
  const names = wanted.filter((name) => state.installed.has(name));
  if (names.length === 0) return [];
  const dependents = (await read(goingWith(names))).filter((name) => !names.includes(name));
  const all = [...names, ...dependents];
  const theirs = state.held.filter((name) => !HELD.includes(name));
  refuse(holdProblems(theirs, all));
  const summary = `remove ${names.join(', ')}${dependents.length > 0 ? `, and with that ${dependents.join(', ')}` : ''}`;
  const held = all.filter((name) => state.held.includes(name));
  const apply: Change['apply'] = (host) => transaction(host, { words: ['remove', '--', names], held, mayRemove: all });
  return [{ summary, packages: all, affects: all, apply }];
}
