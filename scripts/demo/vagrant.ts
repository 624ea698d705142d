import { runHere } from '../../lab/commands.js';
import { hasProgram } from '../../lab/machine.js';
import type { Stage } from './stage.js';

const TEAR_DOWN = 'vagrant destroy --force';

const INTRODUCTION = `This demo builds a Kubernetes cluster on the three VMs of this project's Vagrantfile: see docs/vagrant.md.

Vagrant will download a box and give the VMs 10 GB of memory. They fetch the real packages and images from the internet.
Db2 is left out, as its licence is yours to accept.`;

const lookAround = (inventory: string): string => `The VMs are still running. Look around:

  bin/provision.js status ${inventory}
  vagrant ssh node1 --command 'kubectl get pods -A'

Break something, see the drift, and repair it:

  vagrant ssh node2 --command 'sudo systemctl disable kubelet'
  bin/provision.js plan ${inventory}
  bin/provision.js up ${inventory} --yes

Add Db2 to node3, if you accept IBM's licence:

  DB2_PASSWORD=... bin/provision.js up examples/vagrant-db2.yml`;

async function start(): Promise<string> {
  if ((await runHere(['vagrant', 'up'])) !== 0) {
    throw new Error(`\nvagrant up failed. \`${TEAR_DOWN}\` removes what it started.`);
  }
  return 'examples/vagrant.yml';
}

export async function vagrantStage(whyNoLab: string): Promise<Stage> {
  const refusal = (obstacle: string): Error => new Error(`The demo cannot run here: ${whyNoLab}, and ${obstacle}.`);
  if (process.arch !== 'x64') throw refusal("the Vagrantfile's boxes are for x86_64");
  if (!(await hasProgram('vagrant'))) throw refusal('Vagrant, the other way, is not installed (see docs/vagrant.md)');
  const introduction = `Using Vagrant, because ${whyNoLab}.\n\n${INTRODUCTION}`;
  return { introduction, start, run: runHere, lookAround, tearDown: TEAR_DOWN };
}
