import { controlPlaneFiles } from '../../cluster/control-plane-files.js';
import { kubeletLogins } from '../../cluster/registry-logins.js';
import { ownerFile } from '../../cluster/adoption.js';
import { withApiServerFlags } from '../../cluster/api-server-files.js';
import { cniPlaceholder } from '../../cluster/cni-configs.js';
import { clusterToCompare } from '../../cluster/api-needed.js';
import { firstKey, initialEncryptionFlags } from '../../cluster/encryption/first-key.js';
import { apiEndpoint } from '../../cluster/endpoint.js';
import { privateFiles } from '../../cluster/file-modes.js';
import { requireKnownFlags, withLastWords } from '../../cluster/first-start.js';
import { notInAnotherCluster } from '../../cluster/guards.js';
import { waitForApi, waitForNode } from '../../cluster/health.js';
import { join } from '../../cluster/join.js';
import { nodeCgroupDriver } from '../../cluster/kernel.js';
import { clearLeftovers, pullImages } from '../../cluster/kubeadm.js';
import * as config from '../../cluster/kubeadm-config.js';
import { controlPlanes, nodeOf, requireCluster, type LiveCluster } from '../../cluster/live.js';
import { requireVariablesMet } from '../../cluster/kubespray.js';
import { JOIN_GUARDS } from '../../cluster/membership.js';
import { recordInitialSettings } from '../../cluster/overlays/notes.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { ApplyContext, CheckContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { skip, task, type Change, type Wanted } from '../../engine/task.js';
import { INIT_CONFIG, membership } from '../../facts/kubeadm.js';
import { installedPackages } from '../../platform/index.js';
import { meetsVersion } from '../../platform/platform.js';
import { change } from '../../resources/compose.js';
import { settingsDiff } from '../../resources/diff.js';
import { file } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';

const SCRATCH_CONFIG = '/run/provision/kubeadm-init.yaml';

// An unfinished init fails these preflight checks. kubeadm reuses its certificates and etcd's data, so nothing is lost.
const CHECKS_IGNORED_ON_RETRY = [
  ...['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'].map(
    (pod) => `FileAvailable--etc-kubernetes-manifests-${pod}.yaml`,
  ),
  ...[6443, 10250, 10257, 10259, 2379, 2380].map((port) => `Port-${port}`),
  'DirAvailable--var-lib-etcd',
];

export const kubeadmInit = task('kubeadm-init', 'Start the cluster', async (context) => {
  const [planes, spec] = await Promise.all([
    controlPlanes(context),
    clusterSpec(context),
    context.once(requireVariablesMet),
  ]);
  const own = planes.find(({ host }) => host.name === context.host.name);
  if (own?.membership?.unfinishedInit) return change(await initialize(context, 'finish'));

  if (planes.some(({ membership }) => membership?.controlPlane || membership?.unfinishedInit)) {
    const api = planes.find((plane) => plane.api)?.api;
    if (!api) await clusterToCompare(context);
    // A control plane that is only down is waited for, and never reset.
    if (!api) return own?.membership?.controlPlane ? [change(waitForApi)] : [];
    return spec.origin === 'built' && api === own?.api ? missingParts(api).map(change) : [];
  }

  const unread = planes.filter(({ membership }) => !membership).map(({ host }) => host.name);
  if (unread.length > 0) {
    throw new Refusal(`no cluster is started while ${unread.join(', ')} is out of reach, as it may hold one already`, {
      hint: 'Bring that host up, or take it out of the inventory.',
    });
  }
  if (own !== planes[0]) return skip(`${planes[0]?.host.name} starts the cluster`);
  return change(await initialize(context, 'run'));
});

/** The config for the kubeadm that is installed, or with the wanted version before it is. */
async function initConfig(
  context: CheckContext,
): Promise<{ documents: unknown[]; text: string; version: string; deferred: boolean }> {
  const [installed, spec, endpoint, driver, nodeRegistration, flags] = await Promise.all([
    installedPackages(context),
    clusterSpec(context),
    apiEndpoint(context),
    nodeCgroupDriver(context),
    config.nodeRegistration(context),
    initialEncryptionFlags(context),
  ]);
  const kubeadm = installed.get('kubeadm') ?? '';
  const deferred = !meetsVersion(kubeadm, spec.version);
  const version = deferred ? spec.version : kubeadm;
  const documents = [
    config.initConfiguration(context.host, nodeRegistration),
    withApiServerFlags(config.clusterConfiguration(context.inventory, { ...spec, version }, endpoint), flags),
    config.kubeletConfiguration(context.inventory, driver),
    config.kubeProxyConfiguration(context.inventory),
  ];
  return { documents, text: config.yamlDocuments(documents), version, deferred };
}

