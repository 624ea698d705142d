// The ports and services that a playbook opens or closes in firewalld.
import { isIPv6 } from 'node:net';
import ipaddr from 'ipaddr.js';
import type { CheckContext } from '../engine/context.js';
import { Refusal, StepError } from '../engine/errors.js';
import { servicePorts, zoneOpenings, type Openings, type ZoneOpenings } from '../facts/firewalld-zone.js';
import { firewallZone } from '../facts/firewalld.js';
import { ownConnection } from '../facts/login.js';
import { listeners } from '../facts/network.js';
import { contains, overlaps } from '../inventory/addresses.js';
import type { OpeningsEdit, OpeningsSpec } from './firewall-openings.js';
import { zonesOf, type Zones } from './firewall-zones.js';
import { coversPort, ruleScript, type ZoneRule } from './firewalld.js';

/** One thing that a zone lets in. */
interface Opening extends Omit<ZoneRule, 'zone'> {
  readonly port?: string;
  readonly service?: string;
  readonly from?: string;
}

type Where = 'live' | 'permanent';
type Services = ReadonlyMap<string, readonly string[]>;
type Rule = Opening & { readonly zone: ZoneOpenings };

const WHERE = ['live', 'permanent'] as const;
const PLAIN_RULE =
  /^rule(?: family="\w+")?(?: source address="(?<from>[^"]+)")? (?:service name="(?<service>[^"]+)"|port port="(?<number>[^"]+)" protocol="(?<protocol>\w+)") accept$/;

function opening(what: Pick<Opening, 'port' | 'service'>, from?: string): Opening {
  const { port, service = '' } = what;
  if (from === undefined) return { ...what, kind: port ? 'Port' : 'Service', value: port ?? service };
  const [number, protocol] = port?.split('/') ?? [];
  const element = port ? `port port="${number}" protocol="${protocol}"` : `service name="${service}"`;
  const family = isIPv6(from.replace(/\/.*/, '')) ? 'ipv6' : 'ipv4';
  return {
    ...what,
    from,
    kind: 'RichRule',
    value: `rule family="${family}" source address="${from}" ${element} accept`,
  };
}

/** A rich rule with more to it, such as a limit or an address set, is the owner's affair, and is not relied on. */
function openingsIn({ ports, services, richRules }: Openings): Opening[] {
  const rich = richRules.flatMap((value): Opening[] => {
    const { from, service, number, protocol } = PLAIN_RULE.exec(value)?.groups ?? {};
    return (service ?? number)
      ? [{ kind: 'RichRule', value, from, service, port: number && `${number}/${protocol}` }]
      : [];
  });
  return [...ports.map((port) => opening({ port })), ...services.map((service) => opening({ service })), ...rich];
}

const isSame = (a: Opening, b: Opening): boolean => a.kind === b.kind && a.value === b.value;
const nameOf = ({ port, service, from }: Opening): string => `${port ?? service} from ${from ?? 'anywhere'}`;
const portsOf = ({ port, service = '' }: Opening, services: Services): readonly string[] =>
  port ? [port] : (services.get(service) ?? []);

/** Whether a source, of either family, holds all of another. `undefined` is everyone. */
function holds(source: string | undefined, other: string | undefined): boolean {
  if (source === undefined || source === other) return true;
  if (other === undefined) return false;
  if (!ipaddr.IPv6.isValidCIDR(source) || !ipaddr.IPv6.isValid(other)) return contains(source, other);
  return ipaddr.IPv6.parse(other).match(ipaddr.IPv6.parseCIDR(source));
}

function admits(one: Opening, port: string, client: string | undefined, services: Services): boolean {
  return holds(one.from, client) && portsOf(one, services).some((open) => coversPort(open, port));
}

/** A zone that drops its sources is a block list, and gets a rule only for a source that is wholly in it. */
function zonesMet({ ofPeers, bySource }: Zones, from: string | undefined): string[] {
  if (from === undefined) return ofPeers.filter(({ blocks }) => !blocks).map(({ name }) => name);
  const others = bySource.filter(({ acceptsAll, blocks, facesPeers, ranges }) =>
    blocks
      ? ranges.some((range) => holds(range, from))
      : !acceptsAll && (facesPeers || ranges.some((range) => overlaps(range, from) || holds(range, from))),
  );
  return [...new Set([...ofPeers.slice(0, 1), ...others].map(({ name }) => name))];
}

async function readZone({ read }: CheckContext, { isRunning }: Zones, name: string): Promise<ZoneOpenings> {
  const zone = await read(zoneOpenings(name, isRunning));
  if (!zone) throw new StepError(`firewalld has no zone ${name}`, { hint: '`firewall-cmd --get-zones` lists them.' });
  return zone;
}

function leftIn(zone: ZoneOpenings, where: Where, closing: readonly Rule[]): Opening[] {
  return openingsIn(zone[where]).filter(
    (one) => !closing.some((rule) => rule.zone.name === zone.name && isSame(rule, one)),
  );
}

