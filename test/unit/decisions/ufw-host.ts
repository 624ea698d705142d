// A fake host's answers about ufw. The rule files are cut down from ufw 0.36's.
import { prints } from '../../support/fake-host.js';

export const AFTER_RULES = [
  '*filter',
  ':ufw-after-input - [0:0]',
  ':ufw-after-output - [0:0]',
  ':ufw-after-forward - [0:0]',
  '-A ufw-after-input -m addrtype --dst-type BROADCAST -j ufw-skip-to-policy-input',
  'COMMIT',
];
const BEFORE_RULES = [
  '-A ufw-before-input -i lo -j ACCEPT',
  '-A ufw-before-output -o lo -j ACCEPT',
  '-A ufw-before-input -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT',
  '-A ufw-before-input -m conntrack --ctstate INVALID -j ufw-logging-deny',
  '-A ufw-before-input -m conntrack --ctstate INVALID -j DROP',
  '-A ufw-before-forward -p icmp --icmp-type echo-request -j ACCEPT',
  '-A ufw-before-input -j ufw-not-local',
  '-A ufw-before-input -p udp -d 224.0.0.251 --dport 5353 -j ACCEPT',
];
const SETTINGS =
  'IPV6=yes\nKERNEL_IPV6=yes\nDEFAULT_INPUT_POLICY="DROP"\nDEFAULT_OUTPUT_POLICY="ACCEPT"\nDEFAULT_FORWARD_POLICY="DROP"';
const SERVICES =
  'ssh 22/tcp # SSH\nhttp 80/tcp www\nhttps 443/tcp\nhttps 443/udp\n\0[Nginx Full]\ntitle=Web\nports=80,443/tcp\n[CIFS]\nports=137,138/udp|139,445/tcp\n';

export interface UfwState {
  state?: 'active' | 'inactive' | 'stopped';
  settings?: string;
  sysctls?: string;
  user?: string[];
  user6?: string[];
  after?: string[];
  /** The kernel's rules, which are those of `after` by default. */
  live?: string[];
}

/** Changes to a host that give it ufw in place of firewalld. */
export function withUfw(ufw: UfwState = {}, facts = {}) {
  const { state = 'active', settings = '', sysctls = '', user = [], user6 = [], after = AFTER_RULES } = ufw;
  const live = state === 'active' ? [':ufw-user-input - [0:0]', ...(ufw.live ?? after)] : (ufw.live ?? []);
  const files = [BEFORE_RULES, user, after, user6, live].map((lines) => lines.join('\n'));
  const all = [`${SETTINGS}\nENABLED=${state === 'inactive' ? 'no' : 'yes'}\n${settings}`, sysctls, ...files];
  return {
    units: { 'ufw.service': 'running' as const, 'firewalld.service': undefined },
    facts: {
      "ufw's rules": prints(all.join('\0')),
      "ufw's services": prints(SERVICES),
      'firewall zone': undefined,
      'firewall set provision-nodes': undefined,
      'firewall set provision-control-planes': undefined,
      ...facts,
    },
  };
}
