import { isDeepStrictEqual } from 'node:util';
import { keepsExistingSettings } from '../../cluster/adoption.js';
import { notNamed } from '../../cluster/defaults.js';
import type { StatusItem } from '../../cluster/feature.js';
import { collect } from '../../cluster/live.js';
import { hostTest } from '../../cluster/proof.js';
import { osSettings } from '../../cluster/settings/hosts.js';
import { checkResources } from '../../engine/check.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { ifReachable, StepError } from '../../engine/errors.js';
import type { Change, Resource } from '../../engine/task.js';
import { containerState } from '../../facts/docker-containers.js';
import { fileState } from '../../facts/files.js';
import { contains, isLoopback } from '../../inventory/addresses.js';
import { isNode } from '../../inventory/model.js';
import { packages } from '../../platform/index.js';
import { change, consentTo, lazily, thenRun } from '../../resources/compose.js';
import { file } from '../../resources/file.js';
import { hasFirewallOn } from '../../resources/firewall.js';
import { renderTemplate } from '../../resources/template.js';
import { sh } from '../../ssh/script.js';
import {
  filterText,
  liveFilter,
  parseFilter,
  TABLE,
  EVERY_ADDRESS,
  type Filter,
  type Source,
} from './clients-filter.js';
import { ANYWHERE } from './clients-settings.js';
import { wantedSources } from './clients-sources.js';
import { lastDataDir } from './container.js';
import { clientAddress, CONTAINER, db2Section, type Db2Settings } from './settings.js';

const KEY = 'db2.allowFrom';
const RULES = '/etc/provision/db2-clients.nft';
const DROP_IN = '/etc/systemd/system/docker.service.d/50-provision-db2-clients.conf';
const MOST_RANGES = 8;

type Reader = FleetReader & HostReader;

interface Access {
  /** Undefined if the port is not to be filtered. */
  readonly wanted?: Filter;
  /** Who can connect once that is in force. */
  readonly who: string;
  /** Those who can connect today, and then no longer. */
  readonly cutOff: readonly string[];
  readonly isInForce: boolean;
  readonly hasNft: boolean;
  /** Where the container listens today, and is not to. */
  readonly oldEndpoints: readonly string[];
}

const isOutward = (endpoint: string): boolean => !isLoopback(endpoint.replace(/:\d+$/, ''));

function describe(sources: readonly Source[]): string {
  const named = sources.map(({ range, origin }) => (origin === 'listed' ? range : `${range} (${origin})`));
  const more = named.length > MOST_RANGES ? ` and ${named.length - MOST_RANGES} more, listed in ${RULES}` : '';
  return `only ${['its own host', ...named.slice(0, MOST_RANGES)].join(', ')}${more}`;
}

async function accessOf(reader: Reader, settings: Db2Settings): Promise<Access> {
  const { read, inventory, host } = reader;
  const savedFilter = read(fileState(RULES)).then((state) => parseFilter(state?.content.toString() ?? ''));
  const [saved, { hasNft, filter: live }, hasFirewall, { container }, dataDir, isInherited, sources] =
    await Promise.all([
      savedFilter,
      read(liveFilter),
      hasFirewallOn(reader),
      read(containerState(CONTAINER)),
      read(lastDataDir),
      isNode(host) && keepsExistingSettings(reader),
      wantedSources(
        reader,
        settings,
        savedFilter.then(
          (filter) => filter?.sources ?? [],
          () => [],
        ),
      ),
    ]);
  const published = Object.values(container?.HostConfig.PortBindings ?? {})
    .flatMap((bindings) => bindings ?? [])
    .map(({ HostIp, HostPort }) => `${HostIp || EVERY_ADDRESS}:${HostPort}`)
    .filter((endpoint) => isOutward(endpoint) && /^[\d.]+:\d+$/.test(endpoint));
  const endpoint = `${settings.bindAddress ?? host.address}:${settings.port}`;
  const hasClients = container ? published.length > 0 : dataDir !== undefined;
  const unfiltered = (who: string): Access => ({ who, cutOff: [], isInForce: !live, hasNft, oldEndpoints: [] });

  if (!isOutward(endpoint) && (published.length === 0 || !saved)) return unfiltered('only its own host');
  if (settings.allowFrom.includes(ANYWHERE)) return unfiltered(`anyone, as ${KEY} has ${ANYWHERE}`);
  // A filter that is there stays, so that stopping the firewall for a while does not open the database.
  if (!saved && !inventory.names(KEY)) {
    const anyone = (reason: string): Access => unfiltered(`anyone, as ${reason}; set ${KEY} to filter the port`);
    if (inventory.get(osSettings).firewall === 'unmanaged') return anyone('os.firewall is unmanaged');
    if (!hasFirewall) return anyone('the firewall is off');
    if (hasClients && isInherited) return unfiltered(`anyone, as ${notNamed(KEY)}`);
  }

  const wanted = { endpoints: [...new Set([endpoint, ...published])].filter(isOutward), sources };
  const today = (live ?? saved)?.sources.map(({ range }) => range) ?? [ANYWHERE];
  const isAdmitted = (old: string): boolean => sources.some(({ range }) => range === old || contains(range, old));
  return {
    wanted,
    who: isOutward(endpoint) ? describe(sources) : 'only its own host',
    cutOff: hasClients ? today.filter((old) => !isAdmitted(old)) : [],
    isInForce: isDeepStrictEqual(live, parseFilter(filterText(wanted))),
    hasNft,
    oldEndpoints: published.filter((one) => one !== endpoint),
  };
}

