import { kubectl } from '../../facts/kubectl.js';
import { sh, type Script } from '../../ssh/script.js';

const PKI = '/etc/kubernetes/pki/etcd';

/** Runs a program in a control plane's etcd pod. The image has no shell, so the words go to the program as they are. */
export function inEtcdPod(nodeName: string): Script {
  return sh`${kubectl} -n kube-system exec ${`etcd-${nodeName}`} --`;
}

/** etcdctl, talking to that control plane's own member. Its paths are the pod's, where /var/lib/etcd is the host's. */
export function etcdctl(nodeName: string): Script {
  const identity = [
    `--cacert=${PKI}/ca.crt`,
    `--cert=${PKI}/healthcheck-client.crt`,
    `--key=${PKI}/healthcheck-client.key`,
  ];
  return sh`${inEtcdPod(nodeName)} etcdctl --endpoints=https://127.0.0.1:2379 ${identity}`;
}
