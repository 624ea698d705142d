// Which of firewalld's zones a packet meets: the first by name that has its source, or else that of its NIC.
import type { CheckContext, HostReader } from '../engine/context.js';
import { Refusal } from '../engine/errors.js';
import type { Change, Resource } from '../engine/task.js';
import {
  boundZones,
  FIREWALLD_CALLS,
  firewallZone,
  liveIpset,
  type BoundZone,
  type ZoneSettings,
} from '../facts/firewalld.js';
import { savedZones } from '../facts/firewalld-saved.js';
import { fileText } from '../facts/files.js';
import { unitState } from '../facts/units.js';
import { overlaps } from '../inventory/addresses.js';
import { isNode } from '../inventory/model.js';
import { lines, sh, type Script } from '../ssh/script.js';
import { reloadFirewalld } from './firewall-reload.js';

const TRUSTED = 'trusted';
/** Like `trusted`, but ahead of every other zone by its name. */
const FIRST = '00-provision';
const FIRST_FILE = `/etc/firewalld/zones/${FIRST}.xml`;
const EMPTY: ZoneSettings = { ports: [], richRules: [], sources: [] };

export type Zone = Pick<BoundZone, 'name' | 'live' | 'permanent'> & Partial<Pick<BoundZone, 'blocks'>>;

export interface Zones {
  /** If not, firewalld starts at the next boot, and only its saved rules count. */
  readonly isRunning: boolean;
  /** Where the peers' traffic is filtered. The zone of the node's own NIC comes first. */
  readonly ofPeers: readonly Zone[];
  readonly trusted: Zone;
  readonly first: Zone;
  /** The owner's zones that have sources, with the entries of address sets in place of their names. */
  readonly bySource: readonly (BoundZone & { readonly ranges: readonly string[] })[];
}

const sourcesOf = ({ live, permanent }: Zone): string[] => [...new Set([...live.sources, ...permanent.sources])];
const isMac = (source: string): boolean => /^([0-9a-f]{2}:){5}[0-9a-f]{2}$/i.test(source);

/** firewalld is stopped, and starts at the next boot. Without rules it would then cut the host off. */
export async function isDormant({ read }: HostReader): Promise<boolean> {
  const { active, atBoot } = await read(unitState('firewalld.service'));
  return !active && atBoot === 'enabled';
}

export async function firewalldIsOn({ read }: HostReader): Promise<boolean> {
  const { active, atBoot } = await read(unitState('firewalld.service'));
  return active || atBoot === 'enabled';
}

export const setFile = (name: string): string => `/etc/firewalld/ipsets/${name}.xml`;

/** The addresses in a set that firewalld has, or will start with. Undefined if there is no such set, or firewalld is off. */
export async function setEntries(reader: HostReader, name: string): Promise<string[] | undefined> {
  const [live, dormant] = await Promise.all([reader.read(liveIpset(name)), isDormant(reader)]);
  const saved = dormant ? await reader.read(fileText(setFile(name))) : undefined;
  return saved === undefined
    ? live
    : [...saved.matchAll(/<entry>\s*(.*?)\s*<\/entry>/g)].map(([, entry = '']) => entry);
}

interface Found {
  readonly isRunning: boolean;
  readonly own: Zone;
  readonly trusted: Zone;
  readonly bound: readonly BoundZone[];
}

async function readZones(reader: HostReader, peers: readonly string[]): Promise<Found | undefined> {
  const { read, host } = reader;
  const [running, bound = [], dormant] = await Promise.all([
    read(firewallZone(host.address)),
    read(boundZones(host.address, peers)),
    isDormant(reader),
  ]);
  if (running) {
    const { name, live, permanent } = running;
    const own = { name, live: { ...EMPTY, ...live }, permanent: { ...EMPTY, ...permanent } };
    const trusted = {
      name: TRUSTED,
      live: { ...EMPTY, sources: live.trustedSources },
      permanent: { ...EMPTY, sources: permanent.trustedSources },
    };
    return { isRunning: true, own, trusted, bound };
  }
  if (!dormant) return undefined;
  const { own, zones } = await read(savedZones(host.address, peers));
  const named = (name: string): Zone => {
    const settings = zones.find((zone) => zone.name === name)?.permanent ?? EMPTY;
    return { name, live: settings, permanent: settings };
  };
  const others = zones.filter((zone) => zone.name !== TRUSTED && (zone.facesPeers || sourcesOf(zone).length > 0));
  return { isRunning: false, own: named(own), trusted: named(TRUSTED), bound: others };
}

