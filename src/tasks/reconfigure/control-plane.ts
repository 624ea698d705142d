import { controlPlaneFilesThat } from '../../cluster/control-plane-files.js';
import { clusterToCompare } from '../../cluster/api-needed.js';
import { nodeCertificates, type Certificate } from '../../cluster/certificates.js';
import { encryptionFlags } from '../../cluster/encryption/goal.js';
import { waitForApi } from '../../cluster/health.js';
import { pullImages, scratchConfig } from '../../cluster/kubeadm.js';
import { phaseConfig } from '../../cluster/kubeadm-config.js';
import { nodeOf } from '../../cluster/live.js';
import { changedIn, difference, distinct, dueAt, flagPath, namesOf } from '../../cluster/overlays/difference.js';
import { keyOf, unflatten, type Path } from '../../cluster/overlays/leaves.js';
import { clearMark, markOf, type Pending } from '../../cluster/overlays/notes.js';
import { effectsOf } from '../../cluster/overlays/parts.js';
import { podOf } from '../../cluster/pod-programs.js';
import { flagValues, restartPods, staticPods, type StaticPods } from '../../cluster/static-pods.js';
import { versionIn } from '../../cluster/versions.js';
import type { ApplyContext } from '../../engine/context.js';
import { Blocked } from '../../engine/errors.js';
import { skip, task } from '../../engine/task.js';
import { fileState } from '../../facts/files.js';
import { merge, nest, valueAt } from '../../inventory/data.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';
import { CONFIG_COPY, configCopy } from './config-copy.js';
import { requireFiles, requireKnownFlags } from './pod-checks.js';
import { podFiles } from './pod-files.js';
import { CONTROL_PLANE_EFFECTS, orUndone, takeBack } from './stored.js';
import { podsTaking, switchPod, type Rollout } from './switch-pods.js';

const PKI = '/etc/kubernetes/pki';
const SERVING_CERTIFICATES = [
  { name: 'apiserver', file: 'apiserver', pod: 'kube-apiserver', list: ['apiServer', 'certSANs'] },
  { name: 'etcd-server', file: 'etcd/server', pod: 'etcd', list: ['etcd', 'local', 'serverCertSANs'] },
  { name: 'etcd-peer', file: 'etcd/peer', pod: 'etcd', list: ['etcd', 'local', 'peerCertSANs'] },
] as const;
type ServingCertificate = (typeof SERVING_CERTIFICATES)[number];

const isIn = (path: Path, { list }: ServingCertificate): boolean => keyOf(path.slice(0, -1)) === keyOf(list);

/** Whether the host's manifests or certificates plainly lack a setting. */
export function isMissing(path: Path, value: unknown, pods: StaticPods, certificates: readonly Certificate[]): boolean {
  const name = path.at(-1) ?? '';
  const served = SERVING_CERTIFICATES.find((one) => isIn(path, one));
  const names = certificates.find((one) => one.name === served?.name)?.names.map((one) => one.toLowerCase());
  // An IPv6 address is not compared, as it has many spellings.
  if (names) return !name.includes(':') && !names.includes(name.toLowerCase());
  const pod = podOf(path);
  if (!pod || !pods[pod] || path.at(-2) !== 'extraArgs' || name === 'authorization-mode') return false;
  // Only plain values are compared, as YAML may quote or fold the others in the manifest.
  const plain = (value as { value?: string }[]).flatMap(({ value = '' }) => (/^[!-~]*[\w/]$/.test(value) ? value : []));
  return plain.some((text) => !flagValues(pods[pod], name).includes(text));
}

/** A file is edited only at its host's turn, so that one with which a pod does not start reaches no second host. */
const editedFiles = controlPlaneFilesThat('exist');

