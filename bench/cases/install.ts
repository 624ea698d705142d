import { bareCluster, expectReady, NODES_ONLY } from '../cluster.js';
import { faster, within, type Case } from '../findings.js';
import { ansiblePlaybook } from '../peers/ansible.js';
import { peersFolder } from '../peers/folder.js';
import { benchPath, upWithoutProof } from '../product.js';
import { inTurn, timed, type Contender, type Sample } from '../timing.js';

const fromBare = (build: () => Promise<Sample>): Contender => ({
  before: () => bareCluster(NODES_ONLY),
  run: async () => expectReady(3, await build()),
});

export const install: Case = {
  title: 'Three bare hosts to Ready nodes, with Flannel, the enforcer of NetworkPolicies and CoreDNS running',
  runs: 3,
  async measure(runs) {
    const times = await inTurn(runs, {
      provision: fromBare(() => upWithoutProof(benchPath('cluster.yml'))),
      'the shell script': fromBare(() => timed(['./floor.sh', 'install', 'node1', 'node2', 'node3'], peersFolder())),
      'Ansible, Mitogen': fromBare(() => ansiblePlaybook('Ansible, Mitogen', 'cluster.yml')),
    });
    return {
      series: Object.values(times),
      verdicts: [
        within(1, times.provision, times['the shell script']),
        faster(1, times.provision, times['Ansible, Mitogen']),
      ],
    };
  },
};
