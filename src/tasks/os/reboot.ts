import { packagesAwaitingBoot, reboot } from '../../cluster/reboot.js';
import { osSettings } from '../../cluster/settings/hosts.js';
import { Refusal } from '../../engine/errors.js';
import { task, type Resource } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { liveDocker } from '../../facts/runtime.js';
import { cgroupVersion, kernel, selinuxMode } from '../../facts/system.js';
import { isNode } from '../../inventory/model.js';
import { hostPlatform } from '../../platform/index.js';

export const rebootIfNeeded = task('reboot', 'Reboot if an update or a kernel setting needs it', async (context) => {
  const { read, host } = context;
  const settings = context.inventory.get(osSettings);
  const [platform, cgroups, selinux, { joined }, docker, { release }] = await Promise.all([
    hostPlatform(context),
    read(cgroupVersion),
    read(selinuxMode),
    read(membership),
    read(liveDocker),
    read(kernel),
  ]);
  const switchCgroups = isNode(host) && settings.cgroups === 'v2' && cgroups === 1;
  if (switchCgroups && parseInt(release) < 4) {
    throw new Refusal(`kernel ${release} is too old for cgroup v2`, {
      hint: 'Take os.cgroups out, or use a newer OS.',
    });
  }
  const disableSelinux = isNode(host) && settings.selinux === 'disabled' && selinux !== 'disabled';

  const restart: Resource = async (turn) => {
    const core = settings.update ? await packagesAwaitingBoot(turn) : [];
    const reasons = [
      core.length > 0 && `the new ${core.join(', ')}`,
      switchCgroups && 'cgroup v2',
      disableSelinux && 'SELinux to be disabled',
    ].filter(Boolean);
    if (reasons.length === 0) return [];
    // Rebooting the machine that provision runs on ends the run, so that is never done unasked.
    const inUse = host.ssh.client === 'local' || joined || (docker?.runningContainers ?? 0) > 0;
    return [
      {
        summary: `reboot for ${reasons.join(' and ')}`,
        risk: inUse ? 'reboot' : undefined,
        affects: ['host'],
        drains: true,
        apply: reboot,
      },
    ];
  };
  return [
    switchCgroups && platform.bootArgument('systemd.unified_cgroup_hierarchy=1'),
    disableSelinux && platform.bootWithoutSelinux,
    restart,
  ];
});
