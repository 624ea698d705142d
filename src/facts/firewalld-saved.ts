// What a stopped firewalld will start with.
import { namedFact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import type { BoundZone } from './firewalld.js';
import { routeQuestions, ROUTES_TO_STDIN } from './source-addresses.js';
import { linesOf, wordsOf } from './text.js';

export interface SavedZones {
  /** The zone of the NIC that holds the host's address. */
  readonly own: string;
  /** Every zone, with its saved settings as its live ones too. */
  readonly zones: readonly BoundZone[];
}

export function parseSavedZones(output: string): SavedZones {
  const [head = '', listing = ''] = output.split(/^---\n/m);
  const [[fallback = ''] = [], ...nics] = linesOf(head).map((line) => wordsOf(line));
  const found = listing.split(/^(?=\S)/m).flatMap((block) => {
    const [name] = wordsOf(block);
    const field = (key: string): string[] => wordsOf(new RegExp(`^ +${key}:(.*)`, 'm').exec(block)?.[1] ?? '');
    const richRules = [...block.matchAll(/^\s+(rule .*\S)/gm)].map(([, rule = '']) => rule);
    const settings = { sources: field('sources'), ports: field('ports'), richRules };
    return name ? { name, target: field('target').join(), interfaces: field('interfaces'), settings } : [];
  });
  const zoneOf = ([, nic = '', ofConnection]: readonly string[]): string =>
    found.find(({ name }) => name === ofConnection)?.name ??
    found.find(({ interfaces }) => interfaces.includes(nic))?.name ??
    fallback;
  const facing = nics.filter(([role]) => role === 'peer').map(zoneOf);
  return {
    own: zoneOf(nics.find(([role]) => role === 'own') ?? []),
    zones: found.map(({ name, target, settings }) => ({
      name,
      facesPeers: facing.includes(name),
      acceptsAll: target === 'ACCEPT',
      blocks: /DROP|REJECT/.test(target),
      live: settings,
      permanent: settings,
    })),
  };
}

/** NetworkManager keeps the zone of a NIC in its connection, and tells firewalld once that runs. */
export function savedZones(address: string, peers: readonly string[]): Fact<SavedZones> {
  const script = sh`
    set -e
    nics=$(${ROUTES_TO_STDIN} | sed -n 's/.* dev \([^ ]*\).*/\1/p' | sort -u)
    read -r _ own _ <<<"$(ip -o -4 address show to ${address})"
    zone_of() {
      uuid=$(nmcli -t -f DEVICE,UUID connection show --active 2>/dev/null | grep "^$1:" | cut -d: -f2)
      if [ -n "$uuid" ]; then nmcli -g connection.zone connection show uuid "$uuid"
      else sed -n 's/^ZONE=//p' "/etc/sysconfig/network-scripts/ifcfg-$1" 2>/dev/null | tr -d "\"'"; fi
    }
    firewall-offline-cmd --get-default-zone
    [ -z "$own" ] || echo own "$own" "$(zone_of "$own")"
    for nic in $nics; do [ "$nic" = lo ] || echo peer "$nic" "$(zone_of "$nic")"; done
    echo ---
    firewall-offline-cmd --list-all-zones`;
  const options = { slow: true, stdin: routeQuestions(peers) };
  return namedFact('saved firewall zones', script, ({ stdout }) => parseSavedZones(stdout), options);
}
