import { relative } from 'node:path';
import { run, up } from '../../lab/commands.js';
import { cachePath, checkout, statePath } from '../../lab/paths.js';
import type { Stage } from './stage.js';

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
  npm run lab -- run bin/provision.js up ${inventory} --yes`;

export const labStage: Stage = {
  introduction: INTRODUCTION,
  start: async () => relative(checkout, await up(3)),
  run,
  lookAround,
  tearDown: 'npm run lab -- down',
};
