import { collect } from '../../cluster/live.js';
import type { CheckContext, FleetReader } from '../../engine/context.js';
import { failureOf } from '../../engine/errors.js';
import { isNode, type Host, type Inventory } from '../../inventory/model.js';
import { holdsInstance, lastDataDir } from './container.js';
import { CONTAINER } from './settings.js';

interface FormerHost {
  readonly name: string;
  readonly dataDir: string;
}

/** The other groups of an Ansible inventory hold unrelated machines, to which `up` does not log in. */
function mayHaveHadDb2(host: Host, inventory: Inventory): boolean {
  const isUnrelated = inventory.groups !== undefined && !isNode(host) && host.groups.length > 0;
  return !host.roles.includes('db2') && !isUnrelated;
}

/** The hosts that have lost the role db2, and still hold their instance. */
function formerHosts(fleet: FleetReader): Promise<FormerHost[]> {
  const others = fleet.inventory.hosts.filter((host) => mayHaveHadDb2(host, fleet.inventory));
  return collect(others, async (host) => {
    const reader = fleet.on(host);
    try {
      const dataDir = await reader.read(lastDataDir);
      return dataDir && (await holdsInstance(reader, dataDir)) ? [{ name: host.name, dataDir }] : [];
    } catch (error) {
      fleet.warn(`cannot tell whether ${host.name} holds earlier data of Db2: ${failureOf(error).message}`);
      return [];
    }
  });
}

/** Asked only before a new instance is made, which clients would take for the old one with its data gone. */
export async function dataLeftElsewhere({ once }: CheckContext, newDataDir: string): Promise<string[]> {
  return (await once(formerHosts)).map(({ name, dataDir }) => {
    const move = `run \`docker stop ${CONTAINER} && docker rm ${CONTAINER}\` there and copy the folder to ${newDataDir} here, keeping its owners`;
    const fresh = `to start with an empty database, remove that container and rename the folder`;
    return `Db2's data is in ${dataDir} on ${name}, which no longer has the role db2: give the role back, or ${move}; ${fresh}`;
  });
}
