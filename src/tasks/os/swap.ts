import { collect } from '../../cluster/live.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { namedFact } from '../../engine/fact.js';
import { skip, task } from '../../engine/task.js';
import { fileText, pathExists } from '../../facts/files.js';
import { KUBELET_CONFIG } from '../../facts/kubeadm.js';
import { activeSwaps } from '../../facts/system.js';
import { linesOf, wordsOf } from '../../facts/text.js';
import { unitState } from '../../facts/units.js';
import { change, runOnHost } from '../../resources/compose.js';
import { commentedOut, editLines, file, MANAGED_NOTE } from '../../resources/file.js';
import { service } from '../../resources/service.js';
import { sh } from '../../ssh/script.js';

const enabledSwapUnits = namedFact(
  'enabled swap units',
  sh`for link in /etc/systemd/system/*.{wants,requires}/*.swap; do [ ! -L "$link" ] || echo "$link"; done`,
  ({ stdout }) => linesOf(stdout),
);

/** Debian's and Ubuntu's packages that turn swap on at boot, with no entry in fstab. */
const SWAP_SERVICES = ['zramswap', 'zram-config', 'dphys-swapfile'];

export function isSwapEntry(line: string): boolean {
  const [device = '#', , type] = wordsOf(line);
  return !device.startsWith('#') && type === 'swap';
}

export const swap = task('swap', 'Turn swap off', async ({ inventory, read }) => {
  const [active, unitLinks, target, hasZram, kubeletConfig = '', services] = await Promise.all([
    read(activeSwaps),
    read(enabledSwapUnits),
    read(unitState('swap.target')),
    read(pathExists('/usr/lib/systemd/system-generators/zram-generator')),
    read(fileText(KUBELET_CONFIG)),
    collect(SWAP_SERVICES, async (name) => ((await read(unitState(`${name}.service`))).exists ? [name] : [])),
  ]);
  const failSwapOn =
    inventory.get(kubernetesSettings).kubelet['failSwapOn'] ?? !/^failSwapOn: false/m.test(kubeletConfig);
  if (failSwapOn === false) return skip('the kubelet is set to allow swap');

  return [
    editLines({ path: '/etc/fstab' }, (lines) => lines.map((line) => (isSwapEntry(line) ? commentedOut(line) : line))),
    hasZram && file({ path: '/etc/systemd/zram-generator.conf', content: `# ${MANAGED_NOTE}\n` }),
    ...services.map((name) => service({ name, enabled: false })),
    unitLinks.length > 0 && runOnHost(`disable the swap units ${unitLinks.join(', ')}`, sh`rm -f -- ${unitLinks}`),
    !target.masked &&
      runOnHost('mask swap.target, so that systemd finds no swap partition at boot', sh`systemctl mask swap.target`),
    active.length > 0 &&
      change({
        summary: `turn off swap on ${active.join(', ')}`,
        apply: ({ job }) => job('swapoff', sh`swapoff -a`, { hint: 'What is swapped out must fit into free memory.' }),
      }),
  ];
});
