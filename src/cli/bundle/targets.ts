// The OS releases and architectures that a bundle is for.
import type { Architecture } from '../../bundle/contents.js';
import { isProvisioned } from '../../cluster/addresses.js';
import { clusterSpec } from '../../cluster/spec.js';
import { failureOf } from '../../engine/errors.js';
import { kernel, osRelease } from '../../facts/system.js';
import { InputError } from '../../inventory/errors.js';
import { hostsWithRole, type Host } from '../../inventory/model.js';
import { PLATFORMS, type Offline, type OsName } from '../../platform/index.js';
import { hostList } from '../../report/words.js';
import type { Project } from '../project.js';
import { withSession, type Session } from '../session.js';

export interface Target {
  readonly os: OsName;
  readonly architecture: Architecture;
  /** Such as `rocky:9/x86_64`. */
  readonly label: string;
  readonly offline: Offline;
}

export interface Targets {
  readonly targets: readonly Target[];
  /** The version of a cluster that was seen to run. */
  readonly running?: string;
}

const ARCHITECTURES = new Map<string, Architecture>([
  ['x86_64', 'x86_64'],
  ['amd64', 'x86_64'],
  ['aarch64', 'aarch64'],
  ['arm64', 'aarch64'],
]);

/** Of `rocky:9.5` or `debian:13/aarch64`. `where` is what an error blames. */
export function parseTarget(text: string, where = `--os ${text}`): Target {
  const [, id, version, machine = 'x86_64'] =
    /^([a-z][\w-]*):(\d+(?:\.\d+)*)(?:\/(\w+))?$/.exec(text.toLowerCase()) ?? [];
  if (!id || !version) throw new InputError(`${where}: expected NAME:RELEASE, such as rocky:9 or debian:13/aarch64`);
  const architecture = ARCHITECTURES.get(machine);
  if (!architecture) throw new InputError(`${where}: the architecture is x86_64 or aarch64`);
  const os = { id, version, major: parseInt(version) };
  for (const { offline } of PLATFORMS) {
    const system = offline.systemOf(os);
    if (system) return { os, architecture, label: `${system}/${architecture}`, offline };
  }
  const known = PLATFORMS.map(({ offline }) => offline.systems).join('; ');
  throw new InputError(`${where}: provision makes no bundle for this OS, only for ${known}`);
}

function distinct(targets: readonly Target[]): Target[] {
  return [...new Map(targets.map((target) => [target.label, target])).values()];
}

async function askHosts({ fleet: { reader }, inventory }: Session): Promise<Targets> {
  const targets: Target[] = [];
  const faults = new Map<Host, string>();
  const ask = async (host: Host): Promise<Target> => {
    const { read } = reader.on(host);
    const [{ id, version, prettyName }, { architecture }] = await Promise.all([read(osRelease), read(kernel)]);
    return parseTarget(`${id}:${version}/${architecture}`, `${prettyName} on ${architecture}`);
  };
  const answers = inventory.hosts.map((host) =>
    ask(host).catch((error: unknown) => void faults.set(host, failureOf(error).message)),
  );
  for (const target of await Promise.all(answers)) if (target) targets.push(target);

  // A host without a role gets only what playbooks give it, so the bundle is worth having without it.
  const needed = inventory.hosts.filter((host) => faults.has(host) && (isProvisioned(host) || targets.length === 0));
  if (needed[0]) {
    throw new InputError([
      { message: `cannot tell what ${hostList(needed.map(({ name }) => name))} should get: ${faults.get(needed[0])}` },
      { message: "name each of the hosts' releases, as in --os rocky:9 or --os debian:13/aarch64" },
    ]);
  }
  for (const [{ name }, fault] of faults) reader.warn(`the bundle may have no packages for ${name}: ${fault}`);
  const spec = hostsWithRole(inventory, 'control-plane').length > 0 ? await clusterSpec(reader) : undefined;
  return { targets: distinct(targets), running: spec?.origin === 'new' ? undefined : spec?.version };
}

/** Those that `--os` names, or else those that the hosts say they are. */
export async function targetsOf(project: Project, named: readonly string[] | undefined): Promise<Targets> {
  if (named) return { targets: distinct(named.map((text) => parseTarget(text))) };
  project.terminal.err.line('There is no --os, so the hosts are asked what they run.');
  return withSession(project, {}, askHosts);
}
