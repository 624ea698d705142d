import { basename } from 'node:path/posix';
import { ownerFile } from '../../cluster/adoption.js';
import { FILES } from '../../cluster/backup/format.js';
import { TRANSIT } from '../../cluster/backup/make-archive.js';
import { KUBELET_CERTIFICATE } from '../../cluster/certificates.js';
import { scratchConfig } from '../../cluster/kubeadm.js';
import { initConfiguration, nodeRegistration, yamlDocuments } from '../../cluster/kubeadm-config.js';
import { manifestPath, STATIC_PODS } from '../../cluster/static-pods.js';
import type { ApplyContext, HostReader } from '../../engine/context.js';
import { namedFact } from '../../engine/fact.js';
import { FENCED_MANIFEST } from '../../facts/etcd.js';
import { fileText, NO_FILE } from '../../facts/files.js';
import { KUBELET_CONF, KUBELET_CONFIG } from '../../facts/kubeadm.js';
import { lines, sh, type Script } from '../../ssh/script.js';
import type { Archive } from './archive.js';

export const UNPACKED = `${TRANSIT}/restore`;

const OWN_PKI = ['apiserver*', 'front-proxy-client.*', 'etcd/server.*', 'etcd/peer.*', 'etcd/healthcheck-client.*'];
/** The files that are not taken from the backup, as they belong to the one host that made it. */
const PER_HOST = [
  ...['admin', 'super-admin', 'controller-manager', 'scheduler', 'kubelet'].map((name) => `${name}.conf`),
  ...OWN_PKI.map((name) => `pki/${name}`),
  ...STATIC_PODS.map((pod) => `manifests/${pod}.yaml`),
  'pki/provision-init.yaml',
  basename(FENCED_MANIFEST),
];

const API_MANIFEST = manifestPath('kube-apiserver');
const OTHER_FILES = [...STATIC_PODS.map(manifestPath), KUBELET_CONF, KUBELET_CONFIG].filter(
  (path) => path !== API_MANIFEST,
);

/** Whether a control plane has to be built before it can run. */
export function isWiped({ read }: Pick<HostReader, 'read'>): Promise<boolean> {
  const name = 'whether the control plane lacks files';
  const script = sh`ls ${OTHER_FILES} && { [ -e ${FENCED_MANIFEST} ] || ls ${API_MANIFEST}; }`;
  return read(namedFact(name, script, ({ code }) => code !== 0, { absent: NO_FILE }));
}

/** Writes the backup's kubeadm config for this host, and returns its path. */
export async function archiveConfig(context: ApplyContext, { config, kubelet }: Archive): Promise<string> {
  const init = initConfiguration(context.host, await nodeRegistration(context));
  return scratchConfig(context, 'restore', yamlDocuments([init, config, kubelet]));
}

/** Puts the backup's keys in place, and runs the phases of `kubeadm init` that only write files. The snapshot has the rest. */
export async function rebuild(context: ApplyContext, archive: Archive): Promise<Script> {
  const config = await archiveConfig(context, archive);
  if (!archive.isOurs) await context.converge([ownerFile('adopted')]);
  const phases = ['certs all', 'kubeconfig all', 'etcd local', 'control-plane all', 'kubelet-start'];
  return lines([
    sh`install -d /etc/kubernetes`,
    sh`tar -C ${UNPACKED}/${FILES} ${PER_HOST.map((name) => `--exclude=./${name}`)} -cf - . |
      tar -C /etc/kubernetes --no-overwrite-dir -xpf -`,
    ...phases.map((phase) => sh`kubeadm init phase ${phase.split(' ')} --config ${config}`),
  ]);
}

/** A kubelet that kubeadm has just set up has a certificate in its kubeconfig, which it would never renew. */
export async function finishRebuild(context: ApplyContext, archive: Archive): Promise<void> {
  if (!(await context.read(fileText(KUBELET_CONF)))?.includes('client-certificate-data')) return;
  await context.waitFor("the kubelet's own certificate", 120, async () => {
    return (await context.attempt(sh`[ -e ${KUBELET_CERTIFICATE} ]`)).code === 0 || 'it has none yet';
  });
  const config = await archiveConfig(context, archive);
  await context.job('restore', sh`kubeadm init phase kubelet-finalize all --config ${config}`);
}
