// The timer renews short-lived certificates, with no run of provision.
import { expect } from 'vitest';
import { eventually, type LabHost } from '../support/index.js';

const PKI = '/etc/kubernetes/pki';
const LOG = '/run/renewal-watch.log';
const SHORT = `
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
certificateValidityPeriod: 20m`;

/** When the certificates end that the API server and both of etcd's ports present, and those in the kubeconfigs. */
async function ends(host: LabHost) {
  const dates = await host.sh(`
    for port in 6443 2379 2380; do
      { openssl s_client -connect ${host.address}:$port -cert ${PKI}/etcd/peer.crt -key ${PKI}/etcd/peer.key </dev/null 2>/dev/null || true; } |
        openssl x509 -noout -enddate
    done
    for file in /etc/kubernetes/{admin,scheduler,controller-manager}.conf ~lab/.kube/config; do
      sed -n 's/.*client-certificate-data: //p' $file | base64 -d | openssl x509 -noout -enddate
    done`);
  return dates.split('\n').map((line) => Date.parse(line.replace('notAfter=', '')));
}

const processes = (host: LabHost) =>
  Promise.all(
    ['etcd', 'kube-apiserver', 'kube-controller', 'kube-scheduler'].map((name) => host.sh(`pgrep -x ${name}`)),
  );

/** Notes the seconds in which the host's API server is not ready, and any in which its etcd has no quorum. */
const WATCH = `for _ in {1..3000}; do
  curl -skf --noproxy '*' -o /dev/null https://127.0.0.1:6443/readyz || echo "api $(date +%s)"
  curl -s --noproxy '*' http://127.0.0.1:2381/metrics | grep -qx 'etcd_server_has_leader 1' || echo etcd
  sleep 1
done >${LOG}`;

export async function expectRenewalByTimer(planes: LabHost[]) {
  const onEach = <T>(action: (host: LabHost) => Promise<T>) => Promise.all(planes.map(action));
  const before = await onEach(processes);
  await onEach(async (host) => {
    await host.sh('systemctl is-enabled provision-certificates.timer; systemctl stop provision-certificates.timer');
    await host.sh('cat >/run/short.yaml; kubeadm certs renew all --config /run/short.yaml', { input: SHORT });
    await host.sh('cp /etc/kubernetes/admin.conf ~lab/.kube/config');
    await host.write('/run/renewal-watch.sh', WATCH);
    await host.sh('systemd-run --unit renewal-watch bash /run/renewal-watch.sh');
  });
  const short = Math.max(...(await onEach(ends)).flatMap((all) => all.slice(3)));
  // All the timers then fire together, and without their usual pause.
  const HURRY = '/run/systemd/system/provision-certificates.timer.d';
  await onEach((host) => host.write(`${HURRY}/hurry.conf`, '[Timer]\nOnActiveSec=1\n'));
  await onEach((host) => host.sh('systemctl daemon-reload; systemctl start provision-certificates.timer'));

  const log = (host: LabHost) => host.sh('journalctl -q -o cat -u provision-certificates --since -15min');
  await onEach((host) =>
    eventually(async () => expect(await log(host)).toContain('renewed the certificates'), {
      timeoutMs: 800_000,
      intervalMs: 3000,
    }),
  );
  const faults = await onEach(async (host) =>
    (await host.sh(`systemctl stop renewal-watch; rm -r ${HURRY}; systemctl daemon-reload; cat ${LOG}`)).split('\n'),
  );
  expect(faults.flat()).not.toContain('etcd');
  const down = faults.flatMap((own) => [...new Set(own)]).filter(Boolean);
  expect(down, 'two API servers were down in the same second').toEqual([...new Set(down)]);

  for (const [index, host] of planes.entries()) {
    expect(Math.min(...(await ends(host))), host.name).toBeGreaterThan(short);
    const now = await eventually(() => processes(host));
    expect(now.map((id, at) => id === before[index][at])).toEqual([true, false, false, false]);
    expect(await host.sh('stat -c %U:%a ~lab/.kube/config')).toBe('lab:600');
    await eventually(() => host.sh('sudo -iu lab kubectl --cache-dir= get nodes'));
    expect(await host.sh('ls /etc/kubernetes/tmp | grep -c "provision-.*\\(certificates\\|due\\)" || true')).toBe('0');
  }
  expect(await planes[0].kubectl('-n kube-system get lease -o name')).not.toContain('provision');
}