export const controlPlaneSettings = task('control-plane-settings', 'Roll changed settings out', async (context) => {
  const { read, host } = context;
  const [cluster, pods, certs] = await Promise.all([
    clusterToCompare(context),
    read(staticPods),
    read(nodeCertificates),
    // The copy is compared below, and is read here to save a round trip.
    read(fileState(CONFIG_COPY)),
  ]);
  const node = cluster && nodeOf(cluster, host);
  if (!cluster?.config || !node || !pods['kube-apiserver']) return [];
  const { config } = cluster;
  const nodeName = node.metadata.name;
  const [found, { retired }] = await Promise.all([difference(context, cluster), encryptionFlags(context, config)]);
  const { wanted, next, changed } = found.kubeadm;
  const mark = markOf('control-plane', node);
  const missing = wanted.filter((path) => isMissing(path, next.get(keyOf(path)), pods, certs));
  // A restore brings back kubeadm's config, and leaves the manifests as they are.
  const lingering = retired.filter(
    (flag) => !next.has(keyOf(flagPath(flag))) && flagValues(pods['kube-apiserver'], flag.name).includes(flag.value),
  );
  const due = distinct([
    ...dueAt(cluster, mark, found, CONTROL_PLANE_EFFECTS),
    ...[...missing, ...lingering.map(flagPath)].map((path): Pending => ({ part: 'kubeadm', path })),
  ]);
  const made = { kubeadm: found.kubeadm.made, kubelet: found.kubelet.made };
  const hasOwnSettings =
    made.kubelet.length > 0 || made.kubeadm.some(({ path }) => effectsOf('kubeadm', path).includes('pods'));
  const copy = changed.length === 0 && configCopy(hasOwnSettings ? { config, made, nodeName } : undefined);
  if (due.length === 0) return [editedFiles, copy, podFiles];
  // In the middle of an upgrade, kubeadm would write the cluster's stored version into the manifests.
  if (versionIn(pods['kube-apiserver'].image) !== versionIn(config.kubernetesVersion)) {
    return skip(`${namesOf(due)} must wait for the unfinished upgrade; run again after it`);
  }
  for (const pod of podsTaking(changedIn(found), pods)) {
    await requireKnownFlags(context, pod, unflatten(next));
    await requireFiles(context, pod, config, unflatten(next));
  }

  const reissued = SERVING_CERTIFICATES.filter((one) => pods[one.pod] && due.some(({ path }) => isIn(path, one)));
  const rollout = { config, nodeName, due };
  const restart = change({
    summary: `restart the control plane's pods that take ${namesOf(due)}`,
    risk: 'restart',
    affects: ['control plane'],
    async apply(turn) {
      if (changed.length > 0) throw new Blocked("the cluster's config has not been changed (cluster-settings)");
      for (const served of reissued) await reissue(turn, rollout, served);
      await rewritePods(turn, rollout, pods, mark);
      await waitForApi.apply(turn);
      await clearMark(turn, mark);
    },
  });
  return [editedFiles, restart, copy, podFiles];
});

/** Renewing would copy the old names, so a new certificate is issued: in a scratch folder, so the old one stays usable. */
async function reissue(context: ApplyContext, rollout: Rollout, served: ServingCertificate): Promise<void> {
  const { config, nodeName, due } = rollout;
  const folder = '/run/provision/pki';
  const present = (await context.read(nodeCertificates)).find(({ name }) => name === served.name)?.names ?? [];
  const touched = due.filter(({ path }) => isIn(path, served)).map(({ path }) => path.at(-1)?.toLowerCase());
  // Names that someone else put into the certificate stay.
  const kept = present.filter((name) => !touched.includes(name.toLowerCase()));
  const names = [...new Set([...kept, ...((valueAt(config, served.list) ?? []) as string[])])];
  const aside = merge({ ...config, certificatesDir: folder }, nest(served.list, names));
  const path = await scratchConfig(context, 'certs', phaseConfig(context.host, nodeName, [aside]));
  await context.job(
    'kubeadm-certs',
    sh`# issue the ${served.name} certificate anew
      trap ${`rm -rf ${folder}`} EXIT
      rm -rf ${folder}; install -d -m 700 ${folder} ${folder}/etcd
      for ca in {,etcd/}ca.{crt,key}; do [ ! -e ${PKI}/"$ca" ] || ln -s ${PKI}/"$ca" ${folder}/"$ca"; done
      kubeadm init phase certs ${served.name} --config ${path}
      for end in key crt; do cp -p ${folder}/${served.file}.$end ${PKI}/${served.file}.$end.new; done
      sync ${PKI}/${served.file}.{key,crt}.new
      for end in key crt; do mv ${PKI}/${served.file}.$end{.new,}; done
      ${restartPods([served.pod])}`,
  );
  await waitForApi.apply(context);
}

/** One pod at a time. If one does not come up, it gets its old manifest back, and the cluster its old config. */
async function rewritePods(context: ApplyContext, rollout: Rollout, pods: StaticPods, mark: string): Promise<void> {
  const { config, nodeName, due } = rollout;
  let partly = false;
  const rewrite = async (): Promise<void> => {
    if (due.some(({ path }) => /^image(Repository|Tag)$/.test(path.at(-1) ?? ''))) {
      await pullImages(context, await scratchConfig(context, 'pods', phaseConfig(context.host, nodeName, [config])));
    }
    for (const pod of podsTaking(due, pods)) partly = (await switchPod(context, pod, rollout)) || partly;
  };
  await orUndone(context, rewrite(), () => takeBack(context, mark, 'pods', partly));
}
