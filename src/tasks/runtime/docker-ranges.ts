import { isDeepStrictEqual } from 'node:util';
import {
  destinationsOf,
  hiddenBy,
  isWiderRoute,
  namesOfDestinations,
  networksFrom,
  type Destination,
} from '../../cluster/destinations.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { CheckContext } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { namedFact } from '../../engine/fact.js';
import { NO_FILE } from '../../facts/files.js';
import { localAddresses } from '../../facts/network.js';
import { liveDocker } from '../../facts/runtime.js';
import { linesOf } from '../../facts/text.js';
import { filesOfUnit, flagsIn, startCommand, unitOverrides } from '../../facts/unit-files.js';
import { contains, overlaps } from '../../inventory/addresses.js';
import { isMapping, type Mapping } from '../../inventory/data.js';
import { isNode } from '../../inventory/model.js';
import { PACKAGE_SETTINGS } from '../../platform/index.js';
import { sh } from '../../ssh/script.js';

const POOLS = 'default-address-pools';
/** Where Docker puts its bridges unless it is told otherwise. */
const DOCKER_RANGES = [...networksFrom(172, 17, 15), '192.168.0.0/16'];
const CANDIDATES = [...DOCKER_RANGES, ...networksFrom(10, 200, 40)];
const POOL_COUNT = 3;
const DOCKER_BRIDGE = /^(docker0|docker_gwbridge|br-[0-9a-f]{12})$/;

/** Servers and administrators that the host needs only now and then, so that no connection shows them. */
const configuredAddresses = namedFact(
  'addresses in logins and settings',
  sh`
    { last -i -n 500 2>/dev/null || true; } | grep -ohE '([0-9]{1,3}[.]){3}[0-9]{1,3}' - \
      /etc/{hosts,fstab,chrony.conf,ntp.conf,rsyslog.conf,krb5.conf} ${PACKAGE_SETTINGS} \
      /etc/{chrony/chrony.conf,chrony/sources.d/*.sources,ntpsec/ntp.conf,systemd/timesyncd.conf}`,
  ({ stdout }) => [...new Set(linesOf(stdout))],
  { codes: [0, 1], absent: NO_FILE },
);

const RANGE_KEYS = ['bip', 'bridge', 'fixed-cidr', POOLS];

/**
 * The keys that daemon.json needs, beside the `settings` that it is to get, so that Docker's bridges hide nothing from the
 * host. Docker itself avoids only the networks on the host's own links. A range that the owner chose is never moved, and
 * neither is a bridge that exists, unless its settings change.
 */
export async function clearRanges(context: CheckContext, current: Mapping, settings: Mapping): Promise<Mapping> {
  const { read } = context;
  const [own, live] = await Promise.all([read(localAddresses), read(liveDocker)]);
  const hasStarted = live !== undefined || own.some(({ nic }) => nic === 'docker0');
  if (hasStarted && RANGE_KEYS.every((key) => isDeepStrictEqual(current[key], settings[key]))) return {};
  const [overrides, named, all] = await Promise.all([
    read(unitOverrides),
    read(configuredAddresses),
    neededBeside(context),
  ]);
  const bridges = own.filter(({ nic }) => DOCKER_BRIDGE.test(nic));
  const needed = all.filter(
    ({ kind, nic = '', range }) =>
      !DOCKER_BRIDGE.test(nic) && !(kind === 'connection' && bridges.some(({ cidr }) => contains(cidr, range))),
  );
  const flags = flagsIn(startCommand(filesOfUnit(overrides, 'docker'))?.text ?? '');
  const flag = (name: string): string | undefined => flags.find((one) => one.name === name)?.value;
  const bip = settings['bip'] ?? flag('bip');
  const hasBridge = Boolean(bip ?? settings['bridge'] ?? settings['fixed-cidr'] ?? flag('bridge'));
  const hasPools = (settings[POOLS] ?? flag('default-address-pool')) !== undefined;
  const unseen = needed.filter((one) => !needed.some((link) => isOnLink(link) && contains(link.range, one.range)));

  const ownBridge = typeof bip === 'string' ? [bip] : [];
  refuseIfHiding('bip', ownBridge, needed);
  if (!hasBridge) refuseIfHiding(POOLS, basesOf(settings[POOLS]), unseen);
  if (hasPools) return {};

  const networks = bridges.filter(({ nic }) => nic !== 'docker0').map(({ cidr }) => cidr);
  const isClear = (range: string): boolean =>
    hiddenBy(range, needed).length === 0 &&
    ![...named, ...ownBridge, ...networks].some((address) => overlaps(range, address));
  const atRisk = DOCKER_RANGES.flatMap((range) => hiddenBy(range, unseen));
  const namedAtRisk = named.some(
    (address) =>
      DOCKER_RANGES.some((range) => contains(range, address)) && !own.some(({ cidr }) => contains(cidr, address)),
  );
  if (atRisk.length === 0 && !namedAtRisk && DOCKER_RANGES.some(isClear)) return {};

  const clear = CANDIDATES.filter(isClear);
  const bridge = hasBridge ? undefined : clear.shift();
  if (!hasBridge && !bridge) {
    const routes = namesOfDestinations(CANDIDATES.flatMap((range) => hiddenBy(range, needed)));
    throw new Refusal(`every range that Docker's bridge could take would hide a part of ${routes}`, {
      hint: 'Set runtime.docker.bip to an address in a range that your site does not use, such as 172.31.255.1/24.',
    });
  }
  const pools = clear.slice(0, POOL_COUNT).map((base) => ({ base, size: 24 }));
  return { ...(bridge && { bip: bridge.replace('.0/', '.1/') }), ...(pools.length > 0 && { [POOLS]: pools }) };
}

async function neededBeside(context: CheckContext): Promise<Destination[]> {
  const [destinations, spec] = await Promise.all([
    destinationsOf(context.inventory, context),
    isNode(context.host) && clusterSpec(context),
  ]);
  const ranges = spec ? Object.entries({ pod: spec.podCidr, Service: spec.serviceCidr }) : [];
  return [
    ...destinations,
    ...ranges.map(([name, range]): Destination => ({ kind: 'address', range, what: `the ${name} range ${range}` })),
  ];
}

function isOnLink({ kind, route }: Destination): boolean {
  return kind === 'network' || (route?.type === 'unicast' && route.table === 'main' && route.gateways.length === 0);
}

function basesOf(pools: unknown): string[] {
  return Array.isArray(pools) ? pools.filter(isMapping).map(({ base }) => String(base)) : [];
}

/** The owner's own choice is trusted where only a wider route covers it. */
function refuseIfHiding(key: string, ranges: readonly string[], needed: readonly Destination[]): void {
  for (const range of ranges) {
    const hidden = hiddenBy(range, needed).filter((one) => !isWiderRoute(one, range));
    if (hidden.length === 0) continue;
    throw new Refusal(`Docker's ${key} ${range} would cut the host off from ${namesOfDestinations(hidden)}`, {
      hint: `Set runtime.docker.${key} to a range that is free.`,
    });
  }
}
