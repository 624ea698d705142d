import { routeName } from '../../cluster/destinations.js';
import { problems } from '../../cluster/guards.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { CheckContext } from '../../engine/context.js';
import { localAddresses } from '../../facts/network.js';
import { routes, routingRules, type Route, type RoutingRule } from '../../facts/routes.js';
import { contains, overlaps } from '../../inventory/addresses.js';

/** Whether a new node's routes let it reach Services and pods. */
export async function routingProblems(context: CheckContext): Promise<string[]> {
  const { read, host } = context;
  const [all, rules, addresses, { podCidr, serviceCidr }] = await Promise.all([
    read(routes),
    read(routingRules),
    read(localAddresses),
    clusterSpec(context),
  ]);
  const nic = addresses.find(({ address }) => address === host.address)?.nic ?? 'NIC';
  const main = all.filter(({ table }) => table === 'main');
  const hasDefault = main.some(({ to, type }) => to === '0.0.0.0/0' && type === 'unicast');
  const toServices = bestRoute(main, serviceCidr);
  const detour = ruleBeforeMain(rules, all, host.address, podCidr);
  return problems(
    !hasDefault &&
      'it has no default route, which kubeadm, the pod network and Services need; add one that lasts through a ' +
        `reboot. Without a router, \`ip route add default dev ${nic} metric 9999\` will do`,
    // The kernel looks for a route before kube-proxy's rules can rewrite the address.
    hasDefault &&
      toServices &&
      toServices.type !== 'unicast' &&
      toServices.to !== '0.0.0.0/0' &&
      `${routeName(toServices)} would keep it from the Services in ${serviceCidr}; choose another ` +
        `kubernetes.serviceCidr, or add a lasting route like \`ip route add ${serviceCidr} dev ${nic}\``,
    detour &&
      `routing rule ${detour.priority} would send its traffic for pods by table ${detour.table}, away from them; add a ` +
        `lasting rule like \`ip rule add to ${podCidr} lookup main priority ${Math.max(detour.priority - 1, 0)}\``,
  );
}

/** The narrowest route that covers the whole range. */
function bestRoute(table: readonly Route[], range: string): Route | undefined {
  const length = ({ to }: Route): number => Number(to.split('/')[1]);
  return table.filter(({ to }) => contains(to, range)).sort((left, right) => length(right) - length(left))[0];
}

/** The pod network's routes are in the main table, so a rule that finds a route elsewhere first takes their traffic. */
function ruleBeforeMain(
  rules: readonly RoutingRule[],
  all: readonly Route[],
  address: string,
  podCidr: string,
): RoutingRule | undefined {
  const deciding = [address, podCidr].map((source) =>
    rules.find(({ from, to, table }) => {
      if (!overlaps(from, source) || !overlaps(to, podCidr)) return false;
      const route = bestRoute(
        all.filter((one) => one.table === table),
        podCidr,
      );
      return table === 'main' || (route !== undefined && route.type !== 'throw');
    }),
  );
  return deciding.find((rule) => rule && rule.table !== 'main');
}