/** Undefined when firewalld is off, now and at boot. `sources`: more addresses that peers call from. */
export async function zonesOf(context: CheckContext, sources: readonly string[] = []): Promise<Zones | undefined> {
  const { host, inventory } = context;
  const listed = inventory.hosts.filter(isNode).map(({ address }) => address);
  const found = await readZones(context, listed);
  if (!found) return undefined;
  const { isRunning, own, trusted, bound } = found;
  const expand = async (source: string): Promise<readonly string[]> =>
    source.startsWith('ipset:') ? ((await setEntries(context, source.slice('ipset:'.length))) ?? []) : [source];
  const bySource = await Promise.all(
    bound
      .filter(({ name }) => name !== FIRST)
      .map(async (zone) => ({ ...zone, ranges: (await Promise.all(sourcesOf(zone).map(expand))).flat() })),
  );
  const peers = [...listed, ...sources].filter((address) => address !== host.address);
  // A MAC address may be any peer's.
  const hasPeer = (range: string): boolean => isMac(range) || peers.some((peer) => overlaps(range, peer));
  const others = bySource.filter(
    ({ name, acceptsAll, facesPeers, ranges }) =>
      name !== own.name && !acceptsAll && (facesPeers || ranges.some(hasPeer)),
  );
  return {
    isRunning,
    ofPeers: [own, ...others],
    trusted,
    first: bound.find(({ name }) => name === FIRST) ?? { name: FIRST, live: EMPTY, permanent: EMPTY },
    bySource,
  };
}

/** The zone that must have a range for all its traffic to pass. None if one of the owner's does that already. */
export function zoneToTrust({ trusted, first, bySource }: Zones, range: string): Zone[] {
  if (sourcesOf(first).includes(range)) return [first];
  const holder = bySource.find((zone) => sourcesOf(zone).includes(range));
  if (holder?.acceptsAll) return [];
  if (holder) {
    const remove = sh`firewall-cmd --zone ${holder.name} --remove-source ${range}`.source;
    throw new Refusal(`firewalld has the cluster's range ${range} in the zone ${holder.name}, which filters it`, {
      hint: `A source can be in only one zone. Run \`${remove}\` there, with and without --permanent.`,
    });
  }
  const hidden = bySource.some(
    ({ name, acceptsAll, ranges }) => name < TRUSTED && !acceptsAll && ranges.some((other) => overlaps(other, range)),
  );
  return [hidden ? first : trusted];
}

/** Makes the zone for those ranges that a wider source of the owner's, such as 10.0.0.0/8, would keep from `trusted`. */
export function firstZone(ranges: readonly string[]): Resource {
  return async (context) => {
    const zones = await zonesOf(context);
    if (!zones) return [];
    const due = ranges.filter(
      (range) => zoneToTrust(zones, range).includes(zones.first) && !sourcesOf(zones.first).includes(range),
    );
    if (due.length === 0) return [];
    const sources = [...sourcesOf(zones.first), ...due].map((range) => `  <source address="${range}"/>\n`);
    const content = `<?xml version="1.0" encoding="utf-8"?>\n<zone target="ACCEPT">\n${sources.join('')}</zone>\n`;
    const leaving = (where: 'live' | 'permanent'): string[] =>
      due.filter((range) => zones.trusted[where].sources.includes(range));
    const { isRunning } = zones;
    const unsave = (range: string): Script =>
      isRunning
        ? sh`call "$(saved_zone trusted)" "$bus".config.zone removeSource s ${range}`
        : sh`firewall-offline-cmd --zone trusted --remove-source ${range}`;
    const script = lines([
      FIREWALLD_CALLS,
      ...leaving('permanent').map(unsave),
      ...(isRunning ? leaving('live') : []).map(
        (range) => sh`call "$root" "$bus".zone removeSource ss trusted ${range}`,
      ),
      sh`cat >${FIRST_FILE}.new; mv ${FIRST_FILE}.new ${FIRST_FILE}`,
    ]);
    const summary = `put ${due.join(', ')} in the zone ${FIRST}, as another zone's source hides them from trusted`;
    const apply: Change['apply'] = async (host) => {
      await host.run(script, { stdin: content });
      if (isRunning) await reloadFirewalld(host, { zone: [FIRST] });
    };
    return [{ summary: isRunning ? `${summary}, and reload firewalld, keeping its running rules` : summary, apply }];
  };
}
