import { fact, type Fact } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';

// A module that is built into the kernel may have no entry in /sys/module, so what it provides counts too.
const EVIDENCE: Partial<Record<string, Script>> = {
  br_netfilter: sh`[ -d /proc/sys/net/bridge ]`,
  overlay: sh`grep -qw overlay /proc/filesystems`,
};

export function moduleLoaded(name: string): Fact<boolean> {
  const builtIn = sh`grep -qsF ${`/${name}.ko`} "/lib/modules/$(uname -r)/modules.builtin"`;
  const script = sh`[ -d ${`/sys/module/${name.replaceAll('-', '_')}`} ] || ${EVIDENCE[name] ?? builtIn}`;
  return fact(script, ({ code }) => code === 0);
}
