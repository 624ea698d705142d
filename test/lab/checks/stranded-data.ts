import { expect } from 'vitest';
import { eventually, provision, type LabHost } from '../support/index.js';

function objectsOn(node: string) {
  const metadata = { name: 'kept', namespace: 'default' };
  const claim = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
  const here = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }] };
  const volume = {
    ...claim,
    capacity: { storage: '1Mi' },
    claimRef: metadata,
    local: { path: '/srv' },
    nodeAffinity: { required: { nodeSelectorTerms: [here] } },
  };
  const pod = {
    nodeName: node,
    terminationGracePeriodSeconds: 0,
    containers: [{ name: 'pause', image: 'registry.k8s.io/pause:3.10.1' }],
    volumes: [
      { name: 'scratch', emptyDir: {} },
      { name: 'data', persistentVolumeClaim: { claimName: 'kept' } },
    ],
  };
  const items = [
    { kind: 'PersistentVolume', metadata: { name: 'kept' }, spec: volume },
    { kind: 'PersistentVolumeClaim', metadata, spec: { ...claim, resources: { requests: { storage: '1Mi' } } } },
    { kind: 'Pod', metadata, spec: pod },
  ];
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'List',
    items: items.map((item) => ({ apiVersion: 'v1', ...item })),
  });
}

/** `remove-node` refuses a worker with a local volume, its way out works, and its plan names the pod with an emptyDir. */
export async function expectNoDataStranded(plane: LabHost, worker: LabHost, inventory: string) {
  const removal = (flag: string) => provision(['remove-node', inventory, worker.name, flag]);
  await plane.write('/root/kept.json', objectsOn(worker.name));
  await plane.kubectl('create -f /root/kept.json');
  await eventually(async () => expect(await plane.kubectl('get pv kept -o jsonpath={.status.phase}')).toBe('Bound'));

  const refused = await removal('--yes');
  expect([refused.code, refused.output]).toEqual([1, expect.stringContaining('kept (claim default/kept)')]);
  await plane.kubectl(/`kubectl (delete [^`]+)`/.exec(refused.output)![1]!);

  const plan = await removal('--check');
  expect(plan.code, plan.output).toBe(0);
  expect(plan.output).toContain(`drain ${worker.name}, which erases the emptyDir data of default/kept [risk: remove]`);
  await plane.kubectl('delete pod kept');
}
