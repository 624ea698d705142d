import { etcdFolder } from '../../cluster/etcd/data-folder.js';
import { problems } from '../../cluster/guards.js';
import { collect } from '../../cluster/live.js';
import type { CheckContext } from '../../engine/context.js';
import { fileText } from '../../facts/files.js';
import { SAVED_IPTABLES } from '../../facts/packet-filters.js';
import { filesOfUnit, startCommand, unitOverrides } from '../../facts/unit-files.js';
import { unitState } from '../../facts/units.js';
import { isNode } from '../../inventory/model.js';

/** Other ways to run Kubernetes. They would take a node's ports, sockets, links or rules, now or at the next boot. */
const RIVALS = [
  ...['k3s', 'k3s-agent', 'rke2-server', 'rke2-agent', 'k0scontroller', 'k0sworker', 'microshift'],
  ...['snap.microk8s.daemon-kubelite', 'snap.microk8s.daemon-kubelet', 'crio', 'cri-docker', 'kube-proxy', 'flanneld'],
];
const CONTROL_PLANE_RIVALS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

export async function rivalProblems(context: CheckContext): Promise<string[]> {
  const { read, host } = context;
  const names = [
    ...RIVALS,
    ...(host.roles.includes('control-plane') ? CONTROL_PLANE_RIVALS : []),
    ...((await etcdFolder(context)) ? ['etcd'] : []),
  ];
  return collect(names, async (name) => {
    const { active, atBoot } = await read(unitState(`${name}.service`));
    return problems(
      (active || atBoot === 'enabled') &&
        `${name}.service ${active ? 'runs' : 'starts at boot'}, and a node cannot share its host with it; ` +
          `uninstall it, or run \`systemctl disable --now ${name}\` and reboot`,
    );
  });
}

/** Options that move what provision configures or talks to, or that the program no longer knows. */
const UNFIT_OPTIONS = {
  containerd: /\s(-c|--config|-a|--address)[= ](?!\/etc\/containerd\/config\.toml|\/run\/containerd\/containerd\.sock)/,
  docker: /\s(-g|--graph|--cluster-(store|advertise)|--config-file(?![= ]\/etc\/docker\/daemon\.json))\b/,
};

/** Whether an earlier runtime's unit file or drop-in would start something else than what is installed. */
export async function runtimeUnitProblems({ read, host }: CheckContext): Promise<string[]> {
  const overrides = await read(unitOverrides);
  return Object.entries(UNFIT_OPTIONS).flatMap(([unit, unfit]) => {
    const command = startCommand(filesOfUnit(overrides, unit));
    if (!command) return [];
    const program = unit === 'docker' ? 'dockerd' : unit;
    const [started = ''] = command.text.split(/\s/);
    // dockerd refuses a setting that is both in its command and in daemon.json, where a node gets its cgroup driver.
    const option = unfit.exec(command.text)?.[1] ?? (isNode(host) ? /--exec-opt\b/.exec(command.text)?.[0] : undefined);
    const isPackaged = [program, `/usr/bin/${program}`, `/bin/${program}`].includes(started);
    const fault = isPackaged ? option && `${program} with ${option}` : `${started} in place of /usr/bin/${program}`;
    return problems(
      fault && `${command.path} starts ${fault}; move the file away, and put its settings in runtime.${unit}`,
    );
  });
}

const RULE_FILES: Record<string, string[]> = {
  ...Object.fromEntries(Object.entries(SAVED_IPTABLES).map(([unit, path]) => [unit, [path]])),
  nftables: ['/etc/sysconfig/nftables.conf', '/etc/nftables.conf'],
};

/** Rules that are loaded only at the next boot are missed by every test of the network until then. */
export function dormantFilterProblems({ read }: CheckContext): Promise<string[]> {
  return collect(Object.entries(RULE_FILES), async ([unit, paths]) => {
    const [{ active, atBoot }, ...texts] = await Promise.all([
      read(unitState(`${unit}.service`)),
      ...paths.map((path) => read(fileText(path))),
    ]);
    const path = paths.find((_, index) => /^[^#\n]*\b(drop|reject|include)\b/im.test(texts[index] ?? ''));
    return problems(
      atBoot === 'enabled' &&
        !active &&
        path &&
        `${unit}.service is stopped, but the next boot loads its rules from ${path}, which could then block the ` +
          `cluster; start it, so that they are tested, or run \`systemctl disable ${unit}\``,
    );
  });
}
