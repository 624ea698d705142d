// One zone of firewalld with its services, for the rules that a playbook names.
import { namedFact, type Fact } from '../engine/fact.js';
import { addTo } from '../inventory/data.js';
import { sh } from '../ssh/script.js';
import { NO_FILE } from './files.js';
import { FIREWALLD_CALLS, portsOf, quotedStrings } from './firewalld.js';
import { linesOf, wordsOf } from './text.js';

export interface Openings {
  readonly ports: readonly string[];
  readonly services: readonly string[];
  readonly richRules: readonly string[];
}

export interface ZoneOpenings {
  readonly name: string;
  readonly acceptsAll: boolean;
  readonly live: Openings;
  readonly permanent: Openings;
}

const NO_ZONE = /INVALID_ZONE/;

function runningZone(name: string): Fact<ZoneOpenings | undefined> {
  const script = sh`set -e; ${FIREWALLD_CALLS}
    for list in getPorts getServices getRichRules; do call "$root" "$bus".zone $list s ${name}; done
    saved=$(saved_zone ${name})
    for list in getPorts getServices getRichRules getTarget; do call "$saved" "$bus".config.zone $list; done`;
  const openings = ([pairs = [], services = [], richRules = []]: string[][]): Openings => ({
    ports: portsOf(pairs),
    services,
    richRules,
  });
  return namedFact(
    `openings of the zone ${name}`,
    script,
    ({ code, stdout }) => {
      if (code !== 0) return undefined;
      const replies = linesOf(stdout).map(quotedStrings);
      return {
        name,
        acceptsAll: replies[6]?.[0] === 'ACCEPT',
        live: openings(replies),
        permanent: openings(replies.slice(3)),
      };
    },
    { absent: NO_ZONE, slow: true },
  );
}

function savedZone(name: string): Fact<ZoneOpenings | undefined> {
  return namedFact(
    `saved openings of the zone ${name}`,
    sh`firewall-offline-cmd --zone ${name} --list-all`,
    ({ code, stdout }) => {
      if (code !== 0) return undefined;
      const field = (key: string): string[] => wordsOf(new RegExp(`^ +${key}:(.*)`, 'm').exec(stdout)?.[1] ?? '');
      const richRules = [...stdout.matchAll(/^\s+(rule .*\S)/gm)].map(([, rule = '']) => rule);
      const openings = { ports: field('ports'), services: field('services'), richRules };
      return { name, acceptsAll: field('target').join() === 'ACCEPT', live: openings, permanent: openings };
    },
    { absent: NO_ZONE, slow: true },
  );
}

/** Undefined if there is no such zone. A stopped firewalld's live rules are those that it will start with. */
export function zoneOpenings(name: string, isRunning: boolean): Fact<ZoneOpenings | undefined> {
  return isRunning ? runningZone(name) : savedZone(name);
}

/** The ports of each service that firewalld knows, with those of the services that it includes. */
export const servicePorts: Fact<ReadonlyMap<string, string[]>> = namedFact(
  "firewalld's services",
  sh`grep -HoE '<(service|port|include)\b[^>]*' /usr/lib/firewalld/services/*.xml /etc/firewalld/services/*.xml`,
  ({ stdout }) => {
    const tags = new Map<string, string[]>();
    for (const [, name = '', tag = ''] of stdout.matchAll(/([^/\n]+)\.xml:<(.*)/g)) {
      // The owner's file comes later, and replaces the one that is shipped.
      if (tag.startsWith('service')) tags.set(name, []);
      else addTo(tags, name, tag);
    }
    const value = (tag: string, key: string): string => new RegExp(` ${key}=["']([^"']*)`).exec(tag)?.[1] ?? '';
    const portsIn = (name: string, above: readonly string[]): string[] =>
      (above.includes(name) ? [] : (tags.get(name) ?? [])).flatMap((tag) =>
        tag.startsWith('port')
          ? `${value(tag, 'port')}/${value(tag, 'protocol')}`
          : portsIn(value(tag, 'service'), [...above, name]),
      );
    return new Map([...tags.keys()].map((name) => [name, portsIn(name, [])]));
  },
  { absent: NO_FILE },
);
