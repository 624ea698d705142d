// One cluster, in order: faults that are staged by hand, then its backup and restore.
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { addSecret, expectEncrypted, expectPrivateFiles, rotationSurvivesKill } from './checks/encryption.js';
import { expectDailySnapshots } from './checks/snapshots.js';
import {
  eventually,
  inventoryFor,
  type LabHost,
  longTest,
  provision,
  releasedCli,
  scratchFolder,
  startProvision,
  succeeds,
  useHosts,
} from './support/index.js';
import { expectOk, readyNodes } from './support/looks.js';

const hosts = useHosts('fault', 2);
let first: LabHost, second: LabHost, inventory: string;

// A bind mount is a stand-in for etcd's own disk, as lab hosts have no block devices.
const disks = join(scratchFolder(), 'disks.yml');
const onItsOwnDisk = [
  { directory: '/srv/etcd' },
  { mount: { path: '/var/lib/etcd', source: '/srv/etcd', type: 'bind' } },
];
writeFileSync(disks, JSON.stringify([{ hosts: 'control-plane', tasks: onItsOwnDisk }]));

const settings = { db2: undefined, addons: { dashboard: false }, playbooks: { before: [disks] } };
const identity = () => first.kubectl(`get namespace kube-system -o jsonpath='{.metadata.uid}'`);

const NO_NEW_NODES = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: no-new-nodes }
spec:
  matchConstraints:
    resourceRules: [{ apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [nodes] }]
  validations: [{ expression: 'false' }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: no-new-nodes }
