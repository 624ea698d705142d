// What can be known about a static pod's new settings before it is stopped for them.
import {
  containerFunctions,
  extraFlags,
  flagComplaint,
  onlyParsed,
  SECTION_OF,
  settingOf,
} from '../../cluster/pod-programs.js';
import type { StaticPod } from '../../cluster/static-pods.js';
import type { CheckContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { pathExists } from '../../facts/files.js';
import { valueAt, type Mapping } from '../../inventory/data.js';
import { sh } from '../../ssh/script.js';
import { hostPathOf, inputsOf, readManifest, type Mount } from './manifests.js';

/** The program is taken from the running pod, so that no container is made. If there is none, the trial has to tell. */
function verdictOn(pod: StaticPod, flags: readonly string[]): Fact<string | undefined> {
  const script = sh`${containerFunctions(pod)}
    running=$(process) && [ -n "$running" ] || exit 0
    timeout 30 "/proc/\${running#* }/exe" ${onlyParsed(flags)} 2>&1`;
  const parse = ({ code, stdout }: { code: number; stdout: string }): string | undefined =>
    code === 0 ? undefined : flagComplaint(stdout);
  return namedFact(`${pod}'s verdict on the config`, script, parse, { codes: 'any', slow: true });
}

/** False only if the running pod's image is seen to lack the path. */
function mayBeInImage(pod: StaticPod, path: string): Fact<boolean> {
  const script = sh`${containerFunctions(pod)}
    running=$(process) && [ -n "$running" ] || exit 0
    root=/proc/\${running#* }/root
    [ -e "$root"${path} ] || [ -L "$root"${path} ] || [ ! -d "$root/etc" ] || echo absent`;
  return namedFact(`whether the image of ${pod} has ${path}`, script, ({ stdout }) => !stdout, { slow: true });
}

export async function requireKnownFlags({ read }: CheckContext, pod: StaticPod, config: Mapping): Promise<void> {
  const flags = extraFlags(config, pod);
  const output = flags.length > 0 ? await read(verdictOn(pod, flags)) : undefined;
  if (output === undefined) return;
  throw new Refusal(`${pod} rejects its new flags`, {
    output,
    hint: `Correct ${settingOf(pod, 'extraArgs')}. A flag that only a later version knows can be added after the upgrade.`,
  });
}

function extraVolumes(config: Mapping, pod: StaticPod): Mount[] {
  return (valueAt(config, [...SECTION_OF[pod], 'extraVolumes']) ?? []) as Mount[];
}

/** Refuses a flag or a volume that names a file which the pod would not find. */
export async function requireFiles(context: CheckContext, pod: StaticPod, now: Mapping, next: Mapping): Promise<void> {
  const { read } = context;
  const inputs = inputsOf(extraFlags(next, pod));
  const volumes = extraVolumes(next, pod);
  if (inputs.length + volumes.length === 0) return;
  const [manifest, earlier] = await Promise.all([readManifest(context, pod), context.earlierChanges()]);
  // An earlier step may make the file. Then the trial has to tell.
  if (earlier.some(({ passive, affects }) => !passive && !affects?.includes('settings'))) return;
  const isExtra = ({ mountPath }: Mount): boolean => extraVolumes(now, pod).some((one) => one.mountPath === mountPath);
  const mounts = [...volumes, ...manifest.mounts.filter((mount) => !isExtra(mount))];

  const ofVolumes = volumes.map(async ({ hostPath, pathType = '' }) => {
    const isThere = !/^(File|Directory|Socket)$/.test(pathType) || (await read(pathExists(hostPath)));
    return isThere ? [] : [`${settingOf(pod, 'extraVolumes')} names ${hostPath}: no such file or directory`];
  });
  const ofFlags = inputs.map(async ({ flag, path }) => {
    const hostPath = hostPathOf(mounts, path);
    const isOnHost = await read(pathExists(hostPath ?? path));
    if (hostPath === undefined ? await read(mayBeInImage(pod, path)) : isOnHost) return [];
    const unseen = `the pod does not see it, as no volume in ${settingOf(pod, 'extraVolumes')} brings it`;
    return [`${flag} names ${hostPath ?? path}: ${isOnHost ? unseen : 'no such file or directory'}`];
  });
  const problems = (await Promise.all([...ofFlags, ...ofVolumes])).flat();
  if (problems.length === 0) return;
  throw new Refusal(`${pod} would not start: ${problems.join('; ')}`, {
    hint: 'Such a file must be on every control plane, and in a volume of the pod. Put it there, or correct the setting.',
  });
}
