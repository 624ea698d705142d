import type { CheckContext } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { linesOf } from '../../facts/text.js';
import { sh } from '../../ssh/script.js';
import type { InstallRequest } from '../platform.js';
import { afterWaiting, APT_GET, aptShell, isLockedOut, LOCK_SECONDS } from './apt.js';
import { missingModulePackages } from './boot.js';
import { dpkgState } from './dpkg.js';
import { sourceFaults } from './failures.js';
import { holdProblems, pinProblems, preferenceFiles } from './holds.js';
import { repairSources } from './repositories.js';
import { freshLists, UPDATE_FAILED } from './updates.js';
import { HELD, VENDORS, vendorsOf } from './vendors.js';

/** Debian's own kubectl is in the same place as upstream's. */
const RIVAL = 'kubernetes-client';

export async function installProblems(context: CheckContext, request: InstallRequest): Promise<string[]> {
  const [preferences, state, tried, unreachable] = await Promise.all([
    context.read(preferenceFiles),
    context.read(dpkgState),
    request.tryRepositories ? sourceProblems(context, request) : [],
    connectionProblems(context, request),
  ]);
  // Kubernetes' guide has its packages held, and lifts that for an upgrade, as provision does.
  const theirs = state?.held.filter((name) => !HELD.includes(name)) ?? [];
  const hasRival = request.packages.some(({ name }) => name === 'kubectl') && state?.installed.has(RIVAL);
  return [
    ...holdProblems(theirs, request.osPackages),
    ...pinProblems(preferences, [...request.packages, ...request.osPackages.map((name) => ({ name }))]),
    ...(hasRival ? [`${RIVAL} from the OS would clash with upstream's kubectl; remove that`] : []),
    ...tried,
    ...unreachable,
  ];
}

const hasOwnProxy: Fact<boolean> = namedFact('whether apt has a proxy', sh`apt-config dump`, ({ stdout }) =>
  /^Acquire::https?::Proxy\S* "(?!DIRECT"|")/im.test(stdout),
);

/** Docker's and Kubernetes' sources are not set up yet, so only the way to their servers can be tried. */
async function connectionProblems({ read }: CheckContext, request: InstallRequest): Promise<string[]> {
  const { packages, options, isOutOfReach } = request;
  const vendors = vendorsOf(packages.map(({ name }) => name));
  if (!isOutOfReach || options.keepTheirs || vendors.length === 0 || (await read(hasOwnProxy))) return [];
  const problems = vendors.map(async ({ id, server }) => {
    const url = options.mirrors.deb[id]?.url ?? server;
    if (!(await isOutOfReach(url))) return [];
    return `it cannot connect to ${new URL(url).host} for packages; check its resolver and its way out, or set proxy or mirrors.deb.${id}`;
  });
  return (await Promise.all(problems)).flat();
}

function trialInstall(names: readonly string[]): Fact<string> {
  const script = sh`
    ${aptShell}
    ${freshLists(false)}
    ${APT_GET} -s --fix-broken install -- ${names} 2>&1`;
  const options = { codes: [0, 100], slow: true, timeoutSeconds: LOCK_SECONDS + 600 };
  return namedFact("apt's trial install", script, ({ stdout }) => stdout, options);
}

/** Tries the host's own sources. apt does without one that is dead, so that is a problem only if a package is missing. */
async function sourceProblems(context: CheckContext, request: InstallRequest): Promise<string[]> {
  const [repairs, modules, state] = await Promise.all([
    repairSources(request.options)(context),
    request.getsNewKernel ? Promise.resolve<string[]>([]) : missingModulePackages(context),
    context.read(dpkgState),
  ]);
  // docker-ce depends on these.
  const forDocker = request.packages.some(({ name }) => name === 'docker-ce') ? ['iptables', 'nftables'] : [];
  const names = [...new Set([...request.osPackages, ...modules, ...forDocker])].filter(
    (name) => !state?.installed.has(name),
  );
  if (request.packages.length + names.length === 0) return [];
  const output = await context.read(trialInstall(names));
  if (isLockedOut(output)) return [`another package manager has held apt's lock for ${LOCK_SECONDS / 60} minutes`];
  const said = afterWaiting(output);
  // `old-repositories` is about to take out the entries that conflict.
  if (repairs.length > 0 && /Conflicting values set for option/.test(said)) return [];

  const dead = sourceFaults(said)
    .filter(({ url }) => !VENDORS.some(({ layout }) => layout.test(url)) && !/kubernetes|google/.test(url))
    .map(({ url, cause }) => `apt cannot use its source ${url} (${cause})`);
  const missing = [
    ...said.matchAll(/^E: (?:Unable to locate package (\S+)|Package '(\S+)' has no installation)/gm),
  ].map(([, unknown, name = unknown ?? '']) =>
    modules.includes(name)
      ? `no source offers ${name}, for the running kernel; set os.update to true, to boot into a new one`
      : `no source offers ${name}; ${dead.length > 0 ? "mend the OS's sources" : "add the OS's sources"} in /etc/apt`,
  );
  if (missing.length > 0) return [...dead, ...missing];
  for (const fault of dead) context.warn(fault);
  // What an interrupted install has left broken may need the sources that are yet to come.
  if ([...(state?.installed.values() ?? [])].some(({ unfinished }) => unfinished)) return [];
  const errors = linesOf(said.split(UPDATE_FAILED).at(-1) ?? '').filter((line) => /^E: |Depends: /.test(line));
  return errors.length > 0 ? [`apt cannot install: ${errors.slice(0, 3).join(' ').trim()}; mend that first`] : [];
}
