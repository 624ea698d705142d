import type { Check } from '../../cluster/guards.js';
import { collect } from '../../cluster/live.js';
import { podNetwork } from '../../cluster/networks/index.js';
import { pathsBetween } from '../../cluster/paths/index.js';
import type { Path } from '../../cluster/paths/needed.js';
import { numbersOf, portsOn, type DeclaredPorts } from '../../cluster/ports.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { fileText, type NamedText } from '../../facts/files.js';
import { iptablesChains, packetFilters, SAVED_IPTABLES, type FilterChain } from '../../facts/packet-filters.js';
import { unitState } from '../../facts/units.js';
import { isNode } from '../../inventory/model.js';
import { isMember } from './node-paths.js';
import { dropOf, type Packet } from './verdicts.js';

/** The saved rules of each service that runs now, and loads them again at the next boot. */
function savedRules({ read }: HostReader): Promise<NamedText[]> {
  return collect(Object.entries(SAVED_IPTABLES), async ([unit, path]) => {
    const [{ active, atBoot }, text = ''] = await Promise.all([
      read(unitState(`${unit}.service`)),
      read(fileText(path)),
    ]);
    return active && atBoot === 'enabled' ? [{ path, text }] : [];
  });
}

/** What is certain to drop the packet. */
function causeOf({ rules, dropsByDefault }: FilterChain, packet: Packet): string | undefined {
  const drop = dropOf(rules, packet);
  if (drop === 'policy') return dropsByDefault ? 'its policy' : undefined;
  return drop && `\`${drop.text}\``;
}

/** Refuses a new node whose own nftables or iptables rules are certain to block the cluster, now or after a reboot. */
export function filterProblems(ports: DeclaredPorts): Check {
  const allPaths = (fleet: FleetReader): Promise<Path[]> =>
    pathsBetween(fleet, fleet.inventory.hosts.filter(isNode), ports);
  return async (context) => {
    const { host, read, inventory } = context;
    if (!isNode(host) || (await isMember(context, host))) return [];
    const [live, saved, paths, { podCidr }] = await Promise.all([
      read(packetFilters),
      savedRules(context),
      context.once(allPaths),
      clusterSpec(context),
    ]);
    // Pods call the API even where no other node does.
    const needed = [
      ...portsOn(host, ports, inventory).flatMap((port) => (port.from === 'anywhere' ? numbersOf(port) : [])),
      ...paths.filter(({ to }) => to.name === host.name),
    ];
    const problemsOf = (chain: FilterChain, where: string): string[] => {
      const says = (what: string, cause: string, cure: string): string[] => [
        `the ${chain.tool} chain ${chain.name}${where} drops ${what}, by ${cause}; provision manages only firewalld and ufw, ` +
          `so accept ${cure} there and in the saved rules, or switch that filter off`,
      ];
      if (chain.hook === 'forward') {
        // Flannel appends its own rules to iptables' chain, which outrank only the policy. Other networks insert theirs.
        if (chain.tool === 'iptables' && !podNetwork(inventory)) return [];
        const cause = causeOf({ ...chain, dropsByDefault: chain.dropsByDefault && chain.tool !== 'iptables' }, {});
        return cause ? says('the traffic of pods', cause, `packets from and to ${podCidr}`) : [];
      }
      const blocked = needed.filter((packet) => causeOf(chain, packet));
      const names = [...new Set(blocked.map(({ port, protocol }) => `${port}/${protocol}`))].join(', ');
      const cause = blocked[0] && causeOf(chain, blocked[0]);
      return cause ? says(`incoming ${names}`, cause, `that from the other nodes and from ${podCidr}`) : [];
    };
    const now = live.flatMap((chain) => problemsOf(chain, ''));
    if (now.length > 0) return now;
    return saved.flatMap(({ path, text }) =>
      iptablesChains(text).flatMap((chain) => problemsOf(chain, `, as the next boot loads it from ${path},`)),
    );
  };
}
