// The files of a node that only root may read. Packages and kubeadm write the kubelet's anew, open to all, at each upgrade.
import { namedFact, type Fact } from '../engine/fact.js';
import type { Resource } from '../engine/task.js';
import { NO_FILE } from '../facts/files.js';
import { KUBELET_CONF, KUBELET_CONFIG } from '../facts/kubeadm.js';
import { ADMIN_CONF } from '../facts/kubectl.js';
import { hostPlatform } from '../platform/index.js';
import { sh } from '../ssh/script.js';
import { manifestPath, STATIC_PODS } from './static-pods.js';

const KUBELET_FILES = [
  KUBELET_CONFIG,
  '/var/lib/kubelet/instance-config.yaml',
  '/var/lib/kubelet/kubeadm-flags.env',
  '/usr/lib/systemd/system/kubelet.service',
  '/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf',
];

const PKI = '/etc/kubernetes/pki';
/** kubeadm makes these private, and gives a group the service accounts' key if the control plane is not root. */
const SHARED_WITH_A_GROUP = `${PKI}/sa.key`;
const KEYS = [
  'ca',
  'apiserver',
  'apiserver-etcd-client',
  'apiserver-kubelet-client',
  'front-proxy-ca',
  'front-proxy-client',
];
const KUBEADM_FILES = [
  ...[
    KUBELET_CONF,
    ADMIN_CONF,
    ...['super-admin', 'controller-manager', 'scheduler'].map((name) => `/etc/kubernetes/${name}.conf`),
  ],
  ...STATIC_PODS.map(manifestPath),
  ...[...KEYS, 'etcd/ca', 'etcd/server', 'etcd/peer', 'etcd/healthcheck-client'].map((name) => `${PKI}/${name}.key`),
  SHARED_WITH_A_GROUP,
];

/** Four octal digits for each that is a regular file. A masked unit is a link to /dev/null, which must stay as it is. */
function fileModes(paths: readonly string[]): Fact<[path: string, mode: string][]> {
  const parse = ({ stdout }: { stdout: string }): [string, string][] =>
    [...stdout.matchAll(/^(\d+) (.+)$/gm)].map(([, mode = '', path = '']) => [path, mode.padStart(4, '0')]);
  const script = sh`find -L ${paths} -maxdepth 0 -type f -printf '%m %p\n'`;
  return namedFact("modes of the node's files", script, parse, { absent: NO_FILE, stdin: paths.join('\n') });
}

export const privateFiles: Resource = async (context) => {
  const { kubeletEnvironment } = await hostPlatform(context);
  const modes = await context.read(fileModes([...KUBELET_FILES, kubeletEnvironment, ...KUBEADM_FILES]));
  return modes
    .filter(([path, mode]) => !mode.endsWith('00') && !(path === SHARED_WITH_A_GROUP && mode === '0640'))
    .map(([path, mode]) => ({
      summary: `change ${path}: mode ${mode} to 0600`,
      apply: ({ run }) => run(sh`chmod 600 ${path}`),
    }));
};
