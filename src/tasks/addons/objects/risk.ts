import type { ChangeNote } from '../../../engine/task.js';
import { isSubset } from './compare.js';
import type { Update } from './difference.js';
import { nameOf, typeOf } from './object.js';

interface StatefulSpec {
  readonly replicas?: number;
  readonly template?: unknown;
}

/** A StatefulSet is most often a database, so it is not restarted or shrunk unasked. Other pods are replaced freely. */
export function cautionsOf({ wanted, live, result }: Update): ChangeNote[] {
  if (!live || typeOf(live) !== 'StatefulSet.apps') return [];
  const [before = {}, after = {}] = [live.spec, (result ?? wanted).spec] as (StatefulSpec | undefined)[];
  const running = before.replicas ?? 1;
  const shrinks = (after.replicas ?? running) < running;
  const replaced = !isSubset(after.template, before.template) || (result && !isSubset(before.template, after.template));
  return [
    ...(shrinks
      ? [
          {
            risk: 'remove',
            summary: `shrink ${nameOf(live)} from ${running} to ${after.replicas} replicas, keeping their volumes`,
          } as const,
        ]
      : []),
    ...(replaced && running > 0
      ? [{ risk: 'restart', summary: `restart the pods of ${nameOf(live)}, one at a time` } as const]
      : []),
  ];
}
