import type { CheckContext } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { osRelease } from '../../facts/system.js';
import { linesOf } from '../../facts/text.js';
import { sh } from '../../ssh/script.js';
import { HELD_KUBERNETES, HELD_RUNTIME, type InstallRequest } from '../platform.js';
import { missingModulePackages } from './boot.js';
import { rpmPackages } from './dnf.js';
import { dnfSettings, holdProblems } from './holds.js';
import { isInVault } from './releases.js';
import { repoPath } from './repo.js';
import {
  DOCKER_REPO,
  DOCKER_SERVER,
  KUBERNETES_REPO,
  KUBERNETES_SERVER,
  repairRepositories,
  repoFiles,
} from './repositories.js';

/** CentOS 7's own Kubernetes has files in the same places as upstream's. */
const RIVAL_PACKAGES = ['kubernetes-client', 'kubernetes-node', 'kubernetes-master'];

export async function installProblems(context: CheckContext, request: InstallRequest): Promise<string[]> {
  const found = await Promise.all([
    settingsProblems(context, request),
    request.tryRepositories ? repositoryProblems(context, request) : [],
    connectionProblems(context, request),
  ]);
  return found.flat();
}

/** What would fail an install wherever the packages come from. */
export async function settingsProblems({ read }: CheckContext, request: InstallRequest): Promise<string[]> {
  const [settings, installed] = await Promise.all([read(dnfSettings), read(rpmPackages)]);
  const needsKubelet = request.packages.some(({ name }) => name === 'kubelet');
  const rivals = RIVAL_PACKAGES.filter((name) => needsKubelet && installed?.has(name));
  return [
    ...holdProblems(settings, request.packages),
    ...(rivals.length > 0
      ? [`${rivals.join(', ')} from the OS would clash with upstream's packages; remove that`]
      : []),
  ];
}

/** Docker's and Kubernetes' repositories are not set up yet, so only the way to their servers can be tried. */
async function connectionProblems({ read }: CheckContext, request: InstallRequest): Promise<string[]> {
  const { packages, options, isOutOfReach } = request;
  const settings = await read(dnfSettings);
  if (!isOutOfReach || options.keepTheirs || settings.some(({ text }) => /^proxy *= *\w/m.test(text))) return [];
  const { docker, kubernetes } = options.mirrors.rpm;
  const sources = [
    { names: HELD_RUNTIME, url: docker?.url ?? DOCKER_SERVER, key: 'docker' },
    { names: HELD_KUBERNETES, url: kubernetes?.url ?? KUBERNETES_SERVER, key: 'kubernetes' },
  ].filter(({ names }) => packages.some(({ name }) => names.includes(name)));
  const failed = await Promise.all(sources.map(({ url }) => isOutOfReach(url)));
  return sources
    .filter((_, index) => failed[index])
    .map(
      ({ url, key }) =>
        `it cannot connect to ${new URL(url).host} for packages; check its resolver and its way out, or set proxy or mirrors.rpm.${key}`,
    );
}

/** What dnf says to an install that is then declined. It fills the cache that the real one will use, and no more. */
function trialInstall(names: readonly string[], without: readonly string[]): Fact<string> {
  const options = [
    '--assumeno',
    '--setopt=persistdir=/var/cache/provision/dnf',
    ...without.map((id) => `--disablerepo=${id}`),
  ];
  const words = names.length > 0 ? ['install', '--', ...names] : ['list', 'rpm'];
  const script = sh`"$(command -v dnf || echo yum)" ${options} ${words} 2>&1`;
  return namedFact('trial install', script, ({ stdout }) => stdout, { codes: [0, 1], slow: true, timeoutSeconds: 900 });
}

/** Tries the host's own repositories. Ours, and those that `old-repositories` is about to mend, are left out. */
async function repositoryProblems(context: CheckContext, request: InstallRequest): Promise<string[]> {
  const { read } = context;
  const [os, files, repairs, modules, installed] = await Promise.all([
    read(osRelease),
    read(repoFiles),
    repairRepositories(request.options)(context),
    request.getsNewKernel ? [] : missingModulePackages(context),
    read(rpmPackages),
  ]);
  const names = [...request.osPackages, ...modules];
  if (request.packages.length + names.length === 0 || (isInVault(os) && repairs.length > 0)) return [];
  // containerd.io requires it.
  if (!installed?.has('containerd.io')) names.push('container-selinux');

  const replaced = [
    ...['docker-ce', KUBERNETES_REPO].map(repoPath),
    ...repairs.flatMap(({ writes = {} }) => Object.keys(writes)),
  ];
  const sections = files.flatMap(({ path, text }) =>
    [...text.matchAll(/^\[([^\]\s]+)\]/gm)].map(([, id = '']) => ({ path, id })),
  );
  const without = sections.filter(({ path, id }) => replaced.includes(path) || id === DOCKER_REPO).map(({ id }) => id);
  // dnf reports a repository that it may skip as an error too, and then lists those that it has skipped.
  const said = (await read(trialInstall(names, without))).replace(/^[^]*^Ignoring repositories.*/m, '');

  const dead = [...said.matchAll(DEAD_REPOSITORY)].at(-1)?.slice(1).find(Boolean);
  const deadIn = sections.find(({ id }) => id === dead)?.path ?? '/etc/yum.repos.d';
  if (dead) {
    const cause = /(Curl error \(\d+\): [^[\n]*?(?= for |$)|Status code: \d+|HTTPS? Error \d+)/m.exec(said)?.[1];
    const fault = `the repository ${dead} in ${deadIn} does not answer${cause ? ` (${cause})` : ''}`;
    // A server's own error may pass, and a key that the trial declined is imported by the real install.
    if (/(Status code:|Error) 5\d\d|GPG signature/.test(said)) context.warn(fault);
    else return [`${fault}, which fails every install; mend it, or set enabled=0 there`];
    return [];
  }
  const missing = missingProblems(said, modules, os.id);
  const { docker, kubernetes } = request.options.mirrors.rpm;
  if (!docker && !kubernetes) return missing;
  // The user's mirrors are not set up yet, and may hold more than upstream's repositories do.
  for (const problem of missing) context.warn(`${problem}, unless mirrors.rpm makes up for it`);
  return [];
}

const DEAD_REPOSITORY =
  /Failed to (?:download metadata|synchronize cache) for repo '([^']+)'|valid baseurl for repo: ([^\s/]+)|repomd\.xml from (\S+):|metalink for repository: ([^\s/]+)/g;
const MISSING =
  /^(?:No match for argument: |All matches were filtered out by (\w+) filtering for argument: |No package )(\S+)/gm;

function missingProblems(said: string, modules: readonly string[], distribution: string): string[] {
  const enable =
    distribution === 'rhel' ? 'register the host with subscription-manager' : "enable the OS's repositories";
  if (/There are no enabled repo/.test(said)) return [`it has no enabled package repository; ${enable}`];
  const missing = [...said.matchAll(MISSING)].map(([, filter, name = '']) => {
    if (filter === 'modular')
      return `${name} is in a dnf module that is off; run \`dnf module enable container-tools\``;
    if (filter) return `${name} is hidden by exclude= or a version lock; lift that`;
    if (!modules.includes(name)) return `no enabled repository offers ${name}; ${enable}`;
    return `no enabled repository offers ${name}, for the running kernel; set os.update to true, to boot into a new one`;
  });
  const error = /^Error: *\n?(?!Unable to find|Nothing to do)([^]+)/m.exec(said)?.[1];
  if (missing.length > 0 || !error) return missing;
  return [`its package manager cannot install: ${linesOf(error).slice(0, 3).join(' ').trim()}; mend that first`];
}
