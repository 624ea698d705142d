import { createHash, X509Certificate } from 'node:crypto';
import { namedFact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { NO_FILE } from './files.js';
import { ADMIN_CONF, MANIFESTS } from './kubectl.js';

export const CA_CERTIFICATE = '/etc/kubernetes/pki/ca.crt';
export const KUBELET_CONF = '/etc/kubernetes/kubelet.conf';
export const KUBELET_CONFIG = '/var/lib/kubelet/config.yaml';
// These two lie in pki/ because `kubeadm reset` empties it, so they never outlast their cluster.
/** Says that provision built or adopted the cluster. It is about consent, and proves nothing about its state. */
export const OWNER_FILE = '/etc/kubernetes/pki/provision.json';
/** The config of a `kubeadm init` of ours, which removes it when it succeeds. */
export const INIT_CONFIG = '/etc/kubernetes/pki/provision-init.yaml';

export type CgroupDriver = 'systemd' | 'cgroupfs';

/** What kubeadm has left on a host. It tells which cluster the host belongs to, never whether that is healthy. */
export interface Membership {
  /** The cluster's CA, hashed as `kubeadm join` takes it. */
  readonly caHash: string | undefined;
  /** The kubelet has credentials. */
  readonly joined: boolean;
  /** There is an API server manifest, or etcd data. */
  readonly controlPlane: boolean;
  readonly etcdData: boolean;

  /** Any file of kubeadm's is there, if only from an attempt that died. */
  readonly touched: boolean;
  readonly unfinishedInit: boolean;
  readonly origin: 'built' | 'adopted' | undefined;
  /** The name of the inventory that adopted the cluster, if it stated one. */
  readonly adoptedAs: string | undefined;
  /** kubeadm's name for the cluster, from admin.conf. */
  readonly clusterName: string | undefined;
  readonly cgroupDriver: CgroupDriver | undefined;
  /** The endpoint, as `host:port`. admin.conf comes first, as a control plane's kubelet may talk to its own API. */
  readonly server: string | undefined;
  /** From the static pods, so known while the API is down. */
  readonly version: string | undefined;
  readonly podCidr: string | undefined;
  readonly serviceCidr: string | undefined;
}

const API_MANIFEST = `${MANIFESTS}/kube-apiserver.yaml`;
const ETCD_DATA = '/var/lib/etcd/member';
const TRACES = [CA_CERTIFICATE, KUBELET_CONF, '/etc/kubernetes/bootstrap-kubelet.conf', ADMIN_CONF, API_MANIFEST];

export const membership: Fact<Membership> = namedFact(
  'membership',
  sh`
    for path in ${[...TRACES, KUBELET_CONFIG, ETCD_DATA, INIT_CONFIG]}; do [ -e "$path" ] && echo "has $path"; done
    cat ${CA_CERTIFICATE} ${OWNER_FILE}; cat_code=$?
    grep -hE '^cgroupDriver:|^current-context: |^ +server: |image: .*kube-apiserver|--cluster-cidr=|--service-cluster-ip-range=' \
      ${KUBELET_CONFIG} ${ADMIN_CONF} ${KUBELET_CONF} ${API_MANIFEST} ${MANIFESTS}/kube-controller-manager.yaml
    exit $((cat_code || $? > 1))`,
  ({ stdout }) => {
    const has = (path: string): boolean => stdout.includes(`has ${path}\n`);
    const find = (pattern: RegExp): string | undefined => pattern.exec(stdout)?.[1];
    const certificate = find(/(-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----)/);
    const controlPlane = has(API_MANIFEST) || has(ETCD_DATA);
    // `kubeadm init` writes the kubeconfigs well before anything runs.
    const earlyInit = has(ADMIN_CONF) && !controlPlane && !has(KUBELET_CONFIG);
    return {
      caHash: certificate && caHashOf(certificate),
      joined: has(KUBELET_CONF) && !earlyInit,
      controlPlane,
      etcdData: has(ETCD_DATA),

      touched: TRACES.some(has) || has(ETCD_DATA),
      unfinishedInit: has(INIT_CONFIG),
      origin: find(/"origin": *"(built|adopted)"/) as Membership['origin'],
      adoptedAs: find(/"name": *"([^"]+)"/),
      clusterName: find(/^current-context: kubernetes-admin@(\S+)/m),
      cgroupDriver: find(/^cgroupDriver: *"?(systemd|cgroupfs)/m) as Membership['cgroupDriver'],
      server: find(/ server: https:\/\/(\S+)/),
      version: find(/image: .*kube-apiserver.*:v(\d+\.\d+\.\d+)/),
      podCidr: find(/--cluster-cidr=(\S+)/),
      serviceCidr: find(/--service-cluster-ip-range=(\S+)/),
    };
  },
  { absent: NO_FILE },
);

export function caHashOf(certificate: string): string {
  const publicKey = new X509Certificate(certificate).publicKey.export({ type: 'spki', format: 'der' });
  return `sha256:${createHash('sha256').update(publicKey).digest('hex')}`;
}
