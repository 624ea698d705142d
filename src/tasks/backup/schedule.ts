import { age } from '../../cluster/backup/age.js';
import { archiveTools, makeArchive } from '../../cluster/backup/make-archive.js';
import { NO_ROOM } from '../../cluster/backup/room.js';
import { notNamed } from '../../cluster/defaults.js';
import { hasExternalEtcd } from '../../cluster/etcd/members.js';
import type { StatusItem } from '../../cluster/feature.js';
import { collect, liveCluster } from '../../cluster/live.js';
import { backupSettings } from '../../cluster/settings/backup.js';
import { timer, timerApplies, timerFault, timerState, withoutTimer } from '../../cluster/timer.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { skip, task } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { assignments } from '../../facts/text.js';
import { sh, type Script } from '../../ssh/script.js';

const TIMER = 'snapshot';
const KEYS = ['backup.schedule', 'backup.keep'];
/** There from the start of a snapshot until one succeeds, as systemd forgets a failure at a reboot. */
const UNFINISHED = '/etc/kubernetes/tmp/provision-snapshot-unfinished';
const TRIES = 20;
const PAUSE_SECONDS = 15;

/** Each host's name is in its files, so hosts can share a folder. */
const nameStart = (directory: string, host: string): string => `${directory}/snapshot-${host}-`;

/**
 * A snapshot that was missed starts right after the boot, before the API is up, so it is tried for some minutes. Old
 * ones go only after the new one is whole. Files of another owner are not counted, nor is the new one ever the oldest.
 */
function snapshotScript(directory: string, host: string, keep: number): Script {
  const start = nameStart(directory, host);
  return sh`install -D -m 600 /dev/null ${UNFINISHED} || true
for ((try = 1; ; try++)); do
  new=${start}$(date -u +%Y%m%dT%H%M%SZ).tar.gz
  set +e
  (
    set -e
    ${makeArchive(sh`"$new"`)}
  )
  code=$?
  set -e
  ((code != 0)) || break
  ((code != ${NO_ROOM} && try < ${TRIES})) || exit "$code"
  sleep ${PAUSE_SECONDS}
done
rm -f ${UNFINISHED}
echo "saved $new"
kind=$(stat -c %u:%F -- "$new")
for old in ${start}????????T??????Z.tar.gz; do
  if [ "$old" != "$new" ] && [ "$(stat -c %u:%F -- "$old" | sed 's/empty //')" = "$kind" ]; then printf '%s\n' "$old"; fi
done | head -n -${keep - 1} | xargs -r -d '\n' rm --`;
}

export const scheduledSnapshots = task('scheduled-snapshots', 'Take snapshots on a schedule', async (context) => {
  const { schedule, keep, directory } = context.inventory.get(backupSettings);
  if (schedule === false) return withoutTimer(TIMER);
  const [applies, cluster] = await Promise.all([timerApplies(context, context, TIMER, KEYS), liveCluster(context)]);
  if (!applies) return skip(notNamed('backup.schedule'));
  if (cluster && hasExternalEtcd(cluster)) return skip('etcd is external, so its snapshots are yours to take');
  return [
    archiveTools,
    ...timer(TIMER, {
      description: "Snapshot of etcd and the cluster's keys",
      when: { OnCalendar: schedule, Persistent: 'true' },
      script: snapshotScript(directory, context.host.name, keep),
    }),
  ];
});

export const resetSnapshots = task('reset-snapshots', 'Take no more snapshots', () => withoutTimer(TIMER));

interface Snapshots {
  readonly newest?: { readonly path: string; readonly seconds: number };
  readonly unfinished: boolean;
}

/** A snapshot has its name only once it is whole. Its age is by the host's own clock. */
function snapshots(start: string): Fact<Snapshots> {
  const script = sh`
    [ ! -e ${UNFINISHED} ] || echo Unfinished=yes
    for file in ${start}????????T??????Z.tar.gz; do
      [ -s "$file" ] && { [ -z "$newest" ] || ! [ "$newest" -nt "$file" ]; } && newest=$file
    done
    [ -z "$newest" ] || printf 'Newest=%s\nAge=%s\n' "$newest" $(($(date +%s) - $(stat -c %Y -- "$newest")))`;
  return namedFact('snapshots', script, ({ stdout }) => {
    const { Newest: path, Age, Unfinished } = assignments(stdout);
    return { newest: path ? { path, seconds: Number(Age) } : undefined, unfinished: Unfinished !== undefined };
  });
}

async function statusOn(fleet: FleetReader, reader: HostReader): Promise<StatusItem[]> {
  const { read, host } = reader;
  const { directory } = fleet.inventory.get(backupSettings);
  const [applies, own, state, { newest, unfinished }] = await Promise.all([
    timerApplies(fleet, reader, TIMER, KEYS),
    read(membership),
    read(timerState(TIMER)),
    read(snapshots(nameStart(directory, host.name))),
  ]);
  if (!applies || !own.controlPlane) return [];
  const fault = timerFault(TIMER, { ...state, hasFailed: state.hasFailed || (unfinished && !state.isAtWork) });
  const none = fault ? 'there is no good one' : 'none is due yet';
  const last = newest ? `the last good one is ${age(newest.seconds)} old: ${newest.path}` : none;
  const detail = fault ? `${fault}; ${last}` : last;
  return [{ kind: 'snapshot', name: host.name, state: fault ? 'warning' : 'ok', detail }];
}

/** Shows a failing schedule, which would otherwise go unnoticed until a restore is needed. */
export async function snapshotStatus(fleet: FleetReader): Promise<StatusItem[]> {
  if (fleet.inventory.get(backupSettings).schedule === false) return [];
  const planes = fleet.selected.filter(({ roles }) => roles.includes('control-plane'));
  const [items, cluster] = await Promise.all([
    collect(planes, async (host) => (await ifReachable(statusOn(fleet, fleet.on(host)))) ?? []),
    liveCluster(fleet),
  ]);
  return cluster && hasExternalEtcd(cluster) ? [] : items;
}
