// Which of a mount's options the kernel has. It reports most of them in a spelling of its own.
import type { LiveMount } from '../../facts/mount-table.js';

/** These tell mount or systemd when and how to mount, and never reach the kernel. */
const FOR_PROGRAMS = /^(defaults|_netdev|nofail|(no)?auto|(no)?users?|r?bind|loop|[fb]g|[xX]-.*|(comment|retry)=.*)$/;

/** Each flag that any mount can have, and the option that clears it. */
const FLAGS = { ro: 'rw', nosuid: 'suid', nodev: 'dev', noexec: 'exec', noatime: 'atime', nodiratime: 'diratime' };

export const isFlag = (option: string): boolean => Object.entries(FLAGS).flat().includes(option);

export const forKernel = (options: readonly string[]): string[] => options.filter((one) => !FOR_PROGRAMS.test(one));

function bytesOf(size: string): number {
  const [, amount, unit = ''] = /^size=(\d+)([kmgt]?)$/i.exec(size) ?? [];
  return Math.ceil((Number(amount) * 1024 ** ['', 'k', 'm', 'g', 't'].indexOf(unit.toLowerCase())) / 65_536);
}

/** The wanted options that the mount is certain to lack: its flags, and the size of a tmpfs. */
export function lacking(wanted: readonly string[], { flags, options, type }: LiveMount): string[] {
  const unmet = Object.entries(FLAGS).flatMap(([set, clear]) => {
    const last = wanted.findLast((option) => option === set || option === clear);
    const isSet = flags.includes(set) || (set === 'ro' && options.includes(set));
    return last && (last === set) !== isSet ? last : [];
  });
  const [size, live] = [wanted, options].map((list) => list.findLast((option) => bytesOf(option) >= 0));
  return type === 'tmpfs' && size && live && bytesOf(size) !== bytesOf(live) ? [...unmet, size] : unmet;
}

/** The options that come or go. Without an `old` line in fstab, they are those that the mount does not show. */
export function changing(wanted: readonly string[], old: readonly string[] | undefined, live: LiveMount): string[] {
  const [next, last] = [forKernel(wanted), forKernel(old ?? [])];
  const shows = (option: string): boolean =>
    [...live.flags, ...live.options].some((one) => `${one}.`.startsWith(`${option.replace(/^nfsvers/, 'vers')}.`));
  const isChecked = (option: string): boolean => isFlag(option) || (live.type === 'tmpfs' && bytesOf(option) >= 0);
  const added = next.filter((option) => !last.includes(option) && !isChecked(option) && !shows(option));
  const dropped = last.filter((option) => !next.includes(option) && (!isFlag(option) || shows(option)));
  return [...lacking(wanted, live), ...added, ...dropped];
}

/** The options of a remount. It would clear the flags that it does not name, so those that were not dropped stay. */
export function forRemount(wanted: readonly string[], old: readonly string[] | undefined, live: LiveMount): string[] {
  const flags = Object.entries(FLAGS)
    .filter(([set, clear]) => live.flags.includes(set) && !wanted.includes(set) && !wanted.includes(clear))
    .map(([set, clear]) => (old?.includes(set) ? clear : set));
  // Without `bind`, the options would go to the file system that the folder lies on.
  return ['remount', ...flags, ...wanted.map((option) => (option === 'rbind' ? 'bind' : option))];
}
