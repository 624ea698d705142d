import { forbiddenModules } from '../../../cluster/forbidden-modules.js';
import type { CheckContext } from '../../../engine/context.js';
import { namedFact, type Fact } from '../../../engine/fact.js';
import { liveSysctl } from '../../../facts/sysctl.js';
import { kernel } from '../../../facts/system.js';
import { hostPlatform } from '../../../platform/index.js';
import { sh } from '../../../ssh/script.js';

/** The enforcer has nftables queue packets to it. Without these it logs an error, stays Ready and enforces nothing. */
const MODULES = { nft_queue: 'CONFIG_NFT_QUEUE', nfnetlink_queue: 'CONFIG_NETFILTER_NETLINK_QUEUE' };
const OTHERWISE = 'or set `addons.networkPolicy: false` to leave NetworkPolicies without effect';

/** `active`: loaded or built in. `missing`: the kernel was built with it, but its file is not installed. */
type Support = 'active' | 'loadable' | 'missing' | 'unsupported' | 'unknown';

function supportFor(module: string, option: string): Fact<Support> {
  const script = sh`
    folder=/lib/modules/$(uname -r)
    lists() { grep -qsE ${`^[^:]*/${module}\\.ko`} "$folder/$1"; }
    if [ -d /sys/module/${module} ] || lists modules.builtin; then echo active
    elif lists modules.dep; then echo loadable
    else
      config=$(cat "$folder/config" "/boot/config-$(uname -r)" 2>/dev/null; gzip -dc /proc/config.gz 2>/dev/null)
      if grep -qx ${`${option}=y`} <<<"$config"; then echo active
      elif grep -qx ${`${option}=m`} <<<"$config"; then echo missing
      elif [ -n "$config" ]; then echo unsupported
      elif [ -s "$folder/modules.dep" ]; then echo missing
      else echo unknown; fi
    fi`;
  return namedFact(`kernel support for ${module}`, script, ({ stdout }) => stdout.trim() as Support);
}

/** Why the enforcer could not work on this host. */
export async function kernelProblems(context: CheckContext): Promise<string[]> {
  const { read, warn } = context;
  const [{ release }, locked, forbidden, states] = await Promise.all([
    read(kernel),
    read(liveSysctl('kernel.modules_disabled')),
    forbiddenModules(context, Object.keys(MODULES)),
    Promise.all(Object.entries(MODULES).map(([module, option]) => read(supportFor(module, option)))),
  ]);
  const those = (...wanted: Support[]): string[] =>
    Object.keys(MODULES).filter((_, index) => wanted.includes(states[index] ?? 'unknown'));
  if (those('unknown').length > 0) {
    warn(`cannot tell whether kernel ${release} can enforce NetworkPolicies; \`provision verify\` tests it`);
  }
  // Where the netfilter modules are a package of their own, this run installs it.
  const comeLater =
    those('missing').length > 0 && (await (await hostPlatform(context)).netfilterModules(context)).length > 0;
  const lacking = comeLater ? those('unsupported') : those('unsupported', 'missing');
  const needs = 'which the enforcer of NetworkPolicies needs';
  return [
    ...(lacking.length > 0
      ? [`kernel ${release} lacks ${lacking.join(' and ')}, ${needs}; install its modules or boot another kernel`]
      : []),
    ...(locked === '1' && those('loadable').length > 0
      ? [`kernel.modules_disabled keeps out ${those('loadable').join(' and ')}, ${needs}; unset it and reboot`]
      : []),
    ...forbidden.map(
      ({ path, module, line }) => `${path} forbids the kernel module ${module}, ${needs}; remove the line \`${line}\``,
    ),
  ].map((problem) => `${problem}, ${OTHERWISE}`);
}
