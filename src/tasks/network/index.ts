import type { Feature, StatusItem } from '../../cluster/feature.js';
import { collect } from '../../cluster/live.js';
import { withoutSeparate, type DeclaredPorts } from '../../cluster/ports.js';
import type { FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { isNode } from '../../inventory/model.js';
import { admissionStatus, nodeAdmission } from './admission.js';
import { networkExaminations } from './diagnosis.js';
import { filterProblems } from './filters.js';
import { isMember, nodePaths } from './node-paths.js';
import { networkProof, nodeProof } from './proof.js';
import { ufwProblems } from './ufw-denials.js';
import { resetNote, untested } from './untested.js';

/** The feature that tries the ports which the other features declare, and tests the network that `up` has built. */
export function network(declared: DeclaredPorts): Feature {
  const ports = withoutSeparate(declared);
  return {
    tasks: [nodePaths(ports), nodeAdmission, networkProof, nodeProof],
    preflight: [filterProblems(ports), ufwProblems(declared)],
    cleanUp: resetNote,
    status: async (fleet) => (await Promise.all([status(fleet), admissionStatus(fleet)])).flat(),
    examinations: networkExaminations(ports),
  };
}

/** `status` sends no traffic, so it only tells of a test that has failed or is still due. */
async function status(fleet: FleetReader): Promise<StatusItem[]> {
  const notes = await collect(fleet.selected.filter(isNode), async (host) => {
    const [note, member] = await Promise.all([ifReachable(untested(fleet.on(host))), isMember(fleet, host)]);
    return note && member ? [{ name: host.name, ...note }] : [];
  });
  if (notes.length === 0) return [];
  const failure = notes.find((note) => note.failure)?.failure;
  const state = failure
    ? `its last test failed: ${failure}`
    : `not tested since ${notes.map(({ name }) => name).join(', ')} changed`;
  const detail = `${state}; \`provision up\` tests it${failure ? ' again' : ''}`;
  return [{ kind: 'network', name: fleet.inventory.name, state: failure ? 'failed' : 'warning', detail }];
}
