// Renewal by a run: all of them for `certs --renew`, and those near their end for `up`.
import { dateOf, nodeCertificates, standing, type Certificate } from '../../cluster/certificates.js';
import { settingApplies } from '../../cluster/defaults.js';
import { apiEndpoint } from '../../cluster/endpoint.js';
import { clusterConfiguration, phaseConfig } from '../../cluster/kubeadm-config.js';
import { scratchConfig } from '../../cluster/kubeadm.js';
import { collect, controlPlanes, liveCluster } from '../../cluster/live.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { clusterSpec } from '../../cluster/spec.js';
import { KUBERNETES_PODS, restartPods, staticPods } from '../../cluster/static-pods.js';
import type { ApplyContext, CheckContext } from '../../engine/context.js';
import { Refusal, StepError } from '../../engine/errors.js';
import { skip, type Resource, type Resources, type Skip } from '../../engine/task.js';
import { fromYaml } from '../../facts/documents.js';
import { pathExists } from '../../facts/files.js';
import { membership } from '../../facts/kubeadm.js';
import { valueAt } from '../../inventory/data.js';
import { change } from '../../resources/compose.js';
import { sh } from '../../ssh/script.js';
import { installKubeletCertificate, renewFiles, RESTART_DUE } from './files.js';
import { dueAmong, RENEWAL_KEY, renewalPolicy, signerOf } from './policy.js';

const keyOf = (authority: string): string => `/etc/kubernetes/pki/${authority.replace('etcd-', 'etcd/')}.key`;

/** Without a config file kubeadm would ask the API for one, and expired certificates keep the API down. */
async function signingConfig(context: ApplyContext, signer = context.host): Promise<string> {
  const [cluster, spec, api] = await Promise.all([liveCluster(context), clusterSpec(context), apiEndpoint(context)]);
  const config = cluster?.config ?? clusterConfiguration(context.inventory, spec, api);
  return scratchConfig(context.on(signer), 'certs', phaseConfig(signer, signer.name, [config]));
}

/** etcd needs no restart, as it reads its certificates anew for each connection. */
async function renewal({ read }: CheckContext, repeats: boolean): Promise<Resource> {
  const [all, pods] = await Promise.all([read(nodeCertificates), read(staticPods)]);
  const running = KUBERNETES_PODS.filter((pod) => pods[pod]);
  const count = all.filter(({ kind }) => kind === 'control-plane').length;
  // A kubelet that starts anew forgets the back-off of the pods that crashed on expired certificates.
  const forgetCrashes = all.some(hasExpired) ? sh`systemctl restart kubelet` : [];
  return change({
    summary: `renew ${count} certificates, and restart ${running.join(', ')}`,
    risk: 'restart',
    repeats,
    // One job, so that no interruption leaves new certificates on disk and old ones in use.
    async apply(host) {
      const script = sh`# renew the certificates
        ${renewFiles}
        renew_files ${await signingConfig(host)}
        ${forgetCrashes}
        ${restartPods(running)}
        rm ${RESTART_DUE}`;
      await host.job('kubeadm-certs', script);
    },
  });
}

export const hasExpired = (certificate: Certificate): boolean => standing(certificate, new Date()) === 'expired';

export async function renewControlPlane(context: CheckContext): Promise<Resource | Skip> {
  const { read } = context;
  const key = keyOf('ca');
  const [all, pods, canSign] = await Promise.all([read(nodeCertificates), read(staticPods), read(pathExists(key))]);
  if (!pods['kube-apiserver']) return skip('it is no control plane yet');
  if (!canSign) {
    throw new Refusal(`there is no ${key} to sign with`, { hint: 'Have the CA that holds the key renew them.' });
  }
  const authority = all.filter(hasExpired).find(({ kind }) => kind === 'authority');
  if (authority) throw new Refusal(`the CA ${authority.name} expired on ${dateOf(authority)}, so it can sign nothing`);
  return renewal(context, true);
}