/** Says which of the rules provision's own SSH connection needs, now or after a boot. */
async function neededForSsh(
  context: CheckContext,
  zones: Zones,
  closing: readonly Rule[],
  services: Services,
): Promise<Rule | undefined> {
  const connection = await context.read(ownConnection);
  if (!connection) {
    const sshd = (await context.read(listeners)).filter(({ program }) => program === 'sshd');
    const ports = [22, ...sshd.map(({ port }) => port)];
    return closing.find((rule) => ports.some((port) => admits(rule, `${port}/tcp`, rule.from, services)));
  }
  const { client, server } = connection;
  const port = `${connection.port}/tcp`;
  const suspects = closing.filter((rule) => admits(rule, port, client, services));
  if (suspects.length === 0) return undefined;

  const ofNic = zones.isRunning && !isIPv6(server) ? await context.read(firewallZone(server)) : zones.ofPeers[0];
  const hasClient = (ranges: readonly string[]): boolean => ranges.some((range) => holds(range, client));
  const ofSource = zones.bySource.filter(({ ranges }) => hasClient(ranges));
  const isTrusted = WHERE.every((where) => hasClient(zones.trusted[where].sources));
  // Whether a packet goes on from its source's zone to that of its NIC depends on firewalld's release, so either may count.
  const met = ofSource.length > 0 || !isTrusted ? [...ofSource, ...(ofNic ? [ofNic] : [])] : [];
  const [first] = await Promise.all(met.slice(0, 1).map(({ name }) => readZone(context, zones, name)));
  const staysOpen = (zone: ZoneOpenings): boolean =>
    zone.acceptsAll ||
    WHERE.every((where) => leftIn(zone, where, closing).some((one) => admits(one, port, client, services)));
  if (!first || staysOpen(first)) return undefined;
  return suspects.find(({ zone }) => met.some(({ name }) => name === zone.name) && !staysOpen(zone));
}

/** A rule of the owner's that covers more is never cut up, so the user has to know of it. */
function warnOfWiderRules(context: CheckContext, rules: readonly Rule[], services: Services): void {
  for (const rule of rules) {
    const wider = leftIn(rule.zone, 'live', rules).find((one) =>
      portsOf(rule, services).some((port) => admits(one, port, rule.from, services)),
    );
    const cause = rule.zone.acceptsAll ? 'everything' : wider && nameOf(wider);
    if (cause) context.warn(`${nameOf(rule)} stays open, as the zone ${rule.zone.name} allows ${cause}`);
  }
}

/** Undefined if firewalld is off. `later`: an earlier step has a say in it. */
export async function firewalldOpenings(
  context: CheckContext,
  spec: OpeningsSpec,
): Promise<OpeningsEdit | 'later' | undefined> {
  const { port = [], service = [], from, zone, state = 'present' } = spec;
  const adding = state === 'present';
  const wanted = [...port.map((one) => ({ port: one })), ...service.map((one) => ({ service: one }))].flatMap(
    (what) => from?.map((source) => opening(what, source)) ?? opening(what),
  );
  const isDue = (rule: Rule, where: Where): boolean => {
    const there = openingsIn(rule.zone[where]);
    const covers = ({ kind, value }: Opening): boolean =>
      kind === 'Port' && rule.kind === 'Port' && coversPort(value, rule.value);
    return adding ? !there.some((one) => isSame(one, rule) || covers(one)) : there.some((one) => isSame(one, rule));
  };

  const needsServices = service.length > 0 || !adding;
  const [zones, services, earlier] = await Promise.all([
    zonesOf(context),
    needsServices ? context.read(servicePorts) : new Map<string, string[]>(),
    context.earlierChanges(),
  ]);
  // An earlier step may start firewalld, define the service or the zone, or open another way in for SSH.
  const mayChange = earlier.some(({ summary }) => summary.includes('firewalld'));
  if (!zones) return mayChange ? 'later' : undefined;
  const unknown = service.find((name) => !services.has(name));
  if (unknown && adding) {
    if (mayChange) return 'later';
    throw new StepError(`firewalld has no service ${unknown}`, { hint: '`firewall-cmd --get-services` lists them.' });
  }

  if (zone && mayChange && !(await context.read(zoneOpenings(zone, zones.isRunning)))) return 'later';
  const rules = await Promise.all(
    wanted.flatMap((one) =>
      (zone ? [zone] : zonesMet(zones, one.from)).map(async (name): Promise<Rule> => ({
        ...one,
        zone: await readZone(context, zones, name),
      })),
    ),
  );
  if (!adding) warnOfWiderRules(context, rules, services);
  const due = rules.filter((rule) => WHERE.some((where) => isDue(rule, where)));
  const needed = adding || due.length === 0 ? undefined : await neededForSsh(context, zones, due, services);
  if (needed) {
    if (mayChange) return 'later';
    throw new Refusal(`closing ${nameOf(needed)} would lock provision's own SSH connection out`, {
      hint: 'Allow SSH from this machine in an earlier task, with `from`.',
    });
  }

  const dueIn = (where: Where): Rule[] => due.filter((rule) => isDue(rule, where));
  const script = ruleScript({ live: dueIn('live'), permanent: dueIn('permanent') }, adding, zones.isRunning);
  const places = (rule: Rule): Where[] =>
    WHERE.filter((where) => isDue(rule, where) && (zones.isRunning || where === 'permanent'));
  const diff = due
    .map((rule) => `${adding ? '+' : '-'}${rule.zone.name}: ${rule.value} (${places(rule).join(', ')})\n`)
    .join('');
  const place = zones.isRunning ? 'firewalld' : 'the saved rules of firewalld, which starts at boot';
  const exposes = adding ? due.flatMap((rule) => (rule.from ? [] : `${context.host.address}:${rule.value}`)) : [];
  return {
    names: [...new Set(due.map(nameOf))],
    place,
    diff,
    exposes: [...new Set(exposes)],
    apply: ({ run }) => run(script),
  };
}
