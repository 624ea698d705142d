import type { LiveCluster } from '../../../cluster/live.js';
import { balancerAddress, type Service } from '../../../cluster/objects/exposure.js';
import { namedObjects, queryApi } from '../../../cluster/objects/live.js';
import { asStream } from '../../../cluster/objects/object.js';
import { renderManifests } from '../../../cluster/objects/parse.js';
import { PROBE_PORT, probeClient, withProbes } from '../../../cluster/probes.js';
import { clusterTest } from '../../../cluster/proof.js';
import type { ApplyContext } from '../../../engine/context.js';
import { StepError } from '../../../engine/errors.js';
import type { Resource } from '../../../engine/task.js';
import { readiness } from '../../../facts/kubectl.js';
import type { Inventory } from '../../../inventory/model.js';
import { sh } from '../../../ssh/script.js';
import { serviceTypeOf, type IngressSettings } from './settings.js';

const ROUTE_SECONDS = 45;
const SERVICE = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'traefik', namespace: 'traefik' } };

async function balancer(context: ApplyContext, { via }: LiveCluster): Promise<string> {
  const [service] = await queryApi(context, via, namedObjects<Service>([SERVICE]));
  const address = service && balancerAddress(service);
  if (address) return address;
  throw new StepError("Traefik's Service has no load balancer address", {
    hint: 'Give addons.metallb a free address, or set addons.ingress.serviceType to NodePort.',
  });
}

export function passesRequests(settings: IngressSettings, inventory: Inventory): Resource {
  const names = {
    Ingress: 'ingress.provision.invalid',
    ...(settings.gatewayApi && { HTTPRoute: 'route.provision.invalid' }),
  };
  return clusterTest(
    `a request reaches a pod through an ${Object.keys(names).join(' and an ')}`,
    async (context, cluster) => {
      const { via } = cluster;
      const isBalanced = serviceTypeOf(settings, inventory) === 'LoadBalancer';
      const entrance = isBalanced ? await balancer(context, cluster) : `${via.address}:${settings.httpPort}`;
      const nodes = cluster.nodes.filter((node) => readiness(node) === true).map(({ metadata }) => metadata.name);
      await withProbes(context, via, { nodes: nodes.slice(-1), serviceTypes: ['ClusterIP'] }, async ([probe]) => {
        if (!probe?.service) throw new StepError('no node is Ready');
        const routes = renderManifests('verify-ingress', { service: probe.service.metadata, port: PROBE_PORT, names });
        const { run, attempt } = context.on(via);
        await run(sh`${probeClient} apply --server-side --force-conflicts -f - >/dev/null`, {
          stdin: asStream(routes),
        });
        for (const [kind, name] of Object.entries(names)) {
          const request = sh`curl -q -fsS --noproxy '*' --max-time 5 -H ${`Host: ${name}`} ${`http://${entrance}/node`} | tail -n 1`;
          await context.waitFor(`an answer through an ${kind} at ${entrance}`, ROUTE_SECONDS, async () => {
            const { stdout, stderr } = await attempt(request);
            const fault = stderr.trim() || 'something else than the test pod answers';
            return (
              stdout.toString().trim() === probe.node || `${fault}\nSee \`kubectl -n traefik logs deployment/traefik\`.`
            );
          });
        }
      });
    },
  );
}
