import { isAhead } from '../../cluster/versions.js';
import type { CheckContext } from '../../engine/context.js';
import { fileText, pathExists } from '../../facts/files.js';

/** AppArmor 4 confines runc, and an older containerd can then start containers but never stop them. */
export async function apparmorProblems({ read }: CheckContext, containerd: string | undefined): Promise<string[]> {
  const mendedIn = /^1\.6\b/.test(containerd ?? '') ? '1.6.32' : '1.7.16';
  if (!containerd || !isAhead(mendedIn, containerd)) return [];
  const [enabled, confinesRunc] = await Promise.all([
    read(fileText('/sys/module/apparmor/parameters/enabled')),
    read(pathExists('/etc/apparmor.d/runc')),
  ]);
  if (enabled?.trim() !== 'Y' || !confinesRunc) return [];
  return [
    `containerd ${containerd} could not stop containers under this host's AppArmor; ` +
      `set runtime.containerdVersion to ${mendedIn} or later`,
  ];
}
