import { existsSync } from 'node:fs';
import { GATEWAY, type Plug, PREFIX_LENGTH } from '../network.js';
import { thriftyEnvironment } from '../thrift.js';
import type { Os } from './os-release.js';

// Hosts share the machine's kernel. Left out on purpose: SYS_MODULE, SYS_TIME, SYS_RAWIO, MAC_ADMIN, SYSLOG, SYS_RESOURCE.
// With SYS_ADMIN kept, these guards stop accidents; they are no security boundary.
const CAPABILITIES = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
  NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_CHROOT SYS_PTRACE SYS_ADMIN SYS_BOOT SYS_NICE
  SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE SETFCAP BPF PERFMON`
  .split(/\s+/)
  .map((name) => `CAP_${name}`);

/** These hold overlay mounts, which cannot lie on the overlay of the root file system. */
export const DATA_FOLDERS = ['containerd', 'docker'];

const PATH = 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin';

function mounts(folder: string): object[] {
  const mount = (type: string, destination: string, ...options: string[]): object => ({
    type,
    source: type,
    destination,
    options,
  });
  const bind = (source: string, destination: string, mode = 'rw'): object => ({
    type: 'bind',
    source: `${folder}/${source}`,
    destination,
    options: ['bind', mode],
  });
  return [
    mount('proc', '/proc'),
    mount('sysfs', '/sys', 'ro', 'nosuid', 'nodev', 'noexec'),
    mount('tmpfs', '/dev', 'nosuid', 'mode=755'),
    mount('devpts', '/dev/pts', 'newinstance', 'ptmxmode=0666', 'mode=0620', 'gid=5'),
    mount('tmpfs', '/dev/shm', 'nosuid', 'nodev', 'mode=1777'),
    mount('mqueue', '/dev/mqueue'),
    mount('tmpfs', '/run', 'nosuid', 'nodev', 'mode=755'),
    mount('cgroup', '/sys/fs/cgroup', 'rw'),
    bind('swaps', '/proc/swaps', 'ro'),
    bind('kmsg', '/dev/kmsg'),
    ...DATA_FOLDERS.map((name) => bind(name, `/var/lib/${name}`)),
  ];
}

/** The config.json of a host: https://github.com/opencontainers/runtime-spec/blob/main/config.md */
export function runcConfig(folder: string, cgroup: string, { port, mac, address }: Plug, os: Os): object {
  const unified = existsSync('/sys/fs/cgroup/cgroup.controllers');
  return {
    ociVersion: '1.0.2',
    root: { path: 'rootfs' },
    process: {
      args: os.sshdOnly ? ['sh', '-c', 'mkdir /run/sshd && exec /usr/sbin/sshd -D'] : ['/usr/libexec/lab-boot'],
      cwd: '/',
      user: { uid: 0, gid: 0, umask: 0o022 },
      env: ['container=lab', PATH, ...thriftyEnvironment()],
      capabilities: { bounding: CAPABILITIES, effective: CAPABILITIES, permitted: CAPABILITIES },
    },
    mounts: mounts(folder),
    hooks: {
      createRuntime: [
        {
          path: `${folder}/plug-in.sh`,
          args: ['plug-in.sh', port, mac, `${address}/${PREFIX_LENGTH}`, GATEWAY],
          env: [`${PATH}:/sbin:/bin`],
        },
      ],
    },
    linux: {
      namespaces: ['pid', 'ipc', 'uts', 'mount', 'cgroup', 'network'].map((type) => ({ type })),
      // Under v1 a host stays within its caller's limits. Under v2 a cgroup with processes cannot delegate.
      cgroupsPath: unified ? `/${cgroup}` : cgroup,
      resources: {
        devices: [
          { allow: true, access: 'rwm' },
          { allow: false, type: 'b', access: 'rwm' },
        ],
      },
      readonlyPaths: ['/proc/sys', '/proc/sysrq-trigger', '/proc/irq', '/proc/bus'],
      seccomp: {
        defaultAction: 'SCMP_ACT_ALLOW',
        syscalls: [
          { names: ['swapon', 'swapoff', 'kexec_load', 'kexec_file_load'], action: 'SCMP_ACT_ERRNO', errnoRet: 1 },
        ],
      },
    },
  };
}
