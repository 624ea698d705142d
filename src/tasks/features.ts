import type { Feature } from '../cluster/feature.js';
import { CLUSTER_GUARDS, RESET_GUARDS } from '../cluster/guards.js';
import type { Task } from '../engine/task.js';
import type { Section } from '../inventory/section.js';
import { addons } from './addons/index.js';
import { backup } from './backup/index.js';
import { bundleFeature } from './bundle/index.js';
import { certificates } from './certificates/index.js';
import { closedNetwork } from './closed-network/index.js';
import { db2Feature } from './db2/index.js';
import { doctor } from './doctor/index.js';
import { encryption } from './encryption/index.js';
import { firewall } from './firewall/index.js';
import { highAvailability } from './ha/index.js';
import { hardening } from './hardening/index.js';
import { kubeletCertificates } from './kubelet-certificates/index.js';
import { kubernetes } from './kubernetes/index.js';
import { maintenance } from './maintenance/index.js';
import { network } from './network/index.js';
import { withProofDue } from './network/untested.js';
import { os } from './os/index.js';
import { preflight } from './preflight/index.js';
import { reconfigure } from './reconfigure/index.js';
import { removal } from './removal/index.js';
import { runtime } from './runtime/index.js';
import { software } from './software/index.js';
import { upgrade } from './upgrade/index.js';
import { verify } from './verify/index.js';

const declaring: readonly Feature[] = [
  closedNetwork,
  os,
  software,
  runtime,
  kubernetes,
  highAvailability,
  reconfigure,
  encryption,
  hardening,
  kubeletCertificates,
  upgrade,
  certificates,
  backup,
  removal,
  maintenance,
  ...addons,
  verify,
  db2Feature,
  doctor,
];

const ports = declaring.flatMap((feature) => feature.ports ?? []);
const paths = network(ports);
const checks = declaring.flatMap((feature) => feature.preflight ?? []);

export const features: readonly Feature[] = [
  preflight(checks, ports, paths.preflight),
  ...declaring,
  bundleFeature(declaring.flatMap((feature) => feature.nodeImages ?? [])),
  firewall(ports),
  paths,
];

export const sections: readonly Section<unknown>[] = features.flatMap((feature) => feature.sections ?? []);

export const cleanUps: readonly Task[] = features.flatMap((feature) => feature.cleanUp ?? []);

/** Every task gets guards here, so that one whose author forgot them is safe too. */
export const builtInTasks: ReadonlyMap<string, Task> = new Map(
  [
    ...features.flatMap(({ tasks, guards = CLUSTER_GUARDS }) =>
      tasks.map((one) => ({ ...withProofDue(one), guards: one.guards ?? guards })),
    ),
    ...cleanUps.map((one) => ({ ...one, guards: RESET_GUARDS })),
  ].map((one) => [one.id, one]),
);
