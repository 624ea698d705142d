import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { cached, contents } from '../build/cache.js';
import { debianBase, debianFiles } from '../build/debian.js';
import { osLayers } from '../build/os.js';
import { DEFAULT_OS, releaseFiles } from '../host/os-release.js';
import { asset } from '../paths.js';
import { $ } from '../shell.js';

const GUEST_PACKAGES = [
  'linux-image-cloud-amd64',
  'tiny-initramfs',
  'udev',
  'selinux-policy-default',
  'policycoreutils',
];

const KERNEL_ARGUMENTS = [
  'root=/dev/vda rw console=ttyS1 quiet net.ifnames=0 security=selinux',
  // Emulation is slow enough without these.
  'mitigations=off init_on_alloc=0 nowatchdog rcupdate.rcu_cpu_stall_suppress=1 systemd.service_watchdogs=0',
  // QEMU keeps translated code by address. At random addresses each program is translated anew at every start, until
  // the cache is full and is dropped whole, with the control plane's code in it.
  'norandmaps',
  // Go programs sleep for microseconds at a time, and each switch of process empties the emulator's caches.
  'highres=off',
  // An emulated boot can panic with "Oops: int3", probably as QEMU runs stale code that the kernel has just patched.
  'oops=panic panic=1',
].join(' ');

const source = (name: string): string => asset('vm', 'build', name);

function inLayers(layers: string[], output: string, script: string): Promise<unknown> {
  return $`unshare --mount --net ${source('in-layers.sh')} ${layers.join(':')} ${output} ${script}`;
}

async function policyLayer(): Promise<string> {
  const layers = await Promise.all([debianFiles(GUEST_PACKAGES), debianBase()]);
  const inputs = [layers, ['in-layers.sh', 'policy.sh', 'policy.cil'].map((name) => contents(source(name)))];
  return `${await cached('selinux-policy', inputs, (folder) => inLayers(layers, folder, 'policy.sh'))}/layer`;
}

async function releaseLayer(): Promise<string> {
  const files = releaseFiles(DEFAULT_OS);
  return cached('release-layer', files, async (folder) => {
    for (const [path, content] of Object.entries(files)) {
      await mkdir(dirname(`${folder}/${path}`), { recursive: true });
      await writeFile(`${folder}/${path}`, content);
    }
    await $`chmod -R u=rwX,go=rX ${folder}`;
  });
}

/** A folder with `disk.raw`, `vmlinuz`, `initrd.img` and `key`: a lab host's OS, with a kernel and SELinux. */
async function guestFiles(): Promise<string> {
  const layers = (await Promise.all([releaseLayer(), policyLayer(), debianFiles(GUEST_PACKAGES), osLayers()])).flat();
  return cached('vm-disk', [layers, contents(source('.'))], async (folder) => {
    await inLayers(layers, folder, 'disk.sh');
    await rm(`${folder}/layer`, { recursive: true });
  });
}

/** What the box adds to the project's Vagrantfile. Its disk has no boot loader, and the machine may have no KVM. */
function boxVagrantfile(guest: string, consoleLog: string): string {
  const quoted = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;
  return `Vagrant.configure("2") do |config|
  config.vm.guest = :debian
  config.vm.boot_timeout = 900
  config.ssh.private_key_path = ${quoted(`${guest}/key`)}
  config.ssh.insert_key = false
  config.nfs.functional = false
  config.vm.provider :libvirt do |vm|
    vm.driver = "qemu"
    vm.cpu_mode = "custom"
    vm.cpu_model = "Nehalem"
    vm.cpu_feature name: "rdrand", policy: "require"
    vm.graphics_type = "none"
    vm.disk_driver cache: "unsafe"
    # The provider fails on a "serial" that is set in a box.
    ["-chardev", ${quoted(`file,id=log,path=${consoleLog}`)}, "-device", "isa-serial,chardev=log,index=1"].each do |value|
      vm.qemuargs value: value
    end
    vm.kernel = ${quoted(`${guest}/vmlinuz`)}
    vm.initrd = ${quoted(`${guest}/initrd.img`)}
    vm.cmd_line = ${quoted(KERNEL_ARGUMENTS)}
  end
end
`;
}

/** Writes a libvirt box in a new folder, and returns its path. Its image only points at the cached disk: no copies. */
export async function writeBox(folder: string, consoleLog: string): Promise<string> {
  const guest = await guestFiles();
  await mkdir(folder);
  await writeFile(`${folder}/Vagrantfile`, boxVagrantfile(guest, consoleLog));
  await writeFile(
    `${folder}/metadata.json`,
    JSON.stringify({ provider: 'libvirt', format: 'qcow2', virtual_size: 20 }),
  );
  await $({ cwd: folder })`
    qemu-img create -q -f qcow2 -F raw -b ${guest}/disk.raw box.img
    tar -cf lab.box Vagrantfile metadata.json box.img`;
  return `${folder}/lab.box`;
}
