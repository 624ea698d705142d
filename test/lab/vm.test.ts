// What hosts on a shared kernel cannot show: SELinux, swap, modules and a real reboot. The tests build on each other.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import type { Settings } from '../../lab/inventory.js';
import { stopHypervisor } from '../../lab/vm/hypervisor.js';
import { besideVm, startVm, VM, vmCommand, whyNoVm, writeVmInventory } from '../../lab/vm/vm.js';
import { eventually, longTest, provision, run, scratchFolder } from './support/index.js';
import { expectOk } from './support/looks.js';
import { offerStandIns } from './support/sample-packages.js';

const HOST_TASKS = ['hosts-file', 'hostname', 'selinux', 'swap', 'bridge-netfilter', 'firewall'];

async function sh(script: string, input?: string | Uint8Array) {
  const result = await run(vmCommand(`set -e\n${script}`), { input });
  expectOk(result);
  return result.stdout.trim();
}

/** Runs each command in one login, which is slow here, and gives what each printed. */
async function look(commands: Record<string, string>) {
  const script = Object.values(commands).map((command) => `{ ${command}; } 2>&1 | xargs`);
  const lines = (await sh(`${script.join('\n')}\necho end`)).split('\n');
  return Object.fromEntries(Object.keys(commands).map((name, index) => [name, lines[index]]));
}

const hostState = () =>
  look({
    boot: 'cat /proc/sys/kernel/random/boot_id',
    selinux: 'getenforce',
    labels: 'stat -c %C /etc/hosts /etc/fstab /etc/selinux/config | cut -d: -f3',
    mislabelled: 'restorecon -nvR /etc/{hosts,hostname,fstab,selinux/config,modules-load.d,sysctl.d,firewalld}',
    swap: 'swapon --noheadings --show=NAME',
    modules: 'cut -d" " -f1 /proc/modules | grep -xE "br_netfilter|overlay" | sort',
    sysctls: 'sysctl -en net.bridge.bridge-nf-call-iptables net.ipv4.ip_forward',
    cgroups: 'stat -fc %T /sys/fs/cgroup',
    hostname: 'hostname',
    listed: `awk '$2 == "${VM.name}" { print $1 }' /etc/hosts`,
    firewalld: 'systemctl is-active firewalld',
    apiPort: 'nft list table inet firewalld | grep -o "dport 6443.*accept"',
    peers: 'nft list set inet firewalld provision-nodes 2>/dev/null | grep -oE "([0-9]+\\.){3}[0-9]+"',
  });

const UNTOUCHED = {
  labels: 'net_conf_t etc_t selinux_config_t',
  mislabelled: '',
  cgroups: 'cgroup2fs',
  firewalld: 'active',
};

const PREPARED = {
  ...UNTOUCHED,
  selinux: 'Permissive',
  swap: '',
  modules: 'br_netfilter overlay',
  sysctls: '1 1',
  hostname: VM.name,
  listed: VM.address,
  apiPort: expect.stringContaining('6443'),
  peers: VM.address,
};

async function provisionVm(command: string, tags: string[], settings?: Settings) {
  const inventory = await writeVmInventory(join(scratchFolder(), 'vm.yml'), settings);
  const result = await provision([command, inventory, '--json', '--tags', tags.join(',')], { through: besideVm() });
  expectOk(result);
  return result.changed;
}

/** The names of this machine's processes in a network namespace. */
function processesIn(namespace: string) {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/ns/net`) === namespace ? readFileSync(`/proc/${pid}/comm`, 'utf8').trim() : [];
    } catch {
      return [];
    }
  });
}

describe.skipIf(whyNoVm() && process.env.CI !== 'true')('the first VM of the Vagrantfile', () => {
  let firstBoot: string | undefined;

  beforeAll(startVm, 1_800_000);
  afterAll(async () => {
    if (!process.env.PROVISION_LAB_KEEP) await stopHypervisor();
  });

  it('starts with SELinux enforcing, swap on, br_netfilter unloaded and firewalld on', async () => {
    const state = await hostState();
    firstBoot = state.boot;
    expect(state).toMatchObject({
      ...UNTOUCHED,
      selinux: 'Enforcing',
      swap: '/swapfile',
      modules: '',
      sysctls: '0',
      hostname: 'localhost.localdomain',
      listed: '',
      apiPort: '',
    });
  });

  it("is prepared without a reboot, under its second NIC's address", async () => {
    expect(await provisionVm('up', HOST_TASKS)).toEqual(HOST_TASKS.map((task) => `${VM.name} ${task}`).sort());
    expect(await hostState()).toEqual({ ...PREPARED, boot: firstBoot });
  });

  longTest(
    'is rebooted for a stand-in firmware update, and comes back with all of it still right and an empty plan',
    async () => {
      const write = async (path: string, content: string | Uint8Array) => void (await sh(`cat >${path}`, content));
      await offerStandIns([{ write }], 'vm-updates', [
        ['linux-firmware', '1.0'],
        ['linux-firmware', '1.1'],
      ]);
      await sh(
        'curl -fsSO --output-dir /run https://stand-ins.test/vm-updates/Packages/linux-firmware-1.0-1.el9.noarch.rpm; rpm -i /run/linux-firmware-*.rpm',
      );

      const [tags, settings] = [['os-update', 'reboot'], { os: { update: true } }];
      expect(await provisionVm('up', tags, settings)).toEqual([`${VM.name} os-update`, `${VM.name} reboot`]);
      expect(await hostState()).toEqual({ ...PREPARED, boot: expect.not.stringMatching(firstBoot!) });
      expect(await provisionVm('plan', [...HOST_TASKS, ...tags], settings)).toEqual([]);
    },
  );

  it('comes from a Vagrantfile that takes other boxes too, and names the choices for any other box', async () => {
    const validate = (box: string) => run([...besideVm(), `PROVISION_BOX=${box}`, 'vagrant', 'validate']);
    expectOk(await validate('rocky-9,ubuntu-22.04,debian-13.box'));
    expect(await validate('rocky')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Give centos-stream-9, rocky-9, ubuntu-22.04, or the path'),
    });
  });

  it.skipIf(process.env.PROVISION_LAB_KEEP)('leaves no process behind', async () => {
    const namespace = (await run([...besideVm(), 'readlink', '/proc/self/ns/net'])).stdout.trim();
    expect(processesIn(namespace)).toEqual(expect.arrayContaining(['libvirtd', 'dnsmasq', 'qemu-system-x86']));
    await stopHypervisor();
    await eventually(() => expect(processesIn(namespace)).toEqual([]), { timeoutMs: 30_000 });
  });
});
