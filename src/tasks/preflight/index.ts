import type { Feature } from '../../cluster/feature.js';
import { refusing, type Check } from '../../cluster/guards.js';
import type { DeclaredPorts } from '../../cluster/ports.js';
import type { CheckContext } from '../../engine/context.js';
import { StepError, WrongInventory } from '../../engine/errors.js';
import { task } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { unitState } from '../../facts/units.js';
import { isNode } from '../../inventory/model.js';
import { kubeadmFileProblems, podNetworkProblems } from './earlier-cluster.js';
import { capacityProblems, diskProblems, kernelProblems, platformProblems, portProblems } from './fitness.js';
import { cryptoPolicyProblems, fapolicydProblems, moduleProblems } from './hardening.js';
import { kubeletFlagProblems } from './kubelet-flags.js';
import { deadProxyProblems, proxiedApiProblems } from './old-proxies.js';
import { peerProblems } from './peers.js';
import { missingToolProblems, programProblems } from './programs.js';
import { bridgeProblems, chosenRangeProblems, rangeProblems } from './ranges.js';
import { registryProblems } from './registry.js';
import { resolverProblems } from './resolver.js';
import { routingProblems } from './routing.js';
import { heldUpgradeProblems, softwareProblems } from './software.js';
import { storageProblems } from './storage.js';
import { dormantFilterProblems, rivalProblems, runtimeUnitProblems } from './units.js';

/**
 * For a problem that a playbook can mend. While changes are due on the host before preflight, as those of
 * `playbooks.before` are, it only warns. At preflight's turn they have been made, and the problem stops the host.
 */
function mendable(check: Check): Check {
  return async (context) => {
    const [found, earlier] = await Promise.all([check(context), context.earlierChanges()]);
    if (earlier.every(({ passive }) => passive)) return found;
    for (const problem of found)
      context.warn(`preflight will stop this host unless earlier tasks mend this: ${problem}`);
    return [];
  };
}

/** For a host that is to get a container runtime. */
const OF_A_NEW_HOST: readonly Check[] = [
  storageProblems,
  programProblems,
  runtimeUnitProblems,
  deadProxyProblems,
  moduleProblems,
  fapolicydProblems,
  cryptoPolicyProblems,
  softwareProblems,
].map(mendable);

const OF_A_NEW_NODE: readonly Check[] = [
  routingProblems,
  resolverProblems,
  registryProblems,
  missingToolProblems,
  rivalProblems,
  kubeletFlagProblems,
  proxiedApiProblems,
  kubeadmFileProblems,
  podNetworkProblems,
  dormantFilterProblems,
].map(mendable);

/** The ranges are settled when the run begins, so no playbook can mend these. */
const OF_THE_RANGES: readonly Check[] = [chosenRangeProblems, rangeProblems, bridgeProblems];

/** A member only hears of these, as nothing may block its repair. */
const WARNED_ON_A_MEMBER: readonly Check[] = [resolverProblems, routingProblems, programProblems, moduleProblems];

/** Runs all the checks. One that cannot read the host does not hide what the others found. */
async function together(context: CheckContext, checks: readonly Check[]): Promise<string[]> {
  const results = await Promise.allSettled(checks.map((check) => check(context)));
  const found = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  const errors = results.flatMap((result): unknown[] => (result.status === 'rejected' ? [result.reason] : []));
  const fatal =
    errors.find((error) => error instanceof WrongInventory) ??
    errors.find((error) => found.length === 0 || !(error instanceof StepError));
  if (fatal) throw fatal as Error;
  return [...new Set([...found, ...errors.map((error) => (error as StepError).message)])];
}

async function problemsOfItsState(context: CheckContext, ports: DeclaredPorts): Promise<string[]> {
  const { read, host } = context;
  if (!isNode(host)) {
    const { active, atBoot } = await read(unitState('docker.service'));
    return active || atBoot === 'enabled' ? [] : together(context, OF_A_NEW_HOST);
  }
  const { joined, controlPlane } = await read(membership);
  if (!joined && !controlPlane) {
    const portsInUse: Check = () => portProblems(context, ports);
    const fitness = [mendable(kernelProblems), capacityProblems, mendable(diskProblems), mendable(portsInUse)];
    return together(context, [...fitness, ...OF_THE_RANGES, ...OF_A_NEW_NODE, ...OF_A_NEW_HOST]);
  }
  return together(context, [warnMember, mendable(heldUpgradeProblems)]);
}

async function warnMember(context: CheckContext): Promise<string[]> {
  const warnings = await together(context, WARNED_ON_A_MEMBER).catch((error: unknown) => {
    if (error instanceof StepError) return [error.message];
    throw error;
  });
  for (const warning of warnings) context.warn(warning);
  return [];
}

/** The feature that checks each host before any change: its own checks, and those that the other features declare. */
export function preflight(checks: readonly Check[], ports: DeclaredPorts, filters: readonly Check[] = []): Feature {
  const all: Check[] = [
    platformProblems,
    (context) => problemsOfItsState(context, ports),
    mendable(peerProblems),
    ...checks,
    ...filters.map(mendable),
  ];
  const guard = refusing((context) => together(context, all));
  return { tasks: [task('preflight', 'Check that the host is fit', () => [guard])] };
}
