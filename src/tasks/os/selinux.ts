import { hostSettingApplies, notNamed } from '../../cluster/defaults.js';
import { osSettings } from '../../cluster/settings/hosts.js';
import { Refusal } from '../../engine/errors.js';
import { skip, task } from '../../engine/task.js';
import { fileText } from '../../facts/files.js';
import { selinuxMode } from '../../facts/system.js';
import { assignments } from '../../facts/text.js';
import { hostPlatform } from '../../platform/index.js';
import { runOnHost } from '../../resources/compose.js';
import { editLines } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';

const CONFIG = '/etc/selinux/config';
const MODE_LINE = /^\s*SELINUX=/;

export const selinux = task('selinux', 'Set the SELinux mode', async (context) => {
  const { inventory, read, warn } = context;
  const wanted = inventory.get(osSettings).selinux;
  if (wanted === 'keep') return skip('os.selinux is keep');
  const [live, config, applies, platform] = await Promise.all([
    read(selinuxMode),
    read(fileText(CONFIG)),
    hostSettingApplies(context, 'os.selinux'),
    hostPlatform(context),
  ]);
  if (!applies) return skip(notNamed('os.selinux'));
  if (!platform.usesSelinux && live === 'disabled') return skip('this OS does without SELinux');
  const atBoot = assignments(config ?? '')['SELINUX']?.toLowerCase();

  // Turning SELinux on relabels every disk at the next boot, which is not ours to start.
  if (live === 'disabled' && (config === undefined || atBoot === 'disabled')) {
    if (wanted !== 'enforcing') return [];
    throw new Refusal('os.selinux is enforcing, but SELinux is disabled on this host', {
      hint: `Set SELINUX=permissive in ${CONFIG}, run \`fixfiles -F onboot\` and reboot. Then run again.`,
    });
  }
  if (live === 'disabled' && wanted === 'enforcing') warn('SELinux is off in the running kernel, so it cannot enforce');

  // A running kernel cannot disable SELinux, so it is permissive until the reboot that follows.
  const wantedNow = wanted === 'enforcing' ? 'enforcing' : 'permissive';
  const setting = `SELINUX=${wanted}`;
  return [
    atBoot !== wanted &&
      editLines({ path: CONFIG }, (lines) =>
        lines.some((line) => MODE_LINE.test(line))
          ? lines.map((line) => (MODE_LINE.test(line) ? setting : line))
          : [...lines, setting],
      ),
    live !== 'disabled' &&
      live !== wantedNow &&
      runOnHost(`make SELinux ${wantedNow} now`, sh`setenforce ${Number(wantedNow === 'enforcing')}`),
  ];
});
