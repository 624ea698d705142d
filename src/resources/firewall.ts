import type { Change, Resource } from '../engine/task.js';
import { firewallZone, liveIpset, type FirewallSettings } from '../facts/firewalld.js';
import { lines, sh, type Script } from '../ssh/script.js';
import { group } from './compose.js';
import { file } from './file.js';

/** A port such as `2379-2380/tcp`, or a whole IP protocol such as `vrrp`, and the address set that may reach it. */
export type PeerPort = ({ readonly port: string } | { readonly protocol: string }) & { readonly from: string };

export interface FirewallWish {
  /** Open to all, each with what listens there. */
  readonly publicPorts?: Readonly<Record<string, string>>;
  readonly peerPorts?: readonly PeerPort[];
  readonly trustedSources?: readonly string[];
  readonly state?: 'present' | 'absent';
}

function richRule(peer: PeerPort): string {
  if ('protocol' in peer) return `rule source ipset="${peer.from}" protocol value="${peer.protocol}" accept`;
  const [number, protocol] = peer.port.split('/');
  return `rule source ipset="${peer.from}" port port="${number}" protocol="${protocol}" accept`;
}

/**
 * Rules in the zone of the host's node address, live and permanent, without a reload. Rules that it does not name
 * are left alone, and so is a host whose firewalld is off.
 */
export function firewallRules(wish: FirewallWish): Resource {
  const { publicPorts = {}, peerPorts = [], trustedSources = [], state = 'present' } = wish;
  const adding = state === 'present';
  const rule = (kind: string, list: keyof FirewallSettings, value: string, text: string, exposes?: string): Rule => ({
    option: `--${adding ? 'add' : 'remove'}-${kind}=${value}`,
    differs: (settings) => settings[list].includes(value) !== adding,
    list,
    text,
    exposes: adding ? exposes : undefined,
  });
  const rules = [
    ...Object.entries(publicPorts).map(([port, use]) =>
      rule('port', 'ports', port, `${port} from anywhere`, `${port} (${use})`),
    ),
    ...peerPorts.map((peer) =>
      rule('rich-rule', 'richRules', richRule(peer), `${'port' in peer ? peer.port : peer.protocol} from ${peer.from}`),
    ),
    ...trustedSources.map((source) => rule('source', 'trustedSources', source, `everything from ${source}`)),
  ];

  return async ({ read, host }) => {
    const zone = await read(firewallZone(host.address));
    const due = rules.filter(({ differs }) => zone && (differs(zone.live) || differs(zone.permanent)));
    if (!zone || due.length === 0) return [];
    // firewall-cmd takes one kind of rule a call.
    const commands = (settings: FirewallSettings, flags: string[]): Script[] =>
      [...new Set(due.map(({ list }) => list))].flatMap((list) => {
        const options = due.filter((item) => item.list === list && item.differs(settings)).map((item) => item.option);
        const target = list === 'trustedSources' ? 'trusted' : zone.name;
        return options.length > 0 ? sh`firewall-cmd ${flags} --zone=${target} ${options}` : [];
      });
    return [
      {
        summary: `${adding ? 'allow' : 'stop allowing'} ${due.map(({ text }) => text).join(', ')} in firewalld`,
        exposes: due.flatMap(({ exposes }) => (exposes ? `${host.address}:${exposes}` : [])),
        apply: ({ run }) => run(lines([...commands(zone.permanent, ['--permanent']), ...commands(zone.live, [])])),
      },
    ];
  };
}

interface Rule {
  readonly option: string;
  readonly differs: (settings: FirewallSettings) => boolean;
  readonly list: keyof FirewallSettings;
  readonly text: string;
  readonly exposes?: string;
}

export function addressSetPath(name: string): string {
  return `/etc/firewalld/ipsets/${name}.xml`;
}

/** Named sets of IPv4 addresses for a running firewalld, so that a new peer changes one entry and no rule. */
export function addressSets(sets: Readonly<Record<string, readonly string[]>>): Resource {
  const saved = Object.entries(sets).map(([name, addresses]) => {
    const entries = addresses.map((address) => `  <entry>${address}</entry>\n`).join('');
    const content = `<?xml version="1.0" encoding="utf-8"?>\n<ipset type="hash:ip">\n${entries}</ipset>\n`;
    return file({ path: addressSetPath(name), content });
  });

  const loaded: Resource = async ({ read }) => {
    const changes = await Promise.all(
      Object.entries(sets).map(async ([name, addresses]) => {
        const live = await read(liveIpset(name));
        return live && entryChanges(name, live, addresses);
      }),
    );
    if (changes.every((change) => change !== undefined)) return changes.flat();
    const summary = 'reload firewalld to load the address sets (it drops rules that were never made permanent)';
    return [{ summary, apply: ({ run }) => run(sh`firewall-cmd --reload`) }];
  };
  return group([...saved, loaded]);
}

function entryChanges(name: string, live: readonly string[], wanted: readonly string[]): Change[] {
  const step = (verb: string, word: string, addresses: readonly string[], known: ReadonlySet<string>): Change[] => {
    const due = addresses.filter((address) => !known.has(address));
    const script = sh`firewall-cmd --ipset=${name} ${due.map((address) => `--${verb}-entry=${address}`)}`;
    return due.length > 0
      ? [{ summary: `${verb} ${due.join(', ')} ${word} ${name}`, apply: ({ run }) => run(script) }]
      : [];
  };
  return [...step('add', 'to', wanted, new Set(live)), ...step('remove', 'from', live, new Set(wanted))];
}
