import { readFileSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { eventually } from '../eventually.js';
import { inLab, removeCgroups } from '../lab.js';
import { type Plug, plug } from '../network.js';
import { labId, statePath } from '../paths.js';
import { $ } from '../shell.js';
import { installDisk } from './disk.js';
import { DEFAULT_OS, type Os } from './os-release.js';
import { runcConfig } from './runc-config.js';

const BOOT = { timeoutMs: 180_000, intervalMs: 300 };

/** One lab host, with the controls that one has when standing next to a machine. */
export class Host {
  readonly address: string;
  readonly spareAddress: string;
  private readonly plug: Plug;
  private readonly folder: string;
  private readonly cgroup: string;

  constructor(
    readonly name: string,
    readonly slot: number,
  ) {
    this.plug = plug(slot);
    this.address = this.plug.address;
    this.spareAddress = this.plug.spareAddress;
    this.folder = statePath('hosts', name);
    this.cgroup = `${labId}-${name}`;
  }

  /** The host's lines for a known_hosts file. */
  get knownHosts(): string {
    const read = (type: string): string =>
      readFileSync(`${this.folder}/upper/etc/ssh/ssh_host_${type}_key.pub`, 'utf8');
    return ['ed25519', 'ecdsa'].map((type) => `${this.address} ${read(type).trim()}\n`).join('');
  }

  /** The command line that runs `script` as root on the host. It needs neither sshd nor the network. */
  command(script: string): string[] {
    return [...this.runc(), 'exec', '--cwd', '/root', '--env', 'HOME=/root', this.name, 'bash', '-c', script];
  }

  /** Installs a bare OS, with new host keys, at the same address, and boots it. */
  async wipe(os: Os = DEFAULT_OS): Promise<void> {
    await this.destroy();
    await mkdir(this.folder);
    await installDisk(this.folder, os);
    await writeFile(`${this.folder}/config.json`, JSON.stringify(runcConfig(this.folder, this.cgroup, this.plug, os)));
    await this.start();
  }

  /** Powers on, and waits for the boot to finish. */
  async start(): Promise<void> {
    // The supervisor holds the lock for as long as the host has power. A second one gives up.
    const supervisor = [
      'flock',
      '--nonblock',
      'power',
      'unshare',
      '--mount',
      './supervise.sh',
      statePath('runc'),
      this.name,
    ];
    await $`${inLab()} env --chdir=${this.folder} setsid --fork ${supervisor} &>>${this.folder}/console.log`;
    await this.booted();
  }

  /** Shuts down in good order. */
  async stop(): Promise<void> {
    await $`${this.command('systemctl poweroff')}`.nothrow();
    await eventually(() => this.isOff(), BOOT);
  }

  /** Pulls the plug. What was written stays. */
  async kill(): Promise<void> {
    await eventually(async () => {
      if (await this.isOff()) return true;
      await $`${this.runc()} kill ${this.name} KILL`.nothrow();
      return false;
    }, BOOT);
  }

  /** Reboots in good order, and waits for the boot to finish. */
  async restart(): Promise<void> {
    const before = await this.bootId();
    await $`${this.command('systemctl reboot')}`.nothrow();
    await eventually(async () => (await this.bootId()) !== before, BOOT);
    await this.booted();
  }

  /** Drops all of the host's traffic without a word, as a broken switch does, until it is restored or boots. */
  async cutLink(): Promise<void> {
    await $`${inLab()} ip link set ${this.plug.port} nomaster`;
  }

  async restoreLink(): Promise<void> {
    await $`${inLab()} ip link set ${this.plug.port} master lab0`;
  }

  /** Removes all of the host but its claim to an address. */
  async destroy(): Promise<void> {
    await this.kill();
    await $`${this.runc()} delete --force ${this.name}`.nothrow();
    await removeCgroups(this.cgroup);
    await $`rm -rf ${this.folder}`;
  }

  private runc(): string[] {
    return [...inLab(), 'runc', '--root', statePath('runc')];
  }

  private async isOff(): Promise<boolean> {
    return (await $`test ! -e ${this.folder}/power || flock --nonblock ${this.folder}/power true`.nothrow()).ok;
  }

  /** Fails until systemd runs: before that, the host still shows the machine's own id. */
  private async bootId(): Promise<string> {
    return $`${this.command('test -d /run/systemd/system && cat /proc/sys/kernel/random/boot_id')}`.text();
  }

  private async booted(): Promise<void> {
    const finished = `if [ "$(</proc/1/comm)" = sshd ]; then [ -e /run/sshd.pid ]
      else [[ $(timeout 60 systemctl is-system-running --wait) =~ running|degraded ]]; fi`;
    await eventually(() => $`${this.command(finished)}`, BOOT).catch((cause: unknown) => {
      throw new Error(`${this.name} did not boot:\n${readFileSync(`${this.folder}/console.log`, 'utf8')}`, { cause });
    });
  }
}
