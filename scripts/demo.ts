// From a fresh clone to a verified cluster on three lab hosts.
import { relative } from 'node:path';
import { run, up } from '../lab/commands.js';
import { whyNoLab } from '../lab/machine.js';
import { cachePath, checkout, statePath } from '../lab/paths.js';
import { $ } from '../lab/shell.js';

const INTRODUCTION = `This demo builds a Kubernetes cluster and a Db2 server on three test hosts, in namespaces of this machine.
Their network has no route out, and they cannot change this machine's swap, modules or clock.

On this machine it will:
  - install with apt those of the lab's tools that are missing (it names them first);
  - download Debian and Kubernetes programs into ${cachePath()};
  - keep the hosts in ${statePath()} until you remove them.

The hosts' OS and the Flannel, Dashboard and Db2 images are stand-ins: see docs/testing.md.`;

const lookAround = (inventory: string): string => `The lab is still running. Look around:

  npm run lab -- run bin/provision.js status ${inventory}
  npm run lab -- ssh node1 kubectl --kubeconfig /etc/kubernetes/admin.conf get pods -A
  npm run lab -- ssh node3 docker ps

Break something, see the drift, and repair it:

  npm run lab -- ssh node2 systemctl disable kubelet
  npm run lab -- run bin/provision.js plan ${inventory}
  npm run lab -- run bin/provision.js up ${inventory} --yes

Tear it down:

  npm run lab -- down`;

const heading = (text: string): void => console.log(`\n== ${text}\n`);

async function demo(): Promise<number> {
  const reason = whyNoLab();
  if (reason) throw new Error(`The demo cannot run here: ${reason}.`);
  console.log(INTRODUCTION);

  heading('Building provision');
  process.chdir(checkout);
  await $`${process.execPath} scripts/build.js`;

  heading('Starting three bare hosts');
  const inventory = relative(checkout, await up(3));

  for (const command of ['up', 'verify']) {
    heading(`provision ${command} ${inventory}`);
    const code = await run([process.execPath, 'bin/provision.js', command, inventory]);
    if (code !== 0) {
      console.error(
        `\nprovision ${command} failed. The hosts are left as they are; \`npm run lab -- down\` removes them.`,
      );
      return code;
    }
  }
  heading('Done');
  console.log(lookAround(inventory));
  return 0;
}

try {
  process.exitCode = await demo();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
