// Traffic between pods that run only the pause image. The hosts' own programs send it, from inside the pods' networks.
import type { ApplyContext } from '../../engine/context.js';
import { download, tcpCall } from '../../facts/calls.js';
import { pauseImage, podProcess } from '../../facts/pod-sandboxes.js';
import type { Host } from '../../inventory/model.js';
import { collect } from '../live.js';
import { podNetwork } from '../networks/index.js';
import { PROBE_PORT, withProbes } from '../probes.js';
import { dnsFault, serviceAddress } from './index.js';
import { listen, PAGE_END, type Listening } from './listen.js';

const CALL_SECONDS = 3;
const API_SERVICE_PORT = 443;

export interface Member {
  readonly host: Host;
  /** The name of its Node. */
  readonly node: string;
}

export interface NetworkTest {
  readonly kind: 'pods' | 'service' | 'dns' | 'kubelet';
  /** What is wrong, or undefined. It may be called again. */
  readonly fault: () => Promise<string | undefined>;
}

interface TestPod extends Member {
  readonly address: string;
  readonly pid: number;
}

/** Runs `action` with the tests of one short-lived pod on each node. `leftOut` hears of a node that cannot have one. */
export async function withPodTests<T>(
  context: ApplyContext,
  via: Host,
  members: readonly Member[],
  leftOut: (member: Member, reason: string) => void,
  action: (tests: readonly NetworkTest[]) => Promise<T>,
): Promise<T> {
  const able = await collect(members, async (member) => {
    const image = await context.on(member.host).read(pauseImage);
    if (!image) leftOut(member, 'containerd has no pause image there');
    return image ? [{ member, image }] : [];
  });
  if (able.length === 0) return action([]);
  const memberOf = new Map(able.map(({ member }) => [member.node, member]));
  const onRefused = (node: string, reason: string): void => {
    const member = memberOf.get(node);
    if (member) leftOut(member, `its kubelet turned the test pod away: ${reason}`);
  };
  const spec = {
    nodes: [...memberOf.keys()],
    pauseImages: able.map(({ image }) => image),
    serviceTypes: [],
    onRefused,
  };

  return withProbes(context, via, spec, async (probes) => {
    const open: Listening[] = [];
    try {
      const pods = await collect(probes, async ({ node, uid, address }): Promise<TestPod[]> => {
        const member = memberOf.get(node);
        if (!member) return [];
        const host = context.on(member.host);
        const pid = await host.read(podProcess(uid));
        const server = pid && (await listen(host, [{ address, port: PROBE_PORT, protocol: 'tcp', pid }]));
        if (server) open.push(server);
        if (pid && server && server.logs.size > 0) return [{ ...member, address, pid }];
        leftOut(member, "no port could be opened in the test pod's network");
        return [];
      });
      return await action(await testsOf(context, pods));
    } finally {
      await Promise.all(open.map(({ close }) => close()));
    }
  });
}

/** Each pod calls the next node's, so the cost is linear in nodes. */
async function testsOf(context: ApplyContext, pods: readonly TestPod[]): Promise<NetworkTest[]> {
  const service = await serviceAddress(context, 'api');
  return pods.flatMap((pod, index) => {
    const { host, pid } = pod;
    const caller = { pid, seconds: CALL_SECONDS };
    const next = pods[(index + 1) % pods.length] ?? pod;
    const calls = (kind: NetworkTest['kind'], target: string, call: ReturnType<typeof tcpCall>): NetworkTest => ({
      kind,
      async fault() {
        const answer = await context.on(host).read(call);
        return answer === true ? undefined : `a pod on ${host.name} cannot reach ${target}: ${answer}`;
      },
    });
    const page = download(next.address, PROBE_PORT, PAGE_END, caller);
    const tests: (NetworkTest | false)[] = [
      next !== pod && calls('pods', `a pod on ${next.host.name} (${next.address})`, page),
      service !== undefined &&
        calls('service', `the Service kubernetes (${service})`, tcpCall(service, API_SERVICE_PORT, caller)),
      { kind: 'dns', fault: () => dnsFault(context, host, caller) },
      // A node's own calls are masqueraded, as those to a NodePort are. Another network's policies may forbid them.
      podNetwork(context.inventory) !== undefined && {
        kind: 'service',
        fault: () => dnsFault(context, host, { seconds: CALL_SECONDS }),
      },
    ];
    return tests.filter((test) => test !== false);
  });
}
