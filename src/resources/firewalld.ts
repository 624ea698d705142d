import type { Change, Resource } from '../engine/task.js';
import { FIREWALLD_CALLS, liveIpset, type ZoneSettings } from '../facts/firewalld.js';
import { lines, sh, type Script } from '../ssh/script.js';
import { group } from './compose.js';
import { file } from './file.js';
import { reloadFirewalld } from './firewall-reload.js';
import { isDormant, setFile, zonesOf, zoneToTrust, type Zone } from './firewall-zones.js';
import type { FirewallSpec, PeerPort } from './firewall.js';

function richRule(peer: PeerPort): string {
  if ('protocol' in peer) return `rule source ipset="${peer.from}" protocol value="${peer.protocol}" accept`;
  const [number, protocol] = peer.port.split('/');
  return `rule source ipset="${peer.from}" port port="${number}" protocol="${protocol}" accept`;
}

/** Whether an open port or range, such as `6000-7000/tcp`, holds all of another. */
export function coversPort(open: string, wanted: string): boolean {
  const parts = (text: string): [first: number, last: number, protocol?: string] => {
    const [, first, last = first, protocol] = /^(\d+)(?:-(\d+))?\/(\w+)$/.exec(text) ?? [];
    return [Number(first), Number(last), protocol];
  };
  const [outer, inner] = [parts(open), parts(wanted)];
  return outer[2] === inner[2] && outer[0] <= inner[0] && inner[1] <= outer[1];
}

export interface ZoneRule {
  readonly zone: { readonly name: string };
  readonly kind: 'Port' | 'RichRule' | 'Source' | 'Service';
  readonly value: string;
}

interface Rule extends ZoneRule {
  readonly zone: Zone;
  readonly kind: keyof typeof LISTS;
  readonly text: string;
  readonly exposes?: string;
}

const LISTS = { Port: 'ports', RichRule: 'richRules', Source: 'sources' } as const;

/**
 * Rules in each zone that the peers' traffic meets, live and permanent, without a reload. Rules that it does not name
 * are left alone, and so is a host whose firewalld is off, now and at boot.
 */
export function firewalldRules(spec: FirewallSpec): Resource {
  const { publicPorts = {}, peerPorts = [], trustedSources = [], state = 'present' } = spec;
  const adding = state === 'present';
  // A range that covers a port opens it. It is someone else's, so the port is never cut out of it.
  const differs = ({ kind, value }: Rule, settings: ZoneSettings): boolean =>
    kind === 'Port' && adding
      ? !settings.ports.some((open) => coversPort(open, value))
      : settings[LISTS[kind]].includes(value) !== adding;

  return async (context) => {
    const zones = await zonesOf(context, spec.peers);
    if (!zones) return [];
    const portRules = zones.ofPeers.flatMap((zone, index): Rule[] => {
      const place = index > 0 ? ` (zone ${zone.name})` : '';
      const from = zone.blocks ? spec.peerSet : undefined;
      const narrowed = from ? Object.keys(publicPorts).map((port) => ({ port, from })) : [];
      return [
        ...Object.entries(zone.blocks ? {} : publicPorts).map(([port, use]): Rule => {
          const exposes = adding ? `${context.host.address}:${port} (${use})` : undefined;
          return { zone, kind: 'Port', value: port, text: `${port} from anywhere${place}`, exposes };
        }),
        ...[...narrowed, ...peerPorts].map((peer): Rule => {
          const text = `${'port' in peer ? peer.port : peer.protocol} from ${peer.from}${place}`;
          return { zone, kind: 'RichRule', value: richRule(peer), text };
        }),
      ];
    });
    const sourceRules = trustedSources.flatMap((value) => {
      const homes = adding ? zoneToTrust(zones, value) : [zones.trusted, zones.first];
      return homes.map((zone): Rule => ({ zone, kind: 'Source', value, text: `everything from ${value}` }));
    });
    const dueIn = (where: 'live' | 'permanent'): Rule[] =>
      [...portRules, ...sourceRules].filter((rule) => differs(rule, rule.zone[where]));
    const [permanent, live] = [dueIn('permanent'), dueIn('live')];
    const due = [...portRules, ...sourceRules].filter((rule) => permanent.includes(rule) || live.includes(rule));
    if (due.length === 0) return [];

    const script = ruleScript({ permanent, live }, adding, zones.isRunning);
    const place = zones.isRunning ? 'firewalld' : 'the saved rules of firewalld, which starts at boot';
    const summary = `${adding ? 'allow' : 'stop allowing'} ${due.map(({ text }) => text).join(', ')} in ${place}`;
    const exposes = [...new Set(due.flatMap((rule) => rule.exposes ?? []))];
    return [{ summary, exposes, apply: ({ run }) => run(script) }];
  };
}

