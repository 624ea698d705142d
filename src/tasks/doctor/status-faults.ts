import { AREAS, causesAnywhere, provisionCommand, type Finding } from '../../cluster/diagnosis.js';
import type { Feature, StatusItem } from '../../cluster/feature.js';
import { collect } from '../../cluster/live.js';
import type { FleetReader } from '../../engine/context.js';
import { failureOf } from '../../engine/errors.js';

const EXPLAIN_ADDONS = AREAS.filter((area) => area !== 'docker' && area !== 'db2');

export function failedItem(kind: string, name: string, error: unknown): StatusItem {
  const { message, hint } = failureOf(error);
  return { kind, name, state: 'failed', detail: hint ? `${message}. ${hint}` : message };
}

/** What every feature reports. One that cannot answer becomes a failed item, and does not hide the others. */
export function statusItems(fleet: FleetReader, features: readonly Feature[]): Promise<StatusItem[]> {
  return collect(features, async ({ status, tasks }) => {
    try {
      return (await status?.(fleet)) ?? [];
    } catch (error) {
      return [failedItem('check', tasks[0]?.id ?? 'status', error)];
    }
  });
}

/** What is down on a drained host is meant to be, so it is only a warning. */
export function excusingDrained(items: readonly StatusItem[]): StatusItem[] {
  const drained = new Set(items.filter(({ kind }) => kind === 'drained').map(({ name }) => name));
  return items.map((item) =>
    item.state === 'failed' && drained.has(item.name) ? { ...item, state: 'warning' } : item,
  );
}

/**
 * The add-ons that `status` fails. Its other items have examinations that say more, so they count only if all looks
 * well to those: `doctor` must never pass what `status` fails.
 */
export async function statusFaults(
  fleet: FleetReader,
  features: readonly Feature[],
  looksWell: boolean,
): Promise<Finding[]> {
  const failed = excusingDrained(await statusItems(fleet, features)).filter(({ state }) => state === 'failed');
  return failed
    .filter(({ kind }) => looksWell || kind === 'addon')
    .map(({ kind, name, detail }) => ({
      area: 'workload',
      summary: kind === 'addon' ? `the add-on ${name} does not work` : `the ${kind} ${name} has failed`,
      evidence: [detail],
      advice: '`provision up` puts back what is missing or changed, or says why it cannot.',
      command: provisionCommand(fleet.inventory, 'up'),
      follows: detail.startsWith('missing') ? [] : causesAnywhere(...EXPLAIN_ADDONS),
    }));
}
