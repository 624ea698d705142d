// How Secrets lie in etcd, and who may read a node's files, as the hosts' own commands show it.
import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { eventually, type LabHost, startProvision, succeeds } from '../support/index.js';

export const KEY_FILE = '/etc/kubernetes/pki/provision/encryption.yaml';
const PKI = '/etc/kubernetes/pki/etcd';
const ETCD = `curl -fsS --cacert ${PKI}/ca.crt --cert ${PKI}/peer.crt --key ${PKI}/peer.key https://127.0.0.1:2379`;

const ownApi = (plane: LabHost, args: string) => plane.kubectl(`--server https://${plane.address}:6443 ${args}`);

/** Makes a Secret through this control plane's own API server. Its name follows from its value, and does not hold it. */
export async function addSecret(plane: LabHost) {
  const value = randomUUID();
  await eventually(() => ownApi(plane, `create secret generic ${nameOf(value)} --from-literal=word=${value}`));
  return value;
}

const nameOf = (value: string) => `test-${value.slice(0, 8)}`;

/** The name of the key that etcd's copy of the Secret has, or `plain` if its value can be read there. */
export async function storedAs(plane: LabHost, value: string) {
  const key = btoa(`/registry/secrets/default/${nameOf(value)}`);
  const stored = atob(JSON.parse(await plane.sh(`${ETCD}/v3/kv/range -d '{"key":"${key}"}'`)).kvs[0].value);
  return stored.includes(value) ? 'plain' : /^k8s:enc:secretbox:v1:([\w-]+):/.exec(stored)[1];
}

export async function expectReadable(planes: LabHost[], values: string[]) {
  for (const plane of planes) {
    for (const value of values) {
      const read = await eventually(() => ownApi(plane, `get secret ${nameOf(value)} -o jsonpath={.data.word}`));
      expect(atob(read)).toBe(value);
    }
  }
}

/** These Secrets, and a new one from each API server, have one key and can be read everywhere. Returns the key's name. */
export async function expectEncrypted(planes: LabHost[], earlier: string[] = []) {
  const values = [...earlier, ...(await Promise.all(planes.map(addSecret)))];
  const keys = new Set(await Promise.all(values.map((value) => storedAs(planes[0], value))));
  expect([...keys]).toEqual([expect.stringMatching(/^key\d/)]);
  await expectReadable(planes, values);
  return [...keys][0];
}

export async function expectPrivateFiles(nodes: LabHost[]) {
  const files = `/var/lib/kubelet/{config.yaml,kubeadm-flags.env} $(ls /etc/{sysconfig,default}/kubelet 2>/dev/null) /etc/kubernetes/*.conf \
    /usr/lib/systemd/system/kubelet.service{,.d/10-kubeadm.conf} $(find /etc/kubernetes/pki -name '*.key' -o -name '*.yaml')`;
  for (const node of nodes) expect(await node.sh(`find ${files} ! -perm 600`), node.name).toBe('');
}

/** The rotation is killed once the first control plane has the new key, and `up` finishes it. */
export async function rotationSurvivesKill(planes: LabHost[], inventory: string, values: string[]) {
  const before = await expectEncrypted(planes, values);
  const servers = () => Promise.all(planes.map((plane) => plane.sh('pgrep -x kube-apiserver')));
  const running = await servers();
  const killed = startProvision(['rotate-key', inventory, '-vv']);
  await planes[0].once(`[ "$(grep -c 'secret:' ${KEY_FILE})" = 2 ]`, '');
  killed.kill('SIGKILL');
  const keys = (await planes[0].sh(`sed -n 's/.*secret: //p' ${KEY_FILE} | tr -d '"'`)).split('\n');
  const meanwhile = await Promise.all(planes.map(addSecret));
  await expectReadable(planes, [...values, ...meanwhile]);

  const finished = await succeeds('up', inventory, '--tags', 'settings', '--diff', '-vv');
  expect(await expectEncrypted(planes, [...values, ...meanwhile])).not.toBe(before);
  expect(await servers()).toEqual(running);
  const shown = [(await killed.done).output, finished.output];
  for (const plane of planes) {
    expect(await plane.sh(`cat ${KEY_FILE}`)).not.toContain(before);
    shown.push(await plane.sh('cat /var/log/provision/*.log; journalctl --no-pager -n 5000'));
  }
  expect(keys.filter((key) => shown.join().includes(key))).toEqual([]);
}
