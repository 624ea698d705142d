import type { CheckContext } from '../../engine/context.js';
import { lastLines, StepError } from '../../engine/errors.js';
import { namedFact, type Fact, type FactOutput } from '../../engine/fact.js';
import type { Change, Resource, Write } from '../../engine/task.js';
import { linesOf, wordsOf } from '../../facts/text.js';
import { sh, type Script, type ScriptPart } from '../../ssh/script.js';
import { meetsVersion, type Package, type PackagesSpec, type Versions } from '../platform.js';
import { DOCKER_REPO, KUBERNETES_REPO } from './repositories.js';
import { transaction } from './transaction.js';

/**
 * rpm may report a damaged database and still exit 0, or exit 1 as it does for a package that is not installed. A query
 * needs `--nosignature`, or rpm reports errors for each package whose signing key has expired.
 */
export function rpmQuery<T>(name: string, script: Script, parse: (output: FactOutput) => T, codes = [0]): Fact<T> {
  const checked = (output: FactOutput): T => {
    if (!/^error: (?!file .*: (No such file|Not a directory))/m.test(output.stderr)) return parse(output);
    throw new StepError(`cannot read ${name}: rpm reports errors`, {
      output: lastLines(output.stderr),
      hint: 'If its database is damaged, back up /var/lib/rpm and run `rpm --rebuilddb`.',
    });
  };
  return namedFact(name, script, checked, { codes, slow: true, buffered: true });
}

/** Other families have an rpm program too, but it does not manage them. */
export const rpmPackages: Fact<Versions | undefined> = rpmQuery(
  'installed packages',
  sh`
    { command -v dnf || command -v yum || rpm -q rpm; } &>/dev/null || exit 3
    rpm -qa --nodigest --nosignature --qf '%{NAME} %{VERSION}\n'`,
  ({ code, stdout }) =>
    code === 3 ? undefined : new Map(linesOf(stdout).map((line) => wordsOf(line) as [string, string])),
  [0, 3],
);

/** For what is no plain package name: a capability, a path, or name-version-release. */
export function isProvided(name: string): Fact<boolean> {
  const script = sh`rpm -q --nosignature -- ${name} || rpm -q --nosignature --whatprovides -- ${name}`;
  return rpmQuery(`provider of ${name}`, script, ({ code }) => code === 0, [0, 1]);
}

export function lacksDocs(name: string): Fact<boolean> {
  const script = sh`rpm -q --nosignature --state --docfiles -- ${name}`;
  return rpmQuery(`documentation of ${name}`, script, ({ stdout }) => /^not installed/m.test(stdout));
}

function nameForDnf({ name, version }: Package): string {
  if (version === undefined) return name;
  return version.split('.').length < 3 ? `${name}-${version}[.-]*` : `${name}-${version}`;
}

function describe({ name, version }: Package): string {
  return version === undefined ? name : `${name} ${version}`;
}

/** One transaction that is due. */
export interface DnfStep extends Pick<PackagesSpec, 'unhold' | 'refresh' | 'hint'> {
  readonly verb: 'install' | 'downgrade' | 'reinstall' | 'remove';
  readonly packages: readonly Package[];
  /** For dnf, without the options that are about repositories. */
  readonly words: ScriptPart;
  readonly note: Omit<Write, 'apply'>;
}

/** Makes a change of a transaction, with the packages from the host's repositories or from a bundle. */
export type Installer = (context: CheckContext, step: DnfStep) => Write | Promise<Write>;

export const fromRepositories: Installer = (_, { verb, words, note, unhold, refresh, hint }) => {
  const options = [
    ...(unhold ? [DOCKER_REPO, KUBERNETES_REPO] : []).map((id) => `--disableexcludes=${id}`),
    ...(refresh ? [`--setopt=${KUBERNETES_REPO}.metadata_expire=60`] : []),
  ];
  return {
    ...note,
    download: verb === 'remove' ? undefined : (host) => transaction(host, [options, '--downloadonly', words], { hint }),
    apply: (host) => transaction(host, [options, words], { hint }),
  };
};

export function dnfPackages(spec: PackagesSpec, installed: Versions, installer = fromRepositories): Resource {
  const { state = 'present', docs = false, unhold, refresh, hint } = spec;
  const wanted = spec.packages.map((item) => (typeof item === 'string' ? { name: item } : item));

  return async (context) => {
    const step = async (verb: DnfStep['verb'], packages: readonly Package[], more = ''): Promise<Change[]> => {
      if (packages.length === 0) return [];
      const names = packages.map(({ name }) => name);
      const note = { summary: `${verb} ${packages.map(describe).join(', ')}${more}`, packages: names, affects: names };
      const words = [docs ? ['--setopt=tsflags='] : [], verb, '--', packages.map(nameForDnf)];
      return [await installer(context, { verb, packages, words, note, unhold, refresh, hint })];
    };
    const present = wanted.filter(({ name }) => installed.has(name));
    if (state === 'absent') return step('remove', present);
    const missing = await filterAsync(wanted, async (item) => !(await isMet(context, item, installed.get(item.name))));
    const whole = present.filter((item) => docs && !missing.includes(item));
    const stripped = await filterAsync(whole, ({ name }) => context.read(lacksDocs(name)));
    // Asked to install a lower version, yum 3 does nothing and succeeds.
    const isYum3 = !installed.has('dnf') && installed.get('yum')?.startsWith('3.');
    const lower = missing.filter((item) => isYum3 && isDowngrade(item, installed));
    const others = missing.filter((item) => !lower.includes(item));
    return [
      ...(await step('downgrade', lower)),
      ...(await step('install', others)),
      ...(await step('reinstall', stripped, ', with documentation')),
    ];
  };
}

function isDowngrade({ name, version }: Package, installed: Versions): boolean {
  const current = installed.get(name);
  return !!version && !!current && version.localeCompare(current, 'en', { numeric: true }) < 0;
}

async function isMet({ read }: CheckContext, { name, version }: Package, installed?: string): Promise<boolean> {
  if (installed !== undefined) return meetsVersion(installed, version);
  return version === undefined && read(isProvided(name));
}

export async function filterAsync<T>(items: readonly T[], test: (item: T) => Promise<boolean>): Promise<T[]> {
  const verdicts = await Promise.all(items.map(test));
  return items.filter((_, index) => verdicts[index]);
}
