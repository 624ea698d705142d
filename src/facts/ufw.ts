// ufw is a slow Python program, and its status shows only a part of its rules. So its files and the kernel are read.
import type { HostReader } from '../engine/context.js';
import { namedFact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { assignments, linesOf } from './text.js';
import { unitState } from './units.js';

export const AFTER_RULES = '/etc/ufw/after.rules';
export const UFW_SYSCTLS = '/etc/ufw/sysctl.conf';

export type Hook = 'input' | 'output' | 'forward';

export interface Ufw {
  /** The kernel has its rules now. */
  readonly isActive: boolean;
  /** `ufw enable` has been run, which is also so while its service is stopped. */
  readonly isEnabled: boolean;
  /** It filters now, or will after the next boot. */
  readonly isOn: boolean;
  readonly hasIpv6: boolean;
  readonly deniesByDefault: Readonly<Record<Hook, boolean>>;
  /** Each start of ufw switches the kernel's forwarding off. */
  readonly stopsForwarding: boolean;
  /** The lines of its rule files, which it loads in this order. */
  readonly before: readonly string[];
  readonly user: readonly string[];
  readonly after: readonly string[];
  readonly user6: readonly string[];
  /** The kernel's filter table, in the same format. */
  readonly live: readonly string[];
}

const NOT_INSTALLED = 3;

function parseUfw(stdout: string): Omit<Ufw, 'isOn'> {
  const [settings = '', sysctls = '', ...tables] = stdout.split('\0');
  const [before = [], user = [], after = [], user6 = [], live = []] = tables.map((text) =>
    linesOf(text).map((line) => line.trim()),
  );
  const values = assignments(settings.replace(/[ \t]#.*/g, ''));
  const is = (key: string, value: string): boolean => values[key]?.toLowerCase() === value;
  const denies = (chain: string): boolean => !is(`DEFAULT_${chain}_POLICY`, 'accept');
  return {
    isActive: live.some((line) => line.startsWith(':ufw-user-input ')),
    isEnabled: is('ENABLED', 'yes'),
    hasIpv6: is('IPV6', 'yes') && is('KERNEL_IPV6', 'yes'),
    deniesByDefault: { input: denies('INPUT'), output: denies('OUTPUT'), forward: denies('FORWARD') },
    stopsForwarding: [...sysctls.matchAll(/^\s*net[./]ipv4[./]ip_forward\s*=\s*(\d)/gm)].at(-1)?.[1] === '0',
    ...{ before, user, after, user6, live },
  };
}

/** A package that was removed but not purged leaves its files and an init script behind. */
const ufwRules: Fact<Omit<Ufw, 'isOn'> | undefined> = namedFact(
  "ufw's rules",
  sh`
    type -P ufw >/dev/null || exit ${NOT_INSTALLED}
    set -e
    cat /etc/default/ufw; echo; cat /etc/ufw/ufw.conf; echo
    [ ! -d /proc/sys/net/ipv6 ] || echo KERNEL_IPV6=yes
    for file in ${UFW_SYSCTLS} /etc/ufw/before.rules /etc/ufw/user.rules ${AFTER_RULES} /etc/ufw/user6.rules; do
      printf '\0'
      [ ! -e "$file" ] || cat "$file"
    done
    printf '\0'
    iptables-save -t filter`,
  ({ code, stdout }) => (code === NOT_INSTALLED ? undefined : parseUfw(stdout)),
  { codes: [0, NOT_INSTALLED], absent: /not supported|Table does not exist/i },
);

/** Undefined if ufw is not installed. Its unit is asked first, as that costs a host without it no command. */
export async function ufwOf({ read }: HostReader): Promise<Ufw | undefined> {
  const { exists, atBoot } = await read(unitState('ufw.service'));
  const found = exists ? await read(ufwRules) : undefined;
  return found && { ...found, isOn: found.isActive || (found.isEnabled && atBoot === 'enabled') };
}
