import type { HostReader } from '../../engine/context.js';
import { Refusal, StepError } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import type { Resource } from '../../engine/task.js';
import { kernel, osRelease, yesOrNo } from '../../facts/system.js';
import { linesOf, wordsOf } from '../../facts/text.js';
import { lazily, runOnHost } from '../../resources/compose.js';
import { file, MANAGED_NOTE } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';
import { aptPackages, type Supply } from './packages.js';

/** The packages whose update takes effect only at boot. */
const CORE =
  /^(linux-image-(unsigned-)?\d.*(?<!-dbg|-dbgsym)|libc6|systemd|dbus|dbus-broker|linux-firmware|(intel|amd64)-microcode)$/;

export function needsReboot(name: string): boolean {
  return CORE.test(name);
}

// Debian writes /run/reboot-required only with unattended-upgrades installed, and not for libc. So dpkg's dates count too.
export const updatedSinceBoot: Fact<string[]> = namedFact(
  'packages that await a boot',
  sh`
    TZ=UTC systemctl show -p UserspaceTimestamp &&
      dpkg-query -W -f '\${db:Status-Status} \${db-fsys:Last-Modified} \${Package}\n' || exit
    [ ! -e /run/reboot-required ] || { echo asked; sed 's/^/asked /' /run/reboot-required.pkgs 2>/dev/null || true; }`,
  ({ stdout }) => {
    const [, day, time] = /^UserspaceTimestamp=\w+ (\S+) (\S+) UTC/.exec(stdout) ?? [];
    const booted = Date.parse(`${day}T${time}Z`) / 1000;
    if (Number.isNaN(booted)) throw new StepError('systemd gives no time of boot');
    const rows = linesOf(stdout).map(wordsOf);
    const updated = rows.flatMap(([state, changed, name = '']) =>
      state === 'installed' && Number(changed) > booted && needsReboot(name) ? name : [],
    );
    const asking = rows.filter(([state]) => state === 'asked');
    const names = [...new Set([...updated, ...asking.flatMap(([, name]) => name ?? [])])];
    return names.length === 0 && asking.length > 0 ? ['packages that wrote /run/reboot-required'] : names;
  },
);

/** Those of GRUB's first entry. Undefined on a host that boots otherwise. */
const bootArguments = namedFact(
  "GRUB's arguments",
  sh`command -v update-grub >/dev/null && [ -e /boot/grub/grub.cfg ] || exit 3; cat /boot/grub/grub.cfg`,
  ({ code, stdout }) => (code === 0 ? wordsOf(/^\s*linux\s.*/m.exec(stdout)?.[0] ?? '') : undefined),
  { codes: [0, 3] },
);

export function bootArgument(argument: string): Resource {
  const [name = ''] = argument.split('=');
  return lazily(async ({ read }) => {
    const current = await read(bootArguments);
    if (!current) {
      throw new Refusal(`the kernel needs the argument ${argument}, and this host has no GRUB in which to set it`, {
        hint: 'Add the argument to the boot loader and reboot.',
      });
    }
    // The last one counts, and GRUB puts this variable last.
    if (current.findLast((word) => word.split('=')[0] === name) === argument) return [];
    const content = `# ${MANAGED_NOTE}\nGRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT ${argument}"\n`;
    return [
      file({ path: `/etc/default/grub.d/zz-provision-${name}.cfg`, content }),
      runOnHost(`add ${argument} to the kernel's arguments`, sh`update-grub`),
    ];
  });
}

export const bootWithoutSelinux: Resource = lazily(async ({ read }) => [
  (await read(bootArguments)) !== undefined && bootArgument('selinux=0'),
]);

// A kernel without a folder of modules is not from a package, so no package has modules for it.
const hasNetfilterModules = yesOrNo(
  'netfilter modules',
  sh`[ ! -d "/lib/modules/$(uname -r)/kernel" ] || modinfo -F filename br_netfilter xt_addrtype vxlan`,
  true,
  false,
);

/** Debian's kernels come whole. Some of Ubuntu's, such as the Raspberry Pi's, keep modules in a second package. */
export async function missingModulePackages({ read }: HostReader): Promise<string[]> {
  const [os, { release }] = await Promise.all([read(osRelease), read(kernel)]);
  return os.id !== 'ubuntu' || (await read(hasNetfilterModules)) ? [] : [`linux-modules-extra-${release}`];
}

export function netfilterModules(supply?: Supply): Resource {
  return lazily(async (context) => {
    const packages = await missingModulePackages(context);
    const hint =
      'If the sources have dropped this kernel, set os.update to true: the host then reboots into a new one.';
    return [packages.length > 0 && aptPackages({ packages, hint }, supply)];
  });
}
