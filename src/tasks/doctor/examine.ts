import type { Examination, Finding } from '../../cluster/diagnosis.js';
import { drainedAmong } from '../../cluster/drained.js';
import type { Feature } from '../../cluster/feature.js';
import { collect } from '../../cluster/live.js';
import type { FleetReader } from '../../engine/context.js';
import { failureOf } from '../../engine/errors.js';
import type { Host } from '../../inventory/model.js';
import { readClocks } from './clock.js';
import { drainedHost, examinedHosts, loginFault } from './hosts.js';
import { rootCausesFirst, type RootCause } from './root-causes.js';
import { statusFaults } from './status-faults.js';

export interface Unchecked {
  readonly subject: string;
  readonly host?: string;
  readonly reason: string;
}

export interface Diagnosis {
  /** There is no fault, and nothing was left unchecked. */
  readonly ok: boolean;
  readonly hosts: readonly string[];
  readonly findings: readonly RootCause[];
  /** The subjects that were checked wherever they apply. */
  readonly checked: readonly string[];
  readonly notChecked: readonly Unchecked[];
}

interface Result {
  readonly subject: string;
  readonly host?: string;
  readonly findings: readonly Finding[];
  /** Why it could not be checked. */
  readonly reason?: string;
}

async function attempt(subject: string, host: Host | undefined, look: () => Promise<Finding[]>): Promise<Result> {
  try {
    return { subject, host: host?.name, findings: await look() };
  } catch (error) {
    const { message, output } = failureOf(error);
    const reason = [message, output?.trim().split('\n').at(-1)].filter(Boolean).join(': ');
    return { subject, host: host?.name, findings: [], reason };
  }
}

async function resultsOf(fleet: FleetReader, examination: Examination, away: ReadonlySet<Host>): Promise<Result[]> {
  const { subject } = examination;
  if (examination.on === 'cluster') {
    const applies = examination.when?.(fleet.inventory) ?? true;
    return applies ? [await attempt(subject, undefined, () => examination.examine(fleet))] : [];
  }
  const hosts = examinedHosts(fleet).filter((host) => examination.on(host, fleet.inventory));
  return collect(hosts, async (host) => [
    away.has(host)
      ? { subject, host: host.name, findings: [], reason: 'the host is out of reach' }
      : await attempt(subject, host, () => examination.examine({ ...fleet, ...fleet.on(host) })),
  ]);
}

/** Runs every feature's examinations. None of them can change a host, and one that fails does not stop the others. */
export async function diagnose(fleet: FleetReader, features: readonly Feature[]): Promise<Diagnosis> {
  const hosts = examinedHosts(fleet);
  const logins = await Promise.all(hosts.map((host) => attempt('SSH', host, () => loginFault(fleet, host))));
  const away = new Set(hosts.filter((_, index) => logins[index]?.findings.length));
  // A clock's reading is only as exact as its round trip is short, so it goes ahead of the slow reads.
  await fleet.once(readClocks);

  const examinations = features.flatMap((feature) => feature.examinations ?? []);
  const [examined, drained] = await Promise.all([
    collect(examinations, (one) => resultsOf(fleet, one, away)),
    drainedAmong(fleet, hosts).catch((): Host[] => []),
  ]);
  // What is down on a drained host is meant to be.
  const counts = ({ host }: { host?: string }): boolean => !drained.some(({ name }) => name === host);
  const results = [...logins, ...examined].filter(counts);
  const found = [
    ...results.flatMap(({ findings }) => findings).filter(counts),
    ...drained.map((host) => drainedHost(fleet, host)),
  ];
  const notChecked = results.flatMap(({ subject, host, reason }) => (reason ? { subject, host, reason } : []));
  const isWell = (findings: readonly Finding[]): boolean =>
    notChecked.length === 0 && findings.every(({ warning }) => warning);
  const findings = rootCausesFirst([...found, ...(await statusFaults(fleet, features, isWell(found)))]);

  const subjects = new Set(results.map(({ subject }) => subject));
  for (const { subject } of notChecked) subjects.delete(subject);
  return { ok: isWell(findings), hosts: hosts.map(({ name }) => name), findings, checked: [...subjects], notChecked };
}
