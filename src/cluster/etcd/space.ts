import type { ApplyContext, HostWriter } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import type { Change } from '../../engine/task.js';
import { ownEtcd } from '../../facts/etcd.js';
import { ETCD_METRICS } from '../../facts/kubectl.js';
import { hostsWithRole } from '../../inventory/model.js';
import { lines, sh, type Script } from '../../ssh/script.js';
import { etcdTools, ownEtcdImage, TRANSIT } from '../backup/make-archive.js';
import { readOnEach } from '../live.js';
import { SPACE_CURE } from './faults.js';

/** Runs a script that has `etcdctl` for the host's own member, without the API. */
export function withEtcdctl(host: HostWriter, script: Script, hint?: string): Promise<string> {
  const whole = sh`# maintain etcd
    work=${TRANSIT} image=${ownEtcdImage}
    install -d -m 700 "$work"
    ${etcdTools}
    ${script}`;
  // A restored member compacts in the background, so its data may shrink yet.
  const retry = { on: /etcdserver: (no leader|leader changed)|etcd still holds/, seconds: 20 };
  return host.job('etcd', whole, { hint, retry });
}

const COMPACT = sh`
  revision=$(etcdctl get none --write-out=fields | sed -n 's/^"Revision" : //p')
  said=$(etcdctl compact --physical --command-timeout=10m "$revision" 2>&1) || [[ $said == *'has been compacted'* ]] ||
    { echo "$said"; exit 1; }`;

// An alarm that is cleared while the data is still too large would come back with the next write.
const DEFRAGMENT = sh`
  etcdctl defrag --command-timeout=10m
  { curl -s --noproxy '*' --max-time 5 ${ETCD_METRICS}/metrics || true; } | awk '
    $1 == "etcd_mvcc_db_total_size_in_bytes" { size = $2 }
    $1 == "etcd_server_quota_backend_bytes" { quota = $2 }
    END { if (quota > 0 && size >= quota) { printf "etcd still holds %d MiB, and its quota is %d MiB\n", size / 2^20, quota / 2^20; exit 1 } }'`;

/** Drops the earlier versions of all objects. `defragment` also clears them from each member's file, one at a time. */
export async function dropEtcdHistory(context: ApplyContext, { defragment }: { defragment: boolean }): Promise<void> {
  const answers = await readOnEach(context, hostsWithRole(context.inventory, 'control-plane'), ownEtcd);
  const members = answers.flatMap(({ host, value }) =>
    'value' in value && value.value.serves ? context.on(host) : [],
  );
  if (!members[0]) throw new StepError('no etcd member has a quorum');
  // A member finishes its own compaction in the background, and only one that is asked waits for that.
  for (const member of defragment ? members : [members[0]]) {
    await withEtcdctl(member, lines(defragment ? [COMPACT, DEFRAGMENT] : [COMPACT]));
  }
}

/** etcd's own cure for NOSPACE. It drops only the history of objects, as the API server does every five minutes. */
export const freeEtcdSpace: Change = {
  summary: 'compact and defragment etcd, one member at a time, and clear its alarm NOSPACE',
  async apply(context: ApplyContext) {
    const answers = await readOnEach(context, hostsWithRole(context.inventory, 'control-plane'), ownEtcd);
    const full = answers.flatMap(({ host, value }) =>
      'value' in value && value.value.serves && value.value.alarm ? context.on(host) : [],
    );
    const [first] = full;
    if (!first) return;
    await withEtcdctl(first, COMPACT);
    for (const member of full) await withEtcdctl(member, DEFRAGMENT, SPACE_CURE);
    await withEtcdctl(first, sh`etcdctl alarm disarm`);
  },
};