export async function renewKubelet({ read }: CheckContext): Promise<Resources> {
  const [all, { joined }] = await Promise.all([read(nodeCertificates), read(membership)]);
  const own = all.find(({ kind }) => kind === 'kubelet');
  if (!joined || !own || standing(own, new Date()) === 'ok') return [];
  const summary = `renew the kubelet's certificate, good until ${dateOf(own)}, and restart the kubelet`;
  return [change({ summary, risk: 'restart', apply: (host) => signForKubelet(host, own) })];
}

/** A kubelet needs a valid certificate to ask for the next, so this one is signed on a control plane with the CA's key. */
async function signForKubelet(context: ApplyContext, { commonName }: Certificate): Promise<void> {
  const [planes, { caHash }] = await Promise.all([controlPlanes(context), context.read(membership)]);
  const signer = planes.find((plane) => plane.membership?.controlPlane && plane.membership.caHash === caHash)?.host;
  if (!signer) throw new StepError('no control plane that is within reach has the CA of this node');
  const config = await signingConfig(context, signer);
  const issue = sh`kubeadm kubeconfig user --config ${config} --org system:nodes --client-name ${commonName}`;
  const kubeconfig = fromYaml('the kubeconfig that kubeadm made', await context.on(signer).run(issue));
  const pem = ['client-certificate-data', 'client-key-data'].map((key) =>
    Buffer.from(String(valueAt(kubeconfig, ['users', 0, 'user', key])), 'base64'),
  );
  const install = sh`# renew the kubelet's certificate${installKubeletCertificate}`;
  await context.run(install, { stdin: Buffer.concat(pem) });
}

/** Whether a control plane that is within reach holds the key of this node's CA, and that CA is still good. */
async function canSignForKubelet(context: CheckContext, all: readonly Certificate[]): Promise<boolean> {
  const [planes, { caHash, joined }] = await Promise.all([controlPlanes(context), context.read(membership)]);
  const signer = planes.find((plane) => plane.membership?.controlPlane && plane.membership.caHash === caHash)?.host;
  if (!joined || !signer || all.some((one) => one.name === 'ca' && hasExpired(one))) return false;
  return context.on(signer).read(pathExists(keyOf('ca')));
}

/** The host's certificates that `up` renews now. Undefined where it renews none, whatever their age. */
export async function dueForUp(context: CheckContext): Promise<Certificate[] | undefined> {
  const { inventory, read } = context;
  if (!inventory.get(kubernetesSettings).renewCertificates) return undefined;
  const [applies, all, pods, cluster] = await Promise.all([
    settingApplies(context, RENEWAL_KEY),
    read(nodeCertificates),
    read(staticPods),
    liveCluster(context),
  ]);
  if (!applies) return undefined;
  const now = new Date();
  const leaves = pods['kube-apiserver'] ? dueAmong(all, renewalPolicy(inventory, cluster), now) : [];
  const kubelet = all.filter((one) => one.kind === 'kubelet' && standing(one, now) !== 'ok');
  return collect([...kubelet, ...leaves], async (one) => {
    const canSign = one.kind === 'kubelet' ? canSignForKubelet(context, all) : read(pathExists(keyOf(signerOf(one))));
    return (await canSign) ? [one] : [];
  });
}

/**
 * Expired certificates are renewed before all else, as nothing works without them. The others wait until the cluster
 * has been repaired and upgraded, which may renew them anyway.
 */
export function renewDue(when: 'expired' | 'expiring'): (context: CheckContext) => Promise<Resources> {
  return async (context) => {
    const due = (await dueForUp(context)) ?? [];
    const isTime = (kind: Certificate['kind']): boolean => {
      const own = due.filter((one) => one.kind === kind);
      return own.length > 0 && own.some(hasExpired) === (when === 'expired');
    };
    // The kubelet's comes first, as without it the control plane's pods do not start.
    return [
      ...(isTime('kubelet') ? await renewKubelet(context) : []),
      isTime('control-plane') && (await renewal(context, false)),
    ];
  };
}
