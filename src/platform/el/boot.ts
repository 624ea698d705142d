import type { HostReader } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import type { Resource } from '../../engine/task.js';
import { kernel, osRelease, yesOrNo } from '../../facts/system.js';
import { linesOf, wordsOf } from '../../facts/text.js';
import { lazily } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';
import { dnfPackages, rpmQuery, type Installer } from './dnf.js';
import { elRelease } from './releases.js';

/** The packages whose update takes effect only at boot, as `dnf needs-restarting -r` counts them. */
export const CORE_PACKAGES = [
  'kernel',
  'kernel-core',
  'kernel-rt',
  'kernel-uek',
  'glibc',
  'systemd',
  'dbus',
  'dbus-broker',
  'linux-firmware',
  'microcode_ctl',
];

// needs-restarting is a plugin that minimal hosts lack, and its exit code is the same for "yes" and for an error.
export const updatedSinceBoot: Fact<string[]> = rpmQuery(
  'packages updated since boot',
  sh`
    booted=$(TZ=UTC systemctl show -p UserspaceTimestamp); booted=\${booted#*=}
    date -d "\${booted:?systemd gives no time of boot}" +%s &&
      rpm -qa --nodigest --nosignature --qf '%{INSTALLTIME} %{NAME}\n' ${CORE_PACKAGES}`,
  ({ stdout }) => {
    const [[booted] = [], ...installs] = linesOf(stdout).map(wordsOf);
    return CORE_PACKAGES.filter((core) =>
      installs.some(([time, name]) => name === core && Number(time) > Number(booted)),
    );
  },
);

/** Undefined on a host without grubby. */
const bootArguments = namedFact(
  'boot arguments',
  sh`command -v grubby >/dev/null || exit 3; grubby --info=DEFAULT`,
  ({ code, stdout }) => (code === 0 ? stdout : undefined),
  { codes: [0, 3], slow: true },
);

export function bootArgument(argument: string): Resource {
  return async ({ read }) => {
    const current = await read(bootArguments);
    if (current === undefined) {
      throw new Refusal(`the kernel needs the argument ${argument}, and grubby cannot set it here`, {
        hint: 'Install grubby, or add the argument to the boot loader and reboot.',
      });
    }
    if (current.split(/[\s"]+/).includes(argument)) return [];
    const script = sh`grubby --update-kernel=ALL ${`--args=${argument}`}`;
    return [{ summary: `add ${argument} to the kernel's arguments`, apply: ({ run }) => run(script) }];
  };
}

/** From EL9 on, the config file alone leaves SELinux in the kernel, with no policy. */
export const bootWithoutSelinux: Resource = lazily(async ({ read }) => [
  (await read(osRelease)).major >= 9 && (await read(bootArguments)) !== undefined && bootArgument('selinux=0'),
]);

const hasNetfilterModules = yesOrNo('netfilter modules', sh`modinfo -F filename br_netfilter xt_addrtype`, true, false);

/** The packages with br_netfilter and the iptables matches, where the running kernel lacks them. */
export async function missingModulePackages({ read }: HostReader): Promise<string[]> {
  const [os, { release }] = await Promise.all([read(osRelease), read(kernel)]);
  if (!elRelease(os)?.modulesAreExtra || (await read(hasNetfilterModules))) return [];
  const names = release.includes('uek')
    ? ['kernel-uek-modules-extra', 'kernel-uek-modules-extra-netfilter']
    : ['kernel-modules-extra'];
  // The bare name would bring the modules of a newer kernel than the one that runs.
  return names.map((name) => `${name}-${release}`);
}

export function netfilterModules(installer?: Installer): Resource {
  return lazily(async (context) => {
    const packages = await missingModulePackages(context);
    const hint =
      'If the repositories have dropped this kernel, set os.update to true: the host then reboots into a new one.';
    // No list of packages holds a name with a release, so rpm is asked about these.
    return [packages.length > 0 && dnfPackages({ packages, hint }, new Map(), installer)];
  });
}
