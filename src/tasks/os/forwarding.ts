import { collect } from '../../cluster/live.js';
import { podNetwork } from '../../cluster/networks/index.js';
import type { CheckContext } from '../../engine/context.js';
import { task, type Resources } from '../../engine/task.js';
import { liveSysctl, sysctlFiles } from '../../facts/sysctl.js';
import { unitState } from '../../facts/units.js';
import { isNode } from '../../inventory/model.js';
import { contradicting, liveValue, noContradiction, sysctl } from '../../resources/sysctl.js';

const FORWARD = 'net.ipv4.ip_forward';
const FOR_NEW_LINKS = 'net.ipv4.conf.default.forwarding';

export const forwarding = task('forwarding', 'Keep hardening from turning forwarding off', (context) =>
  isNode(context.host) ? onNode(context) : onDockerHost(context),
);

/** CIS turns forwarding off for new links, and the pod network makes its links anew at each boot. */
async function onNode({ read, inventory }: CheckContext): Promise<Resources> {
  const values = { [FOR_NEW_LINKS]: 1 };
  const keys = (podNetwork(inventory)?.leftovers.links ?? []).map((link) => `net/ipv4/conf/${link}/forwarding`);
  const [files, forward, forNewLinks, stopped] = await Promise.all([
    read(sysctlFiles),
    read(liveSysctl(FORWARD)),
    read(liveSysctl(FOR_NEW_LINKS)),
    collect(keys, async (key) => ((await read(liveSysctl(key))) === '0' ? [key] : [])),
  ]);
  const hardened = files.some(({ text }) => text.split('\n').some(contradicting(values)));
  return [
    (hardened || (forward === '1' && forNewLinks === '0')) && sysctl('forwarding', values),
    // Turning ip_forward on does the same for every link.
    ...(forward === '1' ? stopped.map((key) => liveValue(key, '1')) : []),
  ];
}

/**
 * Docker turns forwarding on as it starts, and only then does it also drop what is not for a container. So nothing sets
 * it at boot, which would make the host a router. Only the lines that would turn it off again are taken out.
 */
async function onDockerHost({ read }: CheckContext): Promise<Resources> {
  const { active } = await read(unitState('docker.service'));
  return [noContradiction({ [FORWARD]: 1, [FOR_NEW_LINKS]: 1 }), active && liveValue(FORWARD, '1')];
}
