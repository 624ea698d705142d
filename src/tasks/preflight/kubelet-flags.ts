import { basename } from 'node:path/posix';
import { problems } from '../../cluster/guards.js';
import { runtimeSettings } from '../../cluster/settings/hosts.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { CheckContext } from '../../engine/context.js';
import { fileText, type NamedText } from '../../facts/files.js';
import { CONTAINERD_SOCKET } from '../../facts/runtime.js';
import { filesOfUnit, flagsIn, startCommand, unitOverrides } from '../../facts/unit-files.js';
import { hostPlatform } from '../../platform/index.js';
import { minorOf } from '../../cluster/versions.js';

const KUBEADM_DROP_IN = '10-kubeadm.conf';
const OTHER_COMMANDS = /^\s*Exec(?!Start[ \t]*=).*$/gm;
const KUBEADM_VARIABLES = ['KUBELET_KUBECONFIG_ARGS', 'KUBELET_CONFIG_ARGS', 'KUBELET_KUBEADM_ARGS'];

// The kubelet dies of a flag that it no longer knows, and dozens have gone. So the list is of those known to be safe.
const TUNING_FLAGS = new RegExp(
  `^(${[
    'v|vmodule|max-pods|pod-max-pids|node-labels|register-with-taints|provider-id|root-dir|resolv-conf|fail-swap-on',
    '(system|kube)-reserved(-cgroup)?|reserved-cpus|(runtime|kubelet)-cgroups|eviction-[a-z-]+|(cpu|topology)-manager-policy',
    'image-gc-(high|low)-threshold|serialize-image-pulls|image-credential-provider-(config|bin-dir)|housekeeping-interval',
    'container-log-max-(size|files)|allowed-unsafe-sysctls|tls-(cipher-suites|min-version)|read-only-port|config-dir',
    'rotate-(server-)?certificates|protect-kernel-defaults|volume-plugin-dir|runtime-request-timeout',
  ].join('|')})$`,
);

/** The files from which the kubelet gets flags besides kubeadm's, without their comments. */
export async function kubeletFlagFiles(context: CheckContext): Promise<NamedText[]> {
  const { kubeletEnvironment: path } = await hostPlatform(context);
  const [overrides, environment = ''] = await Promise.all([context.read(unitOverrides), context.read(fileText(path))]);
  const text = environment.replace(/^\s*#.*$/gm, '');
  // kubeadm's drop-in replaces the command of a whole unit file, and so the flags in it.
  const dropIns = filesOfUnit(overrides, 'kubelet').filter((file) => file.path.endsWith('.conf'));
  return [...dropIns.map((file) => ({ ...file, text: file.text.replace(OTHER_COMMANDS, '') })), { path, text }];
}

/** Whether an earlier kubelet's drop-ins and flags would keep a new one from starting, or from joining as this host. */
export async function kubeletFlagProblems(context: CheckContext): Promise<string[]> {
  const { host, inventory } = context;
  const [files, spec] = await Promise.all([kubeletFlagFiles(context), clusterSpec(context)]);
  const agreeing: Partial<Record<string, readonly string[]>> = {
    'bootstrap-kubeconfig': ['/etc/kubernetes/bootstrap-kubelet.conf'],
    kubeconfig: ['/etc/kubernetes/kubelet.conf'],
    config: ['/var/lib/kubelet/config.yaml'],
    'node-ip': [host.address],
    'hostname-override': [host.name],
    'cloud-provider': ['external'],
    'cgroup-driver': [spec.cgroupDriver ?? inventory.get(runtimeSettings).cgroupDriver ?? 'systemd'],
    'container-runtime-endpoint': ['', '/var'].map((prefix) => `unix://${prefix}${CONTAINERD_SOCKET}`),
  };
  const unfit = ({ path, text }: NamedText): string[] =>
    flagsIn(text)
      .filter(({ name, value }) => !TUNING_FLAGS.test(name) && !agreeing[name]?.includes(value))
      // The task `kubelet` takes this flag out of the environment file when the version no longer knows it.
      .filter(
        ({ name }) => name !== 'pod-infra-container-image' || (path.endsWith('.conf') && minorOf(spec.version) >= 35),
      )
      .map(({ name, value }) => (agreeing[name] ? `--${name}=${value}` : `--${name}`));

  const dropIns = files.filter(({ path }) => path.endsWith('.conf') && basename(path) >= KUBEADM_DROP_IN);
  const command = startCommand(dropIns);
  const standsIn = dropIns.find(({ path }) => basename(path) === KUBEADM_DROP_IN);
  const isKubeadms = (text: string): boolean =>
    text.startsWith('/usr/bin/kubelet ') && KUBEADM_VARIABLES.every((name) => text.includes(name));
  const rival = command ? !isKubeadms(command.text) && command.path : standsIn?.path;
  return problems(
    rival && `${rival} would start the kubelet in another way than kubeadm's; move the file away`,
    ...files
      .filter((file) => file.path !== rival && unfit(file).length > 0)
      .map(
        (file) =>
          `${file.path} gives the kubelet ${unfit(file).join(' ')}, which may stop it or contradict the inventory; ` +
          'take that out, and put settings that you still need in kubernetes.kubelet',
      ),
  );
}
