// What a report takes from each host. Kubeconfigs, keys, environments, Secrets and the logs of users' pods are never among it.
import { parse as parseToml, stringify as toToml } from 'smol-toml';
import { stringify as toYaml } from 'yaml';
import { isProvisioned } from '../../../cluster/addresses.js';
import { REGISTRY_HOSTS } from '../../../cluster/closed-network.js';
import type { ReportFile } from '../../../cluster/diagnosis.js';
import { POD_NETWORKS } from '../../../cluster/networks/index.js';
import { manifestPath, STATIC_PODS } from '../../../cluster/static-pods.js';
import { requireDocker } from '../../../facts/docker-containers.js';
import { fromJson, fromYaml, parsed } from '../../../facts/documents.js';
import { KUBELET_CONFIG } from '../../../facts/kubeadm.js';
import { kubectl } from '../../../facts/kubectl.js';
import { withoutCredentials } from '../../../inventory/credentials.js';
import { isNode, type Host } from '../../../inventory/model.js';
import { PLATFORMS } from '../../../platform/index.js';
import { lines, sh, type Script } from '../../../ssh/script.js';
import { KUBEADM_FLAGS } from '../kubelet.js';
import { podLog } from '../logs.js';
import { CONTAINERD_CONFIG, DOCKER_CONFIG } from '../runtime.js';

const LOG_LINES = 3000;

/** The outputs of several commands, each under its command line. */
function outputs(file: string, ...commands: Script[]): ReportFile {
  return {
    file,
    script: lines(
      commands.map((command) => sh`echo; echo ${`$ ${command.source}`}; ${command} || echo "(exit code $?)"`),
    ),
  };
}

function journal(unit: string): ReportFile {
  return { file: `logs/${unit}.log`, script: sh`journalctl --no-pager -o short-iso -n ${LOG_LINES} -u ${unit}` };
}

function yamlFile(file: string, script: Script): ReportFile {
  return { file, script, mask: (text) => toYaml(withoutCredentials('kubernetes', fromYaml(file, text))) };
}

const ON_EVERY_HOST: readonly ReportFile[] = [
  outputs(
    'versions.txt',
    sh`cat /etc/os-release`,
    sh`uname -a`,
    ...PLATFORMS.map(({ packageReport }) => packageReport),
  ),
  outputs(
    'system.txt',
    ...[sh`date -u`, sh`cat /proc/uptime /proc/loadavg`, sh`nproc`, sh`free -m`, sh`cat /proc/swaps`],
    ...[sh`timeout 10 df -lhT -x overlay -x tmpfs`, sh`timeout 10 df -li -x overlay -x tmpfs`],
    ...[sh`stat -fc %T /sys/fs/cgroup`, sh`getenforce`, sh`timeout 5 chronyc -n tracking`],
    sh`systemctl --no-pager --failed`,
    sh`systemctl show -p Id,ActiveState,SubState,UnitFileState,Result,NRestarts,DropInPaths containerd docker kubelet`,
    // A process's arguments can hold a password, so only its name is listed.
    sh`ps -eo pid,user,pcpu,rss,etime,comm --sort=-rss | head -n 30`,
  ),
  outputs(
    'network.txt',
    ...[sh`ip address`, sh`ip route`, sh`ip rule`, sh`ss -lntup`, sh`cat /etc/hosts`, sh`cat /etc/resolv.conf`],
    sh`grep . /proc/sys/net/ipv4/ip_forward /proc/sys/net/bridge/bridge-nf-call-iptables`,
  ),
  outputs(
    'firewall.txt',
    sh`timeout 20 firewall-cmd --list-all-zones`,
    sh`timeout 20 ufw status verbose`,
    sh`cat /etc/ufw/after.rules`,
  ),
  { file: 'logs/kernel.log', script: sh`journalctl --no-pager -o short-iso -n 1000 -k` },
];

