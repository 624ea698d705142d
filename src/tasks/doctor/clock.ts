import { isProvisioned } from '../../cluster/addresses.js';
import { hostCommand, type HostExamination } from '../../cluster/diagnosis.js';
import type { FleetReader } from '../../engine/context.js';
import { namedFact } from '../../engine/fact.js';
import { clockMs } from '../../facts/system.js';
import { linesOf } from '../../facts/text.js';
import { unitState } from '../../facts/units.js';
import { hostPlatform } from '../../platform/index.js';
import { sh } from '../../ssh/script.js';
import { examinedHosts } from './hosts.js';

const FAULT_SECONDS = 60;
const WARNING_SECONDS = 5;

/** A clock less this machine's. It was read at some moment of a round trip, so it is a range. */
type Offset = readonly [leastMs: number, mostMs: number];

const THIS_MACHINE: Offset = [0, 0];

/** The offsets by host name. A host whose clock cannot be read is left out. */
export async function readClocks(fleet: FleetReader): Promise<Map<string, Offset>> {
  const readings = examinedHosts(fleet).map(async (host): Promise<[string, Offset]> => {
    const asked = Date.now();
    const time = await fleet.on(host).read(clockMs);
    return [host.name, [time - Date.now(), time - asked]];
  });
  return new Map(
    (await Promise.allSettled(readings)).flatMap((one) => (one.status === 'fulfilled' ? [one.value] : [])),
  );
}

/** By how much a clock is certainly ahead of another. It is negative for one that is behind. */
function secondsAhead([least, most]: Offset, other: Offset): number {
  return Math.round((Math.max(least - other[1], 0) + Math.min(most - other[0], 0)) / 1000);
}

/** The clock that most others agree with. This machine's has a vote, and wins a tie. */
function trustedClock(offsets: readonly Offset[]): Offset {
  const all = [THIS_MACHINE, ...offsets];
  const votes = all.map((one) => all.filter((other) => Math.abs(secondsAhead(one, other)) < WARNING_SECONDS).length);
  return all[votes.indexOf(Math.max(...votes))] ?? THIS_MACHINE;
}

async function trusted(fleet: FleetReader): Promise<Offset> {
  return trustedClock([...(await fleet.once(readClocks)).values()]);
}

function inWords(seconds: number): string {
  const size = Math.abs(seconds);
  const [unit, length] =
    size < 120 ? ['s', 1] : size < 7200 ? ['min', 60] : size < 172_800 ? ['h', 3600] : ['days', 86_400];
  return `${Math.round(size / length)} ${unit} ${seconds > 0 ? 'ahead of' : 'behind'}`;
}

const timeSources = namedFact(
  'time sources',
  sh`timeout 5 chronyc -n tracking 2>&1 | grep -E '^(Reference ID|System time|Leap status|5[0-9][0-9] )'`,
  ({ stdout }) => linesOf(stdout).map((line) => `chronyc: ${line.replace(/ +:/, ':')}`),
  { codes: 'any', slow: true },
);

export const clock: HostExamination = {
  subject: 'the clock',
  on: isProvisioned,
  async examine(context) {
    const { host, read, inventory } = context;
    const [time, offsets, right] = await Promise.all([read(clockMs), context.once(readClocks), context.once(trusted)]);
    const own = offsets.get(host.name) ?? THIS_MACHINE;
    const [fromOthers, fromHere] = [secondsAhead(own, right), secondsAhead(own, THIS_MACHINE)];
    const about = { area: 'clock', host: host.name } as const;
    if (Math.abs(fromOthers) < WARNING_SECONDS) {
      if (Math.abs(fromHere) < FAULT_SECONDS) return [];
      const summary = `the clock is ${inWords(fromHere)} that of this machine`;
      const advice = "The hosts agree with each other. Check this machine's clock first, and then their time source.";
      return [{ ...about, summary, advice, warning: true }];
    }

    const { chronyService } = await hostPlatform(context);
    const [chrony, sources] = await Promise.all([read(unitState(chronyService)), read(timeSources)]);
    const step = sh`systemctl enable ${chronyService} && systemctl restart ${chronyService} && chronyc waitsync 30 0 0 2 && chronyc makestep`;
    const times = `it read ${new Date(time).toISOString()} at about ${new Date(time - fromOthers * 1000).toISOString()}`;
    return [
      {
        ...about,
        summary: `the clock is ${inWords(fromOthers)} ${offsets.size > 1 ? 'the others' : 'that of this machine'}`,
        evidence: [times, ...(chrony.active ? sources : ['chronyd is not running'])],
        advice: chrony.exists
          ? 'Have chrony set the clock. If it finds no source, correct the servers in its chrony.conf first.'
          : "Set the clock with the host's own time service, or install chrony.",
        command: chrony.exists ? hostCommand(inventory, host.name, step) : undefined,
        // With one host, it may as well be this machine's clock that is wrong.
        warning: Math.abs(fromOthers) < FAULT_SECONDS || offsets.size < 2,
      },
    ];
  },
};
