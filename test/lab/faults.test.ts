// Faults that are staged by hand, one after another on one cluster.
import { beforeAll, describe, expect, it } from 'vitest';
import { inventoryFor, type LabHost, provision, startProvision, useHosts } from './support/index.js';
import { expectOk, readyNodes } from './support/looks.js';

const hosts = useHosts('fault', 2);
let first: LabHost, second: LabHost, inventory: string;

const settings = { db2: undefined, addons: { dashboard: false } };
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
  });
});

describe('on a running cluster', () => {
  it('a join that died, with a token that has expired since and a pod that is stuck, is done again', async () => {
    await second.sh(`
      systemctl stop kubelet; rm -r /var/lib/kubelet/pki
      sed '/client-key:/d; s/client-certificate:.*/token: abcdef.0123456789abcdef/' /etc/kubernetes/kubelet.conf >/etc/kubernetes/bootstrap-kubelet.conf
      rm /etc/kubernetes/kubelet.conf`);
    await first.sh('kubeadm token list -o jsonpath="{.token}{\'\\n\'}" | xargs -r kubeadm token delete');
    const shim = await second.jamPod();
    expect((await converges()).changed).toContain(`${second.name} kubeadm-join`);
    expect((await second.run(`ps -o args= -p ${shim}`)).stdout).toBe('');
  });

  it('a worker that is slow to register its Node is waited for', async () => {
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

  it('an API server that stalls for a while is not taken for one that is down', async () => {
    await converges();
    await first.sh(`pkill -STOP -x kube-apiserver
      systemd-run --on-active=25 --timer-property=AccuracySec=1 pkill -CONT -x kube-apiserver`);
    const plan = await provision(['plan', inventory, '--json']);
    expectOk(plan);
    expect(plan.stdout).not.toMatch(/does not answer|once the API server answers/);
    await converges();
  });

  it('a worker that hangs is named, and the rest goes on', async () => {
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
