// The scored items of the CIS benchmark that docs/hardening.md calls met, checked on the running processes and the files.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { checkout } from '../../../lab/paths.js';
import { eventually, type LabHost } from '../support/index.js';

const HELPERS = String.raw`
flags() { tr '\0' '\n' </proc/"$(pgrep -of "^([^ ]*/)?$1 ")"/cmdline; }
has() { local program=$1 flag; for flag in "${'$'}{@:2}"; do flags "$program" | grep -qE -e "^--$flag" || return; done; }
lacks() { flags "$1" | grep -q . && ! has "$@"; }
mode() { [ "$(stat -c %a "${'$'}{@:2}" | sort -u)" = "$1" ]; }
owner() { [ "$(stat -c %U:%G "${'$'}{@:2}" | sort -u)" = "$1:$1" ]; }
cd /etc/kubernetes`;

const privateFile = (modeId: string, ownerId: string, paths: string) => ({
  [modeId]: `mode 600 ${paths}`,
  [ownerId]: `owner root ${paths}`,
});
const api = (flags: string) => `has kube-apiserver ${flags}`;
const manager = (flags: string) => `has kube-controller-manager ${flags}`;

const OF_CONTROL_PLANES = {
  ...privateFile('1.1.1', '1.1.2', 'manifests/kube-apiserver.yaml'),
  ...privateFile('1.1.3', '1.1.4', 'manifests/kube-controller-manager.yaml'),
  ...privateFile('1.1.5', '1.1.6', 'manifests/kube-scheduler.yaml'),
  ...privateFile('1.1.7', '1.1.8', 'manifests/etcd.yaml'),
  '1.1.11': 'mode 700 /var/lib/etcd',
  '1.1.12': 'owner etcd /var/lib/etcd',
  ...privateFile('1.1.13', '1.1.14', '*admin.conf'),
  ...privateFile('1.1.15', '1.1.16', 'scheduler.conf'),
  ...privateFile('1.1.17', '1.1.18', 'controller-manager.conf'),
  '1.1.19': 'owner root $(find pki)',
  '1.2.2': 'lacks kube-apiserver token-auth-file',
  '1.2.4': api('kubelet-client-certificate= kubelet-client-key='),
  '1.2.5': api('kubelet-certificate-authority=/etc/kubernetes/pki/ca.crt'),
  '1.2.6': 'lacks kube-apiserver authorization-mode=.*AlwaysAllow',
  '1.2.7': api('authorization-mode=.*Node'),
  '1.2.8': api('authorization-mode=.*RBAC'),
  '1.2.10': 'lacks kube-apiserver enable-admission-plugins=.*AlwaysAdmit',
  '1.2.12': 'lacks kube-apiserver disable-admission-plugins=.*ServiceAccount',
  '1.2.13': 'lacks kube-apiserver disable-admission-plugins=.*NamespaceLifecycle',
  '1.2.14': api('enable-admission-plugins=.*NodeRestriction'),
  '1.2.15': api('profiling=false'),
  '1.2.16': `${api('audit-log-path=')} && [ -s /var/log/kubernetes/audit/audit.log ]`,
  '1.2.17': api('audit-log-maxage=30$'),
  '1.2.18': api('audit-log-maxbackup=10$'),
  '1.2.19': api('audit-log-maxsize=100$'),
  '1.2.21': 'lacks kube-apiserver service-account-lookup=false',
  '1.2.22': api('service-account-key-file='),
  '1.2.23': api('etcd-certfile= etcd-keyfile='),
  '1.2.24': api('tls-cert-file= tls-private-key-file='),
  '1.2.25': api('client-ca-file='),
  '1.2.26': api('etcd-cafile='),
  '1.2.30': api('service-account-extend-token-expiration=false'),
  '1.3.2': manager('profiling=false'),
  '1.3.3': manager('use-service-account-credentials=true'),
  '1.3.4': manager('service-account-private-key-file='),
  '1.3.5': manager('root-ca-file='),
  '1.3.6': 'lacks kube-controller-manager feature-gates=.*RotateKubeletServerCertificate=false',
  '1.3.7': manager('bind-address=127.0.0.1'),
  '1.4.1': 'has kube-scheduler profiling=false',
  '1.4.2': 'has kube-scheduler bind-address=127.0.0.1',
  '2.1': 'has etcd cert-file= key-file=',
  '2.2': 'has etcd client-cert-auth=true',
  '2.3': 'lacks etcd auto-tls=true',
  '2.4': 'has etcd peer-cert-file= peer-key-file=',
  '2.5': 'has etcd peer-client-cert-auth=true',
  '2.6': 'lacks etcd peer-auto-tls=true',
};

const OF_NODES = {
  ...privateFile('4.1.1', '4.1.2', '/usr/lib/systemd/system/kubelet.service{,.d/10-kubeadm.conf}'),
  ...privateFile('4.1.5', '4.1.6', 'kubelet.conf'),
  ...privateFile('4.1.9', '4.1.10', '/var/lib/kubelet/config.yaml'),
  '4.2.1': `[ "$(curl -sk -o /dev/null -w '%{http_code}' https://127.0.0.1:10250/pods)" = 401 ]`,
  '4.2.2': `grep -q '"authorization":{"mode":"Webhook"' <<<"$configz"`,
  '4.2.3': `grep -q '"clientCAFile":"/etc/kubernetes/pki/ca.crt"' <<<"$configz"`,
  '4.2.6': `grep -q '"makeIPTablesUtilChains":true' <<<"$configz"`,
  '4.2.10': `grep -q '"rotateCertificates":true' <<<"$configz"`,
  '4.3.1': `[ "$(ss -ltnH 'sport = 10249' | awk '{print $4}')" = 127.0.0.1:10249 ]`,
};

export async function expectHardened(planes: LabHost[], workers: LabHost[] = []) {
  const listed = readFileSync(join(checkout, 'docs/hardening.md'), 'utf8')
    .split('\n')
    .flatMap((row) => /^\| ([\d., ]+) \|.*\| Met\b/.exec(row)?.[1].split(', ') ?? []);
  expect(listed.sort()).toEqual(Object.keys({ ...OF_CONTROL_PLANES, ...OF_NODES }).sort());

  for (const host of [...planes, ...workers]) {
    const items = Object.entries({ ...(planes.includes(host) && OF_CONTROL_PLANES), ...OF_NODES });
    const script = [`configz=$(cat)`, HELPERS, ...items.map(([id, check]) => `{ ${check}; } || echo ${id}`)].join('\n');
    await eventually(async () => {
      const input = await planes[0].kubectl(`get --raw /api/v1/nodes/${host.name}/proxy/configz`);
      expect(await host.sh(script, { input }), host.name).toBe('');
    });
  }
}
