// The lab's one VM: the first machine of the project's Vagrantfile, booted from the lab's box under emulation.
import { existsSync, readFileSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { stringify } from 'yaml';
import { merge, type Settings } from '../inventory.js';
import { installPrograms } from '../machine.js';
import { checkout, statePath } from '../paths.js';
import { publishPath } from '../publish.js';
import { $ } from '../shell.js';
import { writeBox } from './box.js';
import { inHypervisor, startHypervisor, vmPath } from './hypervisor.js';

export const VM = { name: 'node1', address: '192.168.56.11' };

/** The Vagrantfile's default box. The lab serves its own in that one's place. */
const BOX_URL =
  'https://cloud.centos.org/centos/9-stream/x86_64/images/CentOS-Stream-Vagrant-9-latest.x86_64.vagrant-libvirt.box';

const tools = {
  vagrant: 'vagrant vagrant-libvirt',
  libvirtd: 'libvirt-daemon-system',
  iptables: 'iptables',
  'qemu-img': 'qemu-utils',
  'qemu-system-x86_64': 'qemu-system-x86',
};

/** Why this machine cannot get the VM's tools, if it cannot. */
export function whyNoVm(): string | undefined {
  const isUbuntu = /^ID=ubuntu$/m.test(readFileSync('/etc/os-release', 'utf8'));
  return isUbuntu && !existsSync('/usr/bin/vagrant')
    ? "the VM needs Debian's packages of Vagrant, which Ubuntu has dropped"
    : undefined;
}

/** Goes before a command that is to find the VM as a user's would: through `vagrant`, in the checkout. */
export function besideVm(cwd = checkout): string[] {
  return [
    ...inHypervisor(cwd),
    'PROVISION_BOX=centos-stream-9',
    `CURL_CA_BUNDLE=${statePath('ca.crt')}`,
    `VAGRANT_HOME=${vmPath('vagrant-home')}`,
    `VAGRANT_DOTFILE_PATH=${vmPath('vagrant-machines')}`,
    'VAGRANT_DEFAULT_PROVIDER=libvirt',
    'VAGRANT_CHECKPOINT_DISABLE=1',
    'LIBVIRT_DEFAULT_URI=qemu:///system',
  ];
}

/** The command line that runs `script` as root in the VM, over OpenSSH. */
export function vmCommand(script: string): string[] {
  const login = ['ssh', '-F', vmPath('ssh-config'), '-oBatchMode=yes', '-oConnectTimeout=120', VM.name];
  return [...besideVm(), ...login, `sudo bash -c '${script.replaceAll("'", `'\\''`)}'`];
}

/** Boots a bare VM in place of an earlier one. The lab must be running. */
export async function startVm(): Promise<void> {
  const reason = whyNoVm();
  if (reason) throw new Error(`Cannot start: ${reason}.`);
  await installPrograms(tools);
  await startHypervisor();
  await publishPath(BOX_URL, await writeBox(vmPath('box'), vmPath('console.log')));
  await $({
    timeout: '20m',
  })`${besideVm()} vagrant up --no-tty --no-destroy-on-error ${VM.name} &>${vmPath('vagrant.log')}`.catch(async () => {
    throw new Error(`The VM did not boot:\n${await $`cd ${vmPath()} && tail -n 60 *.log`.text()}`);
  });
  await $`${besideVm()} vagrant ssh-config ${VM.name} >${vmPath('ssh-config')}`;
  // The box outlives the lab, and with it the lab's CA.
  const trust = 'cat >/etc/pki/ca-trust/source/anchors/lab.crt && update-ca-trust';
  await $`${vmCommand(`${trust} && { systemctl is-system-running --wait || true; }`)} <${statePath('ca.crt')}`;
}

/** Writes an inventory for a cluster of the VM alone. It gives no address: the product is to find the second NIC's. */
export async function writeVmInventory(file: string, settings: Settings = {}): Promise<string> {
  const hosts = { [VM.name]: { roles: ['control-plane', 'worker'] } };
  await mkdir(dirname(file), { recursive: true });
  const defaults = { name: 'vm', vagrant: checkout, hosts, kubernetes: { version: '1.34' } };
  await writeFile(file, stringify(merge(defaults, settings)));
  return file;
}