spec: { policyName: no-new-nodes, validationActions: [Deny] }`;

async function converges() {
  const up = await provision(['up', inventory, '--json']);
  expectOk(up);
  expect(await readyNodes(first)).toEqual([first.name, second.name]);
  expectOk(await provision(['plan', inventory, '--exit-code']));
  return up;
}

beforeAll(async () => {
  [first, second] = hosts as [LabHost, LabHost];
  inventory = await inventoryFor(hosts, settings);
});

// https://github.com/geerlingguy/ansible-role-kubernetes/pull/63
describe('an init that does not finish', () => {
  it("fails with kubeadm's own words, and stops only what depends on it", async () => {
    const misspelt = await inventoryFor(hosts, { ...settings, kubernetes: { kubeadm: { apiServr: {} } } });
    const up = await provision(['up', misspelt, '--json']);
    expect(up.code).toBe(1);
    const step = (host: LabHost, task: string) =>
      up.steps.find((step) => step.host === host.name && step.task === task);
    expect(JSON.stringify(step(first, 'kubeadm-init'))).toMatch(/"failed".*apiServr/);
    expect(step(second, 'containerd')?.status).toBe('changed');
    expect(step(second, 'kubeadm-join')).toMatchObject({
      status: 'skipped',
      reason: expect.stringContaining('no control plane answers'),
    });
  });

  it('is not taken for done because admin.conf is there, and is finished when it is killed late', async () => {
    await first.sh('for phase in certs kubeconfig; do kubeadm init phase $phase all --kubernetes-version 1.34.3; done');
    const up = startProvision(['up', inventory]);
    await up.waitFor(`[${first.name}] kubeadm-init: started`);
    await first.once('[ -d /var/lib/etcd/member ]', 'systemctl kill -s KILL provision-job-kubeadm-init');
    expect((await up.done).code).toBe(1);
    const authority = await first.sh('cat /etc/kubernetes/pki/ca.crt');

    await converges();
    expect(await first.sh('cat /etc/kubernetes/pki/ca.crt')).toBe(authority);
    expect(await first.sh('ls /srv/etcd')).toBe('member');
  });
});

describe('on a running cluster', () => {
  it('a join that died, with a token that has expired since and a pod that is stuck, is done again', async () => {
    await second.sh(`
      systemctl stop kubelet; rm -r /var/lib/kubelet/pki
      sed '/client-key:/d; s/client-certificate:.*/token: abcdef.0123456789abcdef/' /etc/kubernetes/kubelet.conf >/etc/kubernetes/bootstrap-kubelet.conf
      rm /etc/kubernetes/kubelet.conf`);
    await first.kubectl(
      '-n kube-system delete secret --ignore-not-found --field-selector type=bootstrap.kubernetes.io/token',
    );
    const shim = await second.jamPod();
    expect((await converges()).changed).toContain(`${second.name} kubeadm-join`);
    expect((await second.run(`ps -o args= -p ${shim}`)).stdout).toBe('');
  });

  longTest('a worker that is slow to register its Node is waited for', async () => {
    await first.kubectl('create -f -', { input: NO_NEW_NODES });
    await first.kubectl(`delete node ${second.name}`);
    const up = startProvision(['up', inventory, '-v']);
    await up.waitFor('waiting for the kubelet to register its Node');
    await first.kubectl('delete -f -', { input: NO_NEW_NODES });
    expectOk(await up.done);
    expect(await readyNodes(first)).toEqual([first.name, second.name]);
  });

  it('CoreDNS is put back after it was deleted', async () => {
    await first.kubectl('-n kube-system delete deployment coredns');
    expect((await converges()).changed).toEqual([`${first.name} kubeadm-init`]);
    expect(await first.kubectl(`-n kube-system get deployment coredns -o jsonpath='{.status.readyReplicas}'`)).toBe(
      '2',
    );
  });

  it('a control plane that is down is waited for, and never reset', async () => {
    const before = await identity();
    await first.sh(`mv /etc/kubernetes/manifests/kube-apiserver.yaml /root; sed 's/- kube-apiserver$/- no-such-program/' /root/kube-apiserver.yaml >/etc/kubernetes/manifests/kube-apiserver.yaml
      timeout 120 bash -c 'while pkill -KILL -x kube-apiserver; do sleep 1; done'`);
    const up = startProvision(['up', inventory, '--yes', '-v']);
    await up.waitFor('waiting for the API server');
    await first.sh('mv /root/kube-apiserver.yaml /etc/kubernetes/manifests/');
    expectOk(await up.done);
    expect(await identity()).toBe(before);
  });

  longTest('an API server that stalls for a while is not taken for one that is down', async () => {
    await converges();
    await first.sh(`pkill -STOP -x kube-apiserver
      systemd-run --on-active=25 --timer-property=AccuracySec=1 pkill -CONT -x kube-apiserver`);
    const plan = await provision(['plan', inventory, '--json']);
    expectOk(plan);
    expect(plan.stdout).not.toMatch(/does not answer|once the API server answers/);
    await converges();
  });

  longTest('a worker that hangs is named, and the rest goes on', async () => {
    await first.sh(`sed -i '/api.lab.internal/d' /etc/hosts`);
    await second.sh('systemctl kill --signal STOP --kill-whom main ssh');
    const hung = await inventoryFor(hosts, { ...settings, ssh: { timeout: 5 } });
    const up = await provision(['up', hung, '--json']);
    await second.sh('systemctl kill --signal CONT --kill-whom main ssh');
    expect(up.code).toBe(1);
    expect(up.summary.hosts[second.name]).toMatchObject({ unreachable: true });
    expect(up.summary.hosts[first.name]).toMatchObject({ changed: 1, failed: 0 });
    expect(up.steps.find(({ task }) => task === 'connect')?.error).toContain('5 s');
  });
});

describe('backup and restore', () => {
  const folder = scratchFolder();
  const archive = join(folder, 'one.tar.gz');
  let secret: string;
  const OTHER_CLUSTER = join(import.meta.dirname, '../fixtures/released/backup-format-1.tar.gz');

  /** It also takes in the host key of a reinstalled host. */
  const rewriteInventory = (more = {}) => inventoryFor(hosts, { ...settings, ...more }, inventory);
  const notes = (host = first) => host.kubectl(`--server https://${host.address}:6443 get configmap -l note -o name`);
  const addNote = async (name) => {
    await first.kubectl(`create configmap ${name}`);
    await first.kubectl(`label configmap ${name} note=yes`);
  };
  const etcdProcess = () => first.sh('pgrep -x etcd');

  /** Ready may be a report from before the backup, so this takes a scheduler and a kubelet that work now. */
  async function runsAPod(name) {
    await first.kubectl(`run ${name} --image=docker.io/library/busybox:1.37.0 --restart=Never -- true`);
    await first.kubectl(`wait pod/${name} --for=jsonpath={.status.phase}=Succeeded --timeout=300s`);
  }

  it('backup fetches one private archive, in more than one piece, and leaves nothing on the host', async () => {
    await addNote('kept');
    secret = await addSecret(first);
    await first.sh('head -c 9M /dev/urandom >/etc/kubernetes/site-file');
    await succeeds('backup', inventory, '--output', archive, '--check');
    expect(() => statSync(archive)).toThrow('ENOENT');

    await succeeds('backup', inventory, '--output', archive);
    expect(statSync(archive).mode & 0o777).toBe(0o600);
    expect(statSync(archive).size).toBeGreaterThan(9 * 2 ** 20);
    expect(await first.sh('ls -A /var/lib/provision/transit')).toBe('');
  });

  it("a truncated archive, another cluster's and a run without consent change nothing", async () => {
    const before = await etcdProcess();
    const cut = join(folder, 'cut.tar.gz');
    writeFileSync(cut, readFileSync(archive).subarray(0, -100));
    expect(await provision(['restore', inventory, cut, '--yes'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('truncated'),
    });
    expect(await provision(['restore', inventory, OTHER_CLUSTER, '--yes'])).toMatchObject({
      code: 1,
      output: expect.stringContaining('another cluster'),
    });
    expect((await provision(['restore', inventory, archive])).code).toBe(2);
    expect(await etcdProcess()).toBe(before);
    expect(await first.sh('ls -A /var/lib/etcd /var/lib/provision/transit | grep -v :')).toBe('member');
  });

  it("a restore of the released version's archive, killed with the control plane down, is finished by the next, and keeps the old data", async () => {
    const released = join(folder, 'released.tar.gz');
    const plain = await inventoryFor(hosts, { ...settings, playbooks: undefined });
    expectOk(await provision(['backup', plain, '--output', released], { program: await releasedCli() }));
    await first.kubectl('delete configmap kept');
    await addNote('later');
    const killed = startProvision(['restore', inventory, released, '--yes']);
    await killed.waitFor('restore-stop: started');
    await eventually(async () => (await first.run('systemctl is-active kubelet')).code !== 0);
    killed.kill('SIGKILL');
    await killed.done;

    await succeeds('restore', inventory, released, '--yes');
    expect(await notes()).toBe('configmap/kept');
    await first.sh('grep -q /registry/configmaps/default/later /var/lib/provision/backups/etcd.*/snap/db');
    await runsAPod('after-restore');
  });

  longTest(
    "etcd's quota alarm is named and cured, and a restore leaves none, nor an API server without its kubelets",
    async () => {
      const pki = '/etc/kubernetes/pki/etcd';
      const etcd = `curl -sS --cacert ${pki}/ca.crt --cert ${pki}/peer.crt --key ${pki}/peer.key https://127.0.0.1:2379`;
      const overflow = `printf '{"key":"eA==","value":"%s"}' "$(head -c 1M /dev/zero | base64 -w0)" >/root/put.json
      for _ in {1..80}; do ${etcd}/v3/kv/put -d @/root/put.json; done | grep -c 'database space exceeded'`;
      const binding = 'clusterrolebinding kubeadm:apiserver-kubelet-client';
      await first.kubectl(`delete --ignore-not-found ${binding}`);
      await first.sh(
        `sed -i '/^    - etcd$/a\\    - --quota-backend-bytes=33554432' /etc/kubernetes/manifests/etcd.yaml`,
      );
      await first.once(`curl -s 127.0.0.1:2381/metrics | grep -q '^etcd_server_quota_backend_bytes 3.3'`, '');
      await eventually(() => first.kubectl('get --raw /readyz'));
      await first.sh(overflow);

      const status = await provision(['status', inventory]);
      expect([status.code, status.output]).toEqual([1, expect.stringContaining('over its quota')]);
      const full = join(folder, 'full.tar.gz');
      await succeeds('backup', inventory, '--output', full);
      await succeeds('up', inventory, '--tags', 'etcd-space');
      await first.kubectl('create configmap after-up');

      await succeeds('restore', inventory, full, '--yes');
      await first.kubectl('create configmap after-up');
      expect(await first.kubectl(`get ${binding} -o wide`)).toMatch(
        /kubelet-api-admin .* kube-apiserver-kubelet-client/,
      );
    },
  );

  longTest('a rotation of the key that is killed loses no Secret', () =>
    rotationSurvivesKill([first], inventory, [secret]),
  );

  it('a wiped control plane is built again around the backup, and its worker comes back to it', async () => {
    const siteFile = await first.sh('sha256sum /etc/kubernetes/site-file');
    await first.wipe();
    await succeeds('restore', await rewriteInventory(), archive, '--yes');
    expect(await notes()).toBe('configmap/kept');
    expect(await readyNodes(first)).toEqual([first.name, second.name]);
    expect(await first.sh('sha256sum /etc/kubernetes/site-file; rm /etc/kubernetes/site-file')).toBe(siteFile);
    expect(await first.sh('ls /srv/etcd')).toBe('member');
    await expectEncrypted([first], [secret]);
    await expectPrivateFiles(hosts);
    await runsAPod('after-wipe');
    await succeeds('plan', inventory, '--exit-code');
  });

  it('a missed daily snapshot is caught up, and none fills the disk', () => expectDailySnapshots(first, inventory));

  it('scheduled snapshots are kept to their number, and the timer goes with the setting', async () => {
    const snapshots = '/srv/snap shots';
    const backup = { schedule: '*:*:0/5', keep: 2, directory: snapshots };
    const older = ['20200101T000000Z', '20200102T000000Z'].map((time) => `snapshot-${first.name}-${time}.tar.gz`);
    await first.sh(`mkdir -p '${snapshots}'; cd '${snapshots}'; touch mine ${older.join(' ')}`);
    await succeeds('up', await rewriteInventory({ backup }));
    await eventually(() => first.sh(`! ls '${snapshots}'/${older[0]}`));
    await succeeds('up', await rewriteInventory({ backup: { schedule: false } }));
    await eventually(
      async () => (await first.run('systemctl is-active provision-snapshot')).stdout.trim() === 'inactive',
    );

    expect((await first.sh(`ls '${snapshots}'`)).split('\n')).toEqual(['mine', expect.any(String), expect.any(String)]);
    expect(await first.sh('systemctl list-timers --all')).not.toContain('provision-snapshot');
    const newest = await first.sh(`base64 -w0 "$(ls '${snapshots}'/*.gz | tail -1)"`);
    writeFileSync(join(folder, 'scheduled.tar.gz'), Buffer.from(newest, 'base64'));
    await succeeds('restore', inventory, join(folder, 'scheduled.tar.gz'), '--check');
  });

  longTest('once the worker has become a control plane too, every control plane takes the backup', async () => {
    await succeeds('remove-node', inventory, second.name, '--yes');
    await succeeds('up', await rewriteInventory({ hosts: { [second.name]: { roles: ['control-plane'] } } }), '--yes');
    const ofBoth = join(folder, 'both.tar.gz');
    await succeeds('backup', inventory, '--output', ofBoth);
    await first.kubectl('delete configmap kept');

    await succeeds('restore', inventory, ofBoth, '--yes');
    await addNote('new');
    for (const host of hosts) expect(await notes(host)).toBe('configmap/kept\nconfigmap/new');
    expect(await readyNodes(first)).toEqual([first.name, second.name]);
    await succeeds('plan', inventory, '--exit-code');
  });
});
