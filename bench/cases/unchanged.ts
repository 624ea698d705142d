import { join } from 'node:path';
import { writeInventory } from '../../lab/inventory.js';
import { checkout, statePath } from '../../lab/paths.js';
import { bareCluster, settle, type Cluster } from '../cluster.js';
import { slowLink } from '../delay.js';
import { faster, within, type Case } from '../findings.js';
import { ansiblePlaybook, ansibleUnchanged, type Variant } from '../peers/ansible.js';
import { peersFolder } from '../peers/folder.js';
import { benchPath, expectUnchanged, provision, provisionCommand } from '../product.js';
import { addTeamSettings } from '../team.js';
import { inTurn, timed, type Contender } from '../timing.js';

const DELAY_MS = 100;
// Short runs vary the most, and cost the least.
const MORE_RUNS = 5;

const up = (inventory: string): Contender => ({ run: async () => expectUnchanged(await provision('up', inventory)) });
const ansible = (variant: Variant): Contender => ({ run: () => ansibleUnchanged(variant, 'cluster.yml') });

function probe({ hosts }: Cluster): Contender {
  const files = [join(checkout, 'bench/peers/probe.js'), peersFolder('key'), peersFolder('probe.sh')];
  return {
    async run() {
      const sample = await timed([process.execPath, ...files, ...hosts.map(({ address }) => address)]);
      const complete = ['"kind": "Node"', 'Database server'].every((part) => sample.output.includes(part));
      if (!complete) throw new Error(`The probe missed the API or Db2:\n${sample.output.slice(-2000)}`);
      return sample;
    },
  };
}

export const unchanged: Case = {
  title: 'Nothing to change: 3 hosts, Dashboard and Db2',
  runs: 3,
  async measure(runs) {
    // Each tool writes its own files, so each is timed on a cluster that it built.
    await bareCluster();
    await ansiblePlaybook('Ansible, Mitogen', 'cluster.yml');
    await settle();
    const peers = await inTurn(runs, {
      'Ansible, stock': ansible('Ansible, stock'),
      'Ansible, pipelining': ansible('Ansible, pipelining'),
      'Ansible, Mitogen': ansible('Ansible, Mitogen'),
    });

    const cluster = await bareCluster();
    await provision('up', cluster.inventory);
    const links = await Promise.all(cluster.hosts.map(({ address }) => slowLink(address, DELAY_MS)));
    try {
      const routes = cluster.hosts.map(({ name }, index) => [
        name,
        { ssh: { host: '127.0.0.1', port: links[index]?.port } },
      ]);
      const far = await writeInventory(benchPath('far.yml'), cluster.hosts, {
        hosts: Object.fromEntries(routes),
        db2: { password: { file: benchPath('cluster.db2-password') } },
      });
      await provision('up', far);
      await settle();
      const ours = await inTurn(runs * MORE_RUNS, {
        provision: up(cluster.inventory),
        'provision, 100 ms away': up(far),
        'the probe': probe(cluster),
      });
      await addTeamSettings(cluster);
      // This run fetches Helm from the lab's web server. The timed ones find it in the cache.
      const trust = `NODE_EXTRA_CA_CERTS=${statePath('ca.crt')}`;
      await timed(['env', trust, ...provisionCommand('up', cluster.inventory, '--yes')]);
      await settle();
      const team = await inTurn(runs * MORE_RUNS, { "provision, with the team's add-ons": up(cluster.inventory) });
      const added = ours['provision, 100 ms away'].median - ours.provision.median;
      return {
        series: [...Object.values(ours), ...Object.values(team), ...Object.values(peers)],
        verdicts: [
          faster(20, ours.provision, peers['Ansible, stock']),
          faster(8, ours.provision, peers['Ansible, Mitogen']),
          within(2.5, ours.provision, ours['the probe']),
          within(1.5, team["provision, with the team's add-ons"], ours.provision),
          { target: `${DELAY_MS} ms of delay adds at most 2 s`, measured: `${added.toFixed(2)} s`, met: added <= 2 },
        ],
      };
    } finally {
      for (const link of links) link.close();
    }
  },
};