/** Only `kubeadm config validate` fails on a misspelt key. The other kubeadm commands just warn. */
async function writeAndValidate(context: ApplyContext, text: string): Promise<void> {
  await context.run(sh`(umask 077; cat >${SCRATCH_CONFIG}); kubeadm config validate --config ${SCRATCH_CONFIG}`, {
    stdin: text,
    hint: 'Check kubernetes.kubeadm, kubernetes.kubelet and kubernetes.kubeProxy in the inventory.',
  });
}

// Beside systemd-resolved, `kubeadm init` stores that service's resolver file for all kubelets, and pods then start on no
// node without it. The phase alone stores what it is given, so that kubeadm chooses on each node.
const keepResolverLocal = sh`
  if systemctl is-active --quiet systemd-resolved; then kubeadm init phase upload-config kubelet --config ${INIT_CONFIG}; fi`;

async function initialize(context: CheckContext, verb: 'run' | 'finish'): Promise<Change> {
  const { documents, text, version, deferred } = await initConfig(context);
  return {
    summary: `${verb} kubeadm init for Kubernetes ${version}`,
    diff: await settingsDiff('kubeadm config', 'kubeadm', undefined, documents, config.yamlDocuments),
    deferred,
    async apply(host) {
      await writeAndValidate(host, text);
      await pullImages(host, SCRATCH_CONFIG);
      await requireKnownFlags(host, SCRATCH_CONFIG);
      const { touched, etcdData } = await host.read(membership);
      if (touched && !etcdData) await clearLeftovers(host);
      await host.converge([
        cniPlaceholder,
        ownerFile('built'),
        firstKey,
        controlPlaneFiles,
        kubeletLogins,
        file({ path: INIT_CONFIG, content: text, mode: '0600' }),
      ]);
      const ignore = etcdData ? [`--ignore-preflight-errors=${CHECKS_IGNORED_ON_RETRY.join()}`] : [];
      const script = sh`${withLastWords(sh`kubeadm init --config ${INIT_CONFIG} --skip-token-print ${ignore}`)}
          ${keepResolverLocal}
          ${recordInitialSettings(host.inventory)}
          rm ${INIT_CONFIG}`;
      const hint = 'Mend the cause and run again: the init goes on from where it is.';
      await host.job('kubeadm-init', script, { hint });
      await host.converge([privateFiles]);
    },
  };
}

/** What was deleted from the API since `kubeadm init`, each put back by its own phase. */
function missingParts(cluster: LiveCluster): Change[] {
  const parts = [
    { there: cluster.config, name: "kubeadm's config", phase: ['upload-config', 'kubeadm'] },
    { there: cluster.kubelet, name: "the kubelets' config", phase: ['upload-config', 'kubelet'] },
    { there: cluster.hasClusterInfo, name: 'cluster-info', phase: ['bootstrap-token', '--skip-token-print'] },
    { there: cluster.hasCoreDns, name: 'CoreDNS', phase: ['addon', 'coredns'] },
    { there: cluster.hasKubeProxy && cluster.kubeProxy, name: 'kube-proxy', phase: ['addon', 'kube-proxy'] },
  ];
  return parts
    .filter(({ there }) => !there)
    .map(({ name, phase }) => ({
      summary: `put ${name} back into the cluster`,
      async apply(host) {
        await writeAndValidate(host, (await initConfig(host)).text);
        await host.job('kubeadm-init', sh`kubeadm init phase ${phase} --config ${SCRATCH_CONFIG}`);
      },
    }));
}

export const kubeadmJoin = task('kubeadm-join', 'Join the cluster', joinAsWorker, JOIN_GUARDS);

async function joinAsWorker(context: CheckContext): Promise<Wanted> {
  const { read, host } = context;
  const [own, cluster] = await Promise.all([read(membership), clusterToCompare(context), notInAnotherCluster(context)]);
  // While the API is down, a host with credentials is taken to be a member.
  if (own.joined && (!cluster || nodeOf(cluster, host))) return [];
  if (own.controlPlane) throw new Refusal("it is a control plane, and joining it as a worker would wipe etcd's data");
  return change({
    summary: own.touched ? 'clear what is left of an earlier join, and run kubeadm join' : 'run kubeadm join',
    deferred: !cluster,
    async apply(turn) {
      await join(turn, await requireCluster(turn));
      await turn.converge([privateFiles]);
      await waitForNode(turn);
    },
  });
}
