import { join } from 'node:path';
import { debianBase, debianFiles } from '../../lab/build/debian.js';
import { checkout, statePath } from '../../lab/paths.js';
import { timed, type Sample } from '../timing.js';
import { peersFolder } from './folder.js';

const MITOGEN = '/usr/lib/python3/dist-packages/ansible_mitogen/plugins/strategy';

export const VARIANTS = {
  'Ansible, stock': [],
  'Ansible, pipelining': ['ANSIBLE_PIPELINING=1'],
  'Ansible, Mitogen': ['ANSIBLE_STRATEGY=mitogen_linear', `ANSIBLE_STRATEGY_PLUGINS=${MITOGEN}`],
};

export type Variant = keyof typeof VARIANTS;

/** Debian 13's Ansible. Its PID namespace ends its SSH master connections, so each run logs in anew, as the product does. */
async function inDebian(command: string[]): Promise<Sample> {
  const layers = await Promise.all([debianFiles(['ansible-core', 'ansible-mitogen']), debianBase()]);
  const enter = [join(checkout, 'bench/peers/in-debian.sh'), layers.join(':'), statePath('bench', 'debian')];
  const environment = ['-i', 'PATH=/usr/bin', 'HOME=/root', 'LC_ALL=C.UTF-8'];
  const namespaces = ['unshare', '--mount', '--pid', '--fork'];
  return timed([...namespaces, ...enter, peersFolder(), 'env', ...environment, ...command], peersFolder());
}

export function ansiblePlaybook(variant: Variant, playbook: string): Promise<Sample> {
  return inDebian([
    ...VARIANTS[variant],
    'ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3',
    `ANSIBLE_SSH_COMMON_ARGS=-F ${peersFolder('ssh_config')}`,
    ...['ansible-playbook', '--forks=64', '--inventory=inventory.ini', playbook],
  ]);
}

export async function ansibleUnchanged(variant: Variant, playbook: string): Promise<Sample> {
  const sample = await ansiblePlaybook(variant, playbook);
  if (/changed=[1-9]/.test(sample.output)) throw new Error(`${variant} changed something:\n${sample.output}`);
  return sample;
}

export async function ansibleVersions(): Promise<string> {
  const script = `import ansible.release as a, mitogen as m
print(f"ansible-core {a.__version__}, Mitogen {'.'.join(map(str, m.__version__))}")`;
  return (await inDebian(['python3', '-c', script])).output.trim();
}