/** Adds or removes rules without a reload. Of a stopped firewalld, only the saved rules change. */
export function ruleScript(
  due: Record<'live' | 'permanent', readonly ZoneRule[]>,
  adding: boolean,
  isRunning: boolean,
): Script {
  const verb = adding ? 'add' : 'remove';
  if (!isRunning) return lines(offlineCalls(due.permanent, verb));
  const calls = (rules: readonly ZoneRule[], call: typeof liveCall): Script[] =>
    rules.map(({ zone, kind, value }) => call(zone.name, verb + kind, kind === 'Port' ? value.split('/') : [value]));
  return lines([FIREWALLD_CALLS, ...calls(due.permanent, permanentCall), ...calls(due.live, liveCall)]);
}

const OPTIONS = { Port: 'port', RichRule: 'rich-rule', Source: 'source', Service: 'service' } as const;

/** The program is slow to start, and takes rules of one kind for one zone at a time. */
function offlineCalls(rules: readonly ZoneRule[], verb: string): Script[] {
  const alike = (a: ZoneRule, b: ZoneRule): boolean => a.zone.name === b.zone.name && a.kind === b.kind;
  return rules
    .filter((rule) => rules.find((other) => alike(rule, other)) === rule)
    .map((first) => {
      const options = rules
        .filter((rule) => alike(rule, first))
        .map(({ kind, value }) => `--${verb}-${OPTIONS[kind]}=${value}`)
        // Its plain --remove-service is an old option that takes no zone.
        .map((option) => option.replace(/^--remove-service=/, '--remove-service-from-zone='));
      return sh`firewall-offline-cmd --zone ${first.zone.name} ${options}`;
    });
}

function permanentCall(zone: string, method: string, values: readonly string[]): Script {
  return sh`call "$(saved_zone ${zone})" "$bus".config.zone ${method} ${'s'.repeat(values.length)} ${values}`;
}

function liveCall(zone: string, method: string, values: readonly string[]): Script {
  // These also take the rule's lifetime, where 0 is no limit.
  const timed = ['addPort', 'addRichRule', 'addService'].includes(method);
  const types = 's'.repeat(values.length + 1) + (timed ? 'i' : '');
  return sh`call "$root" "$bus".zone ${method} ${types} ${zone} ${values} ${timed ? [0] : []}`;
}

/** Named sets of IPv4 addresses for firewalld, so that a new peer changes one entry and no rule. */
export function firewalldSets(sets: Readonly<Record<string, readonly string[]>>): Resource {
  const saved = Object.entries(sets).map(([name, addresses]) => {
    const entries = addresses.map((address) => `  <entry>${address}</entry>\n`).join('');
    const content = `<?xml version="1.0" encoding="utf-8"?>\n<ipset type="hash:ip">\n${entries}</ipset>\n`;
    return file({ path: setFile(name), content });
  });

  const loaded: Resource = async (context) => {
    const [dormant, ...changes] = await Promise.all([
      isDormant(context),
      ...Object.entries(sets).map(async ([name, addresses]) => {
        const live = await context.read(liveIpset(name));
        return live && entryChanges(name, live, addresses);
      }),
    ]);
    if (dormant) return [];
    if (changes.every((change) => change !== undefined)) return changes.flat();
    const summary = 'reload firewalld to load the address sets, keeping its running rules';
    return [{ summary, apply: (host) => reloadFirewalld(host, { ipset: Object.keys(sets) }) }];
  };
  return group([...saved, loaded]);
}

function entryChanges(name: string, live: readonly string[], wanted: readonly string[]): Change[] {
  const step = (verb: string, word: string, addresses: readonly string[], known: ReadonlySet<string>): Change[] => {
    const due = addresses.filter((address) => !known.has(address));
    const calls = due.map((address) => sh`call "$root" "$bus".ipset ${verb}Entry ss ${name} ${address}`);
    const summary = `${verb} ${due.join(', ')} ${word} ${name}`;
    return due.length > 0 ? [{ summary, apply: ({ run }) => run(lines([FIREWALLD_CALLS, ...calls])) }] : [];
  };
  return [...step('add', 'to', wanted, new Set(live)), ...step('remove', 'from', live, new Set(wanted))];
}
