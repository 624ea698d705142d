import { randomBytes } from 'node:crypto';
import { copyFile, mkdir, readFile, writeFile } from 'node:fs/promises';
import { release } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { aptHostFiles } from '../apt/host-files.js';
import { aptLayers } from '../apt/os.js';
import { aptSystemOf } from '../apt/systems.js';
import { osLayers } from '../build/os.js';
import { asset, statePath } from '../paths.js';
import { $ } from '../shell.js';
import { thriftyFiles } from '../thrift.js';
import { type Os, releaseFiles } from './os-release.js';
import { DATA_FOLDERS } from './runc-config.js';

const LAB_USER = '1000:1000';

/** Installs the OS in a host's folder: the shared layers, and over them what is this host's alone. */
export async function installDisk(folder: string, os: Os): Promise<void> {
  const upper = join(folder, 'upper');
  const [ca, key, resolver] = await Promise.all([
    readFile(statePath('ca.crt')),
    readFile(statePath('id_ed25519.pub')),
    readFile(statePath('resolv.conf')),
  ]);
  const system = aptSystemOf(os);
  const files = {
    ...(system
      ? { ...aptHostFiles(system, basename(folder)), 'usr/local/share/ca-certificates/lab.crt': ca }
      : { ...releaseFiles(os), 'etc/pki/ca-trust/source/anchors/lab.crt': ca }),
    ...thriftyFiles(system?.hasRustTools),
    // A stand-in: the enforcer in lab/images/kube-network-policies queues no packet, so any kernel will do for it.
    [`usr/lib/modules/${release()}/modules.builtin`]: 'stand-in/nft_queue.ko\nstand-in/nfnetlink_queue.ko\n',
    'etc/machine-id': `${randomBytes(16).toString('hex')}\n`,
    ...(!system?.hasResolved && { 'etc/resolv.conf': resolver }),
    'etc/ssl/certs/ca-certificates.crt': ca,
    'root/.ssh/authorized_keys': key,
    'home/lab/.ssh/authorized_keys': key,
  };
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(upper, path)), { recursive: true });
    await writeFile(join(upper, path), content);
  }
  await $({ cwd: upper })`
    chmod -R u=rwX,go=rX .
    chmod -R go= root home/lab
    chown -R ${LAB_USER} home/lab
    mkdir -m 755 etc/ssh
    for type in ed25519 ecdsa; do ssh-keygen -q -t $type -N '' -C '' -f etc/ssh/ssh_host_"$type"_key; done`;

  await writeFile(join(folder, 'layers'), (await (system ? aptLayers(system) : osLayers())).join(':'));
  await writeFile(join(folder, 'swaps'), 'Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n');
  await $({ cwd: folder })`mkdir rootfs ${DATA_FOLDERS} && mkfifo kmsg`;
  for (const script of ['supervise.sh', 'plug-in.sh']) await copyFile(asset('scripts', script), join(folder, script));
}
