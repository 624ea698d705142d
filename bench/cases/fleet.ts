import { addHosts, listHosts, removeHosts } from '../../lab/host/hosts.js';
import { SSHD_ONLY } from '../../lab/host/os-release.js';
import { writeInventory } from '../../lab/inventory.js';
import { faster, within, type Case } from '../findings.js';
import { peakMemory, smallEnough } from '../memory.js';
import { ansiblePlaybook, ansibleUnchanged } from '../peers/ansible.js';
import { introduce, peersFolder } from '../peers/folder.js';
import { benchPath, expectUnchanged, provisionCommand } from '../product.js';
import { inTurn, timed, type Contender } from '../timing.js';

const [FEW, MANY] = [25, 250];

export const fleet: Case = {
  title: 'A playbook of 20 resources with nothing to change',
  runs: 3,
  async measure(runs) {
    await removeHosts(listHosts());
    const names = Array.from({ length: MANY }, (_, index) => `host${index + 1}`);
    const hosts = await addHosts(names, SSHD_ONLY);
    await introduce(hosts.slice(0, FEW));
    let peakMb = 0;

    const onFirst = async (count: number): Promise<Contender> => {
      const inventory = await writeInventory(benchPath(`fleet-${count}.yml`), hosts.slice(0, count), {
        ...{ db2: undefined, kubernetes: undefined, runtime: undefined },
        hosts: Object.fromEntries(names.slice(0, count).map((name) => [name, { roles: [] }])),
      });
      const command = provisionCommand('run', peersFolder('provision.yml'), '-i', inventory);
      await timed(command);
      return {
        async run() {
          const sample = await peakMemory(command);
          peakMb = Math.max(peakMb, sample.peakMb);
          return expectUnchanged(sample);
        },
      };
    };
    const [few, many] = [await onFirst(FEW), await onFirst(MANY)];
    await ansiblePlaybook('Ansible, Mitogen', 'ansible.yml');

    const times = await inTurn(runs, {
      'provision, 25 hosts': few,
      'provision, 250 hosts': many,
      'Ansible, Mitogen, 25 hosts': { run: () => ansibleUnchanged('Ansible, Mitogen', 'ansible.yml') },
    });
    return {
      series: Object.values(times),
      verdicts: [
        faster(10, times['provision, 25 hosts'], times['Ansible, Mitogen, 25 hosts']),
        within(MANY / FEW, times['provision, 250 hosts'], times['provision, 25 hosts']),
        smallEnough(peakMb),
      ],
    };
  },
};