const ON_PROVISIONED_HOSTS: readonly ReportFile[] = [
  ...['containerd', 'docker', 'firewalld'].map(journal),
  { file: 'logs/provision.log', script: sh`tail -v -n 200 /var/log/provision/*.log` },
  {
    file: 'config/containerd.toml',
    script: sh`cat ${CONTAINERD_CONFIG}`,
    mask: (text) =>
      toToml(
        withoutCredentials(
          'runtime',
          parsed(CONTAINERD_CONFIG, 'TOML', () => parseToml(text)),
        ),
      ),
  },
  {
    file: 'config/docker.json',
    script: sh`cat ${DOCKER_CONFIG}`,
    mask: (text) => JSON.stringify(withoutCredentials('runtime', fromJson(DOCKER_CONFIG, text)), undefined, 2),
  },
  {
    file: 'docker.txt',
    script: sh`${requireDocker}; timeout 10 docker version; timeout 10 docker ps -a --format '{{.Names}} {{.Image}} {{.Status}}'`,
  },
];

const SYSTEM_PODS = ['kube-proxy', 'coredns', ...POD_NETWORKS.map(({ name }) => `kube-${name}`)];

const ON_NODES: readonly ReportFile[] = [
  journal('kubelet'),
  ...SYSTEM_PODS.map((name) => ({ file: `logs/${name}.log`, script: podLog(sh`kube-*_${name}-*/${name}`, LOG_LINES) })),
  yamlFile('config/kubelet.yaml', sh`cat ${KUBELET_CONFIG}`),
  outputs(
    'config/kubelet-flags.txt',
    sh`cat ${KUBEADM_FLAGS}`,
    sh`grep -s ^KUBELET_EXTRA_ARGS /etc/{sysconfig,default}/kubelet`,
  ),
  outputs(
    'config/mirrors.txt',
    sh`grep -sHE '^ *(server|\[host|capabilities|override_path|skip_verify)' ${REGISTRY_HOSTS}/*/hosts.toml`,
  ),
  // The config of another pod network can hold a token.
  outputs('config/cni.txt', sh`ls -l /etc/cni/net.d /opt/cni/bin`),
  outputs('containers.txt', sh`timeout 10 ctr -n k8s.io containers ls`, sh`timeout 10 ctr -n k8s.io tasks ls`),
  outputs('packet-filter.txt', sh`iptables-save`, sh`nft list tables`),
];

/** One request that fails in five seconds spares the others their time limits. */
function fromApi(words: Script): Script {
  return sh`${kubectl} --request-timeout=5s get --raw /version >/dev/null && ${kubectl} --request-timeout=20s ${words}`;
}

const ON_CONTROL_PLANES: readonly ReportFile[] = [
  ...STATIC_PODS.flatMap((pod) => [
    { file: `logs/${pod}.log`, script: podLog(sh`kube-system_${pod}-*/${pod}`, LOG_LINES) },
    yamlFile(`config/${pod}.yaml`, sh`cat ${manifestPath(pod)}`),
  ]),
  journal('keepalived'),
  { file: 'config/keepalived.conf', script: sh`sed -E 's/(auth_pass).*/\1 (hidden)/' /etc/keepalived/keepalived.conf` },
  yamlFile(
    'cluster/kubeadm.yaml',
    fromApi(sh`-n kube-system get configmap kubeadm-config -o "jsonpath={.data.ClusterConfiguration}"`),
  ),
  { file: 'cluster/readyz.txt', script: fromApi(sh`get --raw /readyz?verbose`) },
  {
    file: 'cluster/objects.txt',
    script: fromApi(sh`get nodes,pods,daemonsets,deployments,statefulsets,services -A -o wide`),
  },
  { file: 'cluster/events.txt', script: fromApi(sh`get events -n kube-system --sort-by .lastTimestamp`) },
];

export function reportFiles(host: Host): ReportFile[] {
  return [
    ...ON_EVERY_HOST,
    ...(isProvisioned(host) ? ON_PROVISIONED_HOSTS : []),
    ...(isNode(host) ? ON_NODES : []),
    ...(host.roles.includes('control-plane') ? ON_CONTROL_PLANES : []),
  ];
}
