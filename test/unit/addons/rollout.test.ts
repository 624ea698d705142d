import { describe, expect, test } from 'vitest';
import { watchSeconds } from '../../../src/cluster/rollout/pods.js';
import { verdictOn } from '../../../src/cluster/rollout/verdict.js';
import { blocksItsUpdate, isRolledOut, progressWatch } from '../../../src/cluster/rollout/workload.js';

const workload = (kind: string, status: object, spec: object = {}) =>
  ({
    apiVersion: 'apps/v1',
    kind,
    metadata: { name: 'a', generation: 2 },
    spec: { replicas: 2, ...spec },
    status: { observedGeneration: 2, ...status },
  }) as never;
const daemons = (numberAvailable: number, updatedNumberScheduled = 2) =>
  workload('DaemonSet', {
    desiredNumberScheduled: 2,
    currentNumberScheduled: 2,
    updatedNumberScheduled,
    numberAvailable,
  });
const ready = (status: string) => ({ conditions: [{ type: 'Ready', status }] });
const pod = (nodeName: string, status: object = ready('True')) =>
  ({ metadata: { name: `on-${nodeName}` }, spec: { nodeName }, status }) as never;
const nodes = (plane: string, worker: string) =>
  [
    { metadata: { name: 'plane', labels: { 'node-role.kubernetes.io/control-plane': '' } }, status: ready(plane) },
    { metadata: { name: 'worker' }, status: ready(worker) },
  ] as never;

test.each([
  [{ replicas: 2, updatedReplicas: 2, availableReplicas: 2 }, {}, true],
  [{ replicas: 2, updatedReplicas: 2, availableReplicas: 2, observedGeneration: 1 }, {}, false],
  [{ replicas: 3, updatedReplicas: 1, availableReplicas: 2 }, {}, false],
  [{ replicas: 2, updatedReplicas: 2, availableReplicas: 1 }, {}, false],
  [{ replicas: 2, availableReplicas: 2 }, { updateStrategy: { type: 'OnDelete' } }, true],
  [{}, { replicas: 0 }, true],
])('rolled out with %j and %j: %s', (status, spec, done) => {
  expect(isRolledOut(workload('StatefulSet', status, spec))).toBe(done);
});

describe('nodes that are not Ready', () => {
  const starting = ready('False');

  test.each(['Unknown', 'False'])('a worker whose state is %s is not waited for', (state) => {
    const verdict = verdictOn(daemons(1, 1), [pod('plane'), pod('worker', starting)], nodes('True', state));
    expect(verdict).toEqual({ done: true, without: ['worker'] });
  });

  test('nor is a control plane, while another node lives', () => {
    expect(verdictOn(daemons(1), [pod('plane', starting), pod('worker')], nodes('False', 'True')).done).toBe(true);
  });

  test('the first control plane of a new cluster is', () => {
    expect(verdictOn(daemons(0), [pod('plane', starting), pod('worker', starting)], nodes('False', 'False')).done).toBe(
      false,
    );
  });

  test("a dead node's next pod, which its last one keeps from being scheduled, counts as that node's", () => {
    const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['worker'] }] }];
    const next = {
      metadata: { name: 'next' },
      spec: { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } },
      status: { conditions: [{ type: 'PodScheduled', status: 'False' }] },
    } as never;
    const verdict = (...living) => verdictOn(daemons(1), [...living, pod('worker'), next], nodes('True', 'Unknown'));
    expect(verdict(pod('plane'))).toEqual({ done: true, without: ['worker'] });
    expect(verdict().done).toBe(false);
  });

  test("a living node's pod that does not exist yet is waited for", () => {
    expect(verdictOn(daemons(0), [pod('worker', starting)], nodes('True', 'Unknown')).done).toBe(false);
  });
});

test.each([
  [{ state: { waiting: { reason: 'ImagePullBackOff', message: 'not found' } } }, 'cannot pull app:1: not found', true],
  [
    { state: { waiting: { reason: 'CreateContainerConfigError', message: 'no secret' } } },
    'cannot start app: no secret',
    true,
  ],
  [
    { state: { waiting: { reason: 'CrashLoopBackOff' } }, lastState: { terminated: { reason: 'OOMKilled' } } },
    'out of memory',
    true,
  ],
  [{ state: { waiting: { reason: 'ContainerCreating' } } }, 'is starting', false],
])('a pod with %j is explained', (container, text, lasting) => {
  const stuck = pod('worker', { containerStatuses: [{ name: 'app', image: 'app:1', ready: false, ...container }] });
  expect(verdictOn(daemons(1), [pod('plane'), stuck], nodes('True', 'True'))).toMatchObject({
    text: expect.stringContaining(text),
    trouble: { lasting },
  });
});

test('only a broken pod of an earlier version blocks a StatefulSet', () => {
  const updating = workload('StatefulSet', { replicas: 2, updatedReplicas: 1, updateRevision: 'new' });
  const of = (revision: string) => ({ metadata: { labels: { 'controller-revision-hash': revision } } }) as never;
  expect([blocksItsUpdate(updating, of('old')), blocksItsUpdate(updating, of('new'))]).toEqual([true, false]);
});

test('pods are looked at less often as a wait goes on, but at least twice a minute', () => {
  expect([0, 20, 61, 120, 3600].map(watchSeconds)).toEqual([5, 5, 15, 30, 30]);
});

test('a rollout advances with each further pod that is ready or replaced, and not with one that flaps', () => {
  const advances = (...counts: [ready: number, updated: number][]) =>
    counts
      .map(([availableReplicas, updatedReplicas]) =>
        workload('StatefulSet', { replicas: 3, availableReplicas, updatedReplicas }),
      )
      .map(progressWatch());
  expect(advances([0, 3], [1, 3], [0, 3], [1, 3], [2, 3])).toEqual([false, true, false, false, true]);
  expect(advances([2, 1], [2, 1], [2, 2], [2, 3])).toEqual([false, false, true, true]);
});