function consentToCutOff({ allowFrom }: Db2Settings, { cutOff, who }: Access): Change {
  const wasOpen = cutOff.includes(ANYWHERE);
  const summary = `close Db2's port to ${wasOpen ? 'all other clients' : cutOff.join(', ')}, admitting ${who}`;
  const keep = `${KEY}: [${(wasOpen ? [ANYWHERE] : [...allowFrom, ...cutOff]).join(', ')}]`;
  return consentTo('restrict', summary, { keep, affects: cutOff });
}

const dropIn = (content: string | null): Resource =>
  thenRun(file({ path: DROP_IN, content }), 'reload systemd', sh`systemctl daemon-reload`);

/** Goes before the container, so that its port is never open to others. */
export function clientFilter(settings: Db2Settings): Resource {
  return async (context) => {
    // Reading the drop-in now saves the round trip that its resource would take later.
    const [access] = await Promise.all([accessOf(context, settings), context.read(fileState(DROP_IN))]);
    const { wanted, who, cutOff, isInForce, hasNft } = access;
    const place = `${clientAddress(settings, context.host)}:${settings.port}`;
    context.tellAccess(`Db2 on ${context.host.name} (${place}): ${who}`);
    if (!wanted) {
      const lift: Change = {
        summary: "stop filtering Db2's port",
        exposes: who.startsWith('anyone') ? [`${place}/tcp (Db2)`] : [],
        apply: ({ run }) => run(sh`nft delete table ip ${TABLE}`),
      };
      return checkResources(context, [dropIn(null), file({ path: RULES, content: null }), !isInForce && change(lift)]);
    }
    return checkResources(context, [
      cutOff.length > 0 && change(consentToCutOff(settings, access)),
      !hasNft && packages({ packages: ['nftables'] }),
      // The kernel takes the rules before they are saved, as rules that it refuses would keep Docker from starting.
      !isInForce &&
        change({
          summary: `let ${who} connect to Db2`,
          apply: ({ run }) => run(sh`nft -f /dev/stdin`, { stdin: filterText(wanted) }),
        }),
      file({ path: RULES, content: filterText(wanted) }),
      dropIn(renderTemplate('db2/clients-drop-in.conf.ejs', { rules: RULES })),
    ]);
  };
}

/** Goes after the container. When that moves to another port or address, the old one is filtered until it has. */
export function oldPortReleased(settings: Db2Settings): Resource {
  return async (context) => {
    const [{ oldEndpoints }, earlier] = await Promise.all([accessOf(context, settings), context.earlierChanges()]);
    if (oldEndpoints.length > 0) {
      const summary = `stop filtering ${oldEndpoints.join(', ')}, which Db2 leaves`;
      return [{ summary, deferred: true, apply: ({ converge }) => converge([clientFilter(settings)]) }];
    }
    return earlier.length > 0 ? [] : clientFilter(settings)(context);
  };
}

const NOT_IN_FORCE = `the filter of its port is not as ${KEY} says`;

/** For `verify`, which has no host outside the admitted ones to call from. */
export function filterIsInForce(settings: Db2Settings): Resource {
  return lazily(async (context) => [
    (await accessOf(context, settings)).wanted &&
      hostTest(`the kernel has the filter that ${KEY} asks for`, async (now) => {
        if (!(await accessOf(now, settings)).isInForce)
          throw new StepError(NOT_IN_FORCE, { hint: '`provision up` puts it in force.' });
      }),
  ]);
}

/** A host that is out of reach has its line in `status` already. */
export function clientStatus(fleet: FleetReader): Promise<StatusItem[]> {
  const settings = fleet.inventory.get(db2Section);
  const hosts = fleet.selected.filter(({ roles }) => roles.includes('db2'));
  return collect(hosts, async (host): Promise<StatusItem[]> => {
    const access = settings && (await ifReachable(accessOf({ ...fleet, ...fleet.on(host) }, settings)));
    if (!access?.wanted || access.isInForce) return [];
    return [{ kind: 'db2', name: host.name, state: 'warning', detail: `${NOT_IN_FORCE}; \`provision up\` sets it` }];
  });
}
