import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { eventually } from '../../../lab/eventually.js';
import { Host } from '../../../lab/host/host.js';
import { addHosts, removeHosts } from '../../../lab/host/hosts.js';
import { type Os, parseOs } from '../../../lab/host/os-release.js';
import { type Settings, writeInventory } from '../../../lab/inventory.js';
import { statePath } from '../../../lab/paths.js';
import { run, type RunOptions } from './process.js';
import { scratchFolder } from './scratch.js';

/** The private key that logs in to every host, as `lab` (passwordless sudo) or as `root`. */
export const sshKey = statePath('id_ed25519');

/** The certificate of the CA that hosts trust. */
export const caFile = statePath('ca.crt');

export class LabHost extends Host {
  /** Runs a bash script as root, without SSH. A failure is a result, not an error. */
  run(script: string, options?: RunOptions) {
    return run(this.command(script), options);
  }

  /** Runs a bash script as root under `set -e`, and returns its trimmed stdout. A failure is an error. */
  async sh(script: string, options?: RunOptions) {
    const { code, stdout, output } = await this.run(`set -e\n${script}`, options);
    if (code !== 0) throw new Error(`${this.name}: exit ${code} from: ${script}\n${output}`);
    return stdout.trim();
  }

  /** Runs `script` the moment that a shell condition holds. The host itself watches, as a look from outside comes late. */
  async once(condition: string, script: string) {
    await this.sh(`until ${condition}; do [ $SECONDS -lt 480 ]; sleep 0.1; done\n${script}`);
  }

  /** Stops the shim of the pod that has run longest, so that containerd gets no answer from it. Returns its process id. */
  jamPod() {
    const script = `shim=$(pgrep -of '^[^ ]*containerd-shim[^ ]* -namespace k8s.io'); kill -STOP $shim; echo $shim`;
    return eventually(() => this.sh(script));
  }

  async write(path: string, content: string | Uint8Array, mode = '644') {
    await this.sh(`install -D -m ${mode} /dev/stdin '${path.replaceAll("'", `'\\''`)}'`, { input: content });
  }

  /** Runs kubectl as the cluster's administrator. The host must be a control plane. */
  kubectl(args: string, options?: RunOptions) {
    return this.sh(`kubectl --kubeconfig /etc/kubernetes/admin.conf ${args}`, options);
  }
}

export interface HostOptions {
  /** Such as 'debian:13'. A list gives each host its own. */
  os?: Os | string | string[];
}

/** Boots bare hosts PREFIX1..PREFIXn, replacing leftovers of those names. The caller removes them. */
export async function startHosts(prefix: string, count: number, { os }: HostOptions = {}) {
  const names = Array.from({ length: count }, (_, index) => `${prefix}${index + 1}`);
  const systems = Array.isArray(os) ? os.map(parseOs) : typeof os === 'string' ? parseOs(os) : os;
  return (await addHosts(names, systems)).map((host) => new LabHost(host.name, host.slot));
}

/** Hosts for a file or a `describe`. The array is filled before its first test, and the hosts go after its last. */
export function useHosts(prefix: string, count: number, options?: HostOptions) {
  const hosts: LabHost[] = [];
  beforeAll(async () => {
    hosts.push(...(await startHosts(prefix, count, options)));
  });
  afterAll(async () => {
    if (!process.env.PROVISION_LAB_KEEP) await removeHosts(hosts);
  });
  return hosts;
}

/**
 * Writes the lab's usual inventory for these hosts, with `overrides` merged in, and returns its path.
 * Pass that path as `file` to write it again with the same Db2 password.
 */
export function inventoryFor(hosts: Host[], overrides?: Settings, file = join(scratchFolder(), 'inventory.yml')) {
  return writeInventory(file, hosts, overrides);
}
