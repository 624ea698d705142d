import { StepError } from '../engine/errors.js';
import type { Fact } from '../engine/fact.js';
import type { Resource } from '../engine/task.js';
import { NO_FILE } from '../facts/files.js';
import { smallFact } from '../facts/small.js';
import { sh, type Script } from '../ssh/script.js';
import { group } from './compose.js';
import { file, MANAGED_NOTE } from './file.js';

// A module that is built into the kernel may have no entry in /sys/module, so what it provides counts too.
const EVIDENCE: Partial<Record<string, Script>> = {
  br_netfilter: sh`[ -d /proc/sys/net/bridge ]`,
  overlay: sh`grep -qw overlay /proc/filesystems`,
};

function moduleLoaded(name: string): Fact<boolean> {
  const builtIn = sh`grep -qF ${`/${name}.ko`} "/lib/modules/$(uname -r)/modules.builtin"`;
  const script = sh`[ -d ${`/sys/module/${name.replaceAll('-', '_')}`} ] || ${EVIDENCE[name] ?? builtIn}`;
  return smallFact(`module ${name}`, script, ({ code }) => code === 0, { codes: [0, 1], absent: NO_FILE });
}

/** Modules that are loaded now and at every boot. */
export function kernelModules(name: string, modules: readonly string[]): Resource {
  return (context) => {
    const odd = [name, ...modules].find((word) => !/^\w[\w.-]*$/.test(word));
    if (odd !== undefined) throw new StepError(`${JSON.stringify(odd)} cannot name a kernel module or its file`);
    const content = [`# ${MANAGED_NOTE}`, ...modules, ''].join('\n');
    const atBoot = file({ path: `/etc/modules-load.d/provision-${name}.conf`, content });
    return group([atBoot, ...modules.map(loaded)])(context);
  };
}

function loaded(module: string): Resource {
  return async ({ read }) => {
    if (await read(moduleLoaded(module))) return [];
    const hint =
      'Look for a line in /etc/modprobe.d that forbids it. If an update took the running kernel away, reboot.';
    return [{ summary: `load ${module}`, apply: ({ run }) => run(sh`modprobe ${module}`, { hint }) }];
  };
}
