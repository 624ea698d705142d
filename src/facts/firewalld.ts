import { namedFact, type Fact } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';
import { routeQuestions, ROUTES_TO_STDIN } from './source-addresses.js';
import { linesOf } from './text.js';
import { requireActive, STOPPED } from './units.js';

/** firewall-cmd takes about half a second to start, and busctl reaches the same daemon in milliseconds. */
export const FIREWALLD_CALLS: Script = sh`
  bus=org.fedoraproject.FirewallD1 root=/org/fedoraproject/FirewallD1
  call() { busctl --auto-start=no call "$bus" "$@"; }
  text() { local reply; reply=$(call "$@") || return; reply=\${reply#*\"}; echo "\${reply%\"}"; }
  saved_zone() { text "$root"/config "$bus".config getZoneByName s "$1"; }`;

const REPLIES_A_ZONE = 7;

/** systemd is asked only after a call has failed, which saves a process where firewalld runs. */
const UNLESS_STOPPED = sh`on_exit() { [ $? = 0 ] || { ${requireActive('firewalld')}; exit 1; }; }; trap on_exit EXIT; set -e`;

function firewallFact<T>(
  name: string,
  script: Script,
  parse: (replies: string[][]) => T,
  stdin?: string,
): Fact<T | undefined> {
  return namedFact(
    name,
    sh`${UNLESS_STOPPED}; ${FIREWALLD_CALLS}; ${script}`,
    ({ code, stdout }) => (code === 0 ? parse(linesOf(stdout).map(quotedStrings)) : undefined),
    { codes: [0, STOPPED], absent: /INVALID_IPSET/, slow: true, buffered: true, stdin },
  );
}

export function quotedStrings(reply: string): string[] {
  return [...reply.matchAll(/"((?:\\.|[^"\\])*)"/g)].map(([, text = '']) => text.replace(/\\(["'\\])/g, '$1'));
}

export function portsOf(pairs: readonly string[]): string[] {
  return pairs.flatMap((port, index) => (index % 2 === 0 ? `${port}/${pairs[index + 1]}` : []));
}

interface ZoneRules {
  /** Such as `6443/tcp` or `6000-7000/tcp`. */
  readonly ports: readonly string[];
  readonly richRules: readonly string[];
}

export interface FirewallSettings extends ZoneRules {
  readonly trustedSources: readonly string[];
}

export interface FirewallZone {
  readonly name: string;
  readonly live: FirewallSettings;
  readonly permanent: FirewallSettings;
}

/** The zone of the NIC that holds `address`. Undefined when firewalld is not running. */
export function firewallZone(address: string): Fact<FirewallZone | undefined> {
  const script = sh`
    found=$(ip -o -4 address show to ${address})
    read -r _ nic _ <<<"$found"
    zone=$([ -z "$nic" ] || text "$root" "$bus".zone getZoneOfInterface s "$nic")
    [ -n "$zone" ] || zone=$(text "$root" "$bus" getDefaultZone)
    echo "\"$zone\""
    call "$root" "$bus".zone getPorts s "$zone"
    call "$root" "$bus".zone getRichRules s "$zone"
    call "$root" "$bus".zone getSources s trusted
    saved=$(saved_zone "$zone")
    call "$saved" "$bus".config.zone getPorts
    call "$saved" "$bus".config.zone getRichRules
    call "$(saved_zone trusted)" "$bus".config.zone getSources`;
  const settings = ([pairs = [], richRules = [], trustedSources = []]: string[][]): FirewallSettings => ({
    ports: portsOf(pairs),
    richRules,
    trustedSources,
  });
  return firewallFact('firewall zone', script, ([name = [], ...replies]) => ({
    name: name.join(),
    live: settings(replies.slice(0, 3)),
    permanent: settings(replies.slice(3)),
  }));
}

export interface ZoneSettings extends ZoneRules {
  /** Addresses, ranges, MAC addresses and `ipset:NAME`. */
  readonly sources: readonly string[];
}

export interface BoundZone {
  readonly name: string;
  /** It holds a NIC that leads to a peer, now or after the next boot. */
  readonly facesPeers: boolean;
  readonly acceptsAll: boolean;
  /** Its target is to drop or reject, as that of a block list is. */
  readonly blocks: boolean;
  readonly live: ZoneSettings;
  readonly permanent: ZoneSettings;
}

/**
 * The zones beside `trusted` that could get the traffic of these peers in place of the zone of `address`: those with
 * sources, and those of other NICs. Most hosts have none. Undefined when firewalld is not running.
 */
export function boundZones(address: string, peers: readonly string[]): Fact<BoundZone[] | undefined> {
  const script = sh`
    nics=$(${ROUTES_TO_STDIN} | sed -n 's/.* dev \([^ ]*\).*/\1/p' | sort -u)
    read -r _ own _ <<<"$(ip -o -4 address show to ${address})"
    facing=$(for nic in $nics; do
      [ "$nic" != lo ] || continue
      text "$root"/config "$bus".config getZoneOfInterface s "$nic"
      [ "$nic" != "$own" ] || continue
      text "$root" "$bus".zone getZoneOfInterface s "$nic" | grep . || text "$root" "$bus" getDefaultZone
    done)
    active=$(call "$root" "$bus".zone getActiveZones)
    live=$(grep -oE '"[^"]+" [12]( "interfaces" [0-9]+( "[^"]+")*)? "sources" [1-9]' <<<"$active" | cut -d'"' -f2)
    saved=$(for file in /etc/firewalld/zones/*.xml; do
      ! sed '/<rule.*<\/rule>/d; /<rule/,/<\/rule>/d' "$file" 2>/dev/null | grep -q '<source ' || basename "$file" .xml
    done)
    for zone in $(printf '%s\n' "$facing" "$live" "$saved" | sort -u); do
      [ "$zone" != trusted ] || continue
      # A zone whose file is newer than the last reload is not known yet.
      sources=$(call "$root" "$bus".zone getSources s "$zone" 2>/dev/null) || continue
      path=$(saved_zone "$zone")
      echo "\"$zone\" \"$(grep -cFx -- "$zone" <<<"$facing")\" $(call "$path" "$bus".config.zone getTarget)"
      echo "$sources"
      for list in getPorts getRichRules; do call "$root" "$bus".zone $list s "$zone"; done
      for list in getSources getPorts getRichRules; do call "$path" "$bus".config.zone $list; done
    done`;
  const settings = ([sources = [], pairs = [], richRules = []]: string[][]): ZoneSettings => ({
    sources,
    ports: portsOf(pairs),
    richRules,
  });
  const parse = (replies: string[][]): BoundZone[] =>
    replies.flatMap(([name = '', facing, target], index) => {
      if (index % REPLIES_A_ZONE !== 0) return [];
      const [live, permanent] = [settings(replies.slice(index + 1)), settings(replies.slice(index + 4))];
      const [acceptsAll, blocks] = [target === 'ACCEPT', /DROP|REJECT/.test(target ?? '')];
      return { name, facesPeers: facing !== '0', acceptsAll, blocks, live, permanent };
    });
  return firewallFact('other firewall zones', script, parse, routeQuestions(peers));
}

/** The addresses in a set that firewalld has loaded. Undefined when it has no such set, or is not running. */
export function liveIpset(name: string): Fact<string[] | undefined> {
  const script = sh`call "$root" "$bus".ipset getEntries s ${name}`;
  return firewallFact(`firewall set ${name}`, script, ([entries = []]) => entries);
}
