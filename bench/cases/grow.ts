import { addHosts, findHost, removeHosts } from '../../lab/host/hosts.js';
import { writeInventory } from '../../lab/inventory.js';
import { bareCluster, expectReady, kubectl, NODES_ONLY, settle } from '../cluster.js';
import { within, type Case } from '../findings.js';
import { introduce, peersFolder } from '../peers/folder.js';
import { benchPath, provision, upWithoutProof } from '../product.js';
import { inTurn, timed, type Contender, type Sample } from '../timing.js';

export const grow: Case = {
  title: 'Adding one worker to three nodes',
  runs: 3,
  async measure(runs) {
    const { hosts, inventory } = await bareCluster(NODES_ONLY);
    await provision('up', inventory);
    await settle();
    const larger = benchPath('larger.yml');
    let added = 0;

    const addWorker = (add: (name: string) => Promise<Sample>): Contender => ({
      async before() {
        const all = [...hosts, ...(await addHosts([`worker${++added}`]))];
        await writeInventory(larger, all, NODES_ONLY);
        await introduce(all);
      },
      async run() {
        const name = `worker${added}`;
        const sample = await expectReady(4, await add(name));
        await removeHosts([findHost(name)]);
        await kubectl(`delete node ${name}`);
        await kubectl(`delete pods --all-namespaces --force --field-selector spec.nodeName=${name}`);
        await provision('up', inventory);
        return sample;
      },
    });
    const times = await inTurn(runs, {
      provision: addWorker(() => upWithoutProof(larger)),
      'the shell script': addWorker((name) => timed(['./floor.sh', 'join', 'node1', name], peersFolder())),
    });
    return { series: Object.values(times), verdicts: [within(1.2, times.provision, times['the shell script'])] };
  },
};
