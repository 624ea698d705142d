import pLimit, { type LimitFunction } from 'p-limit';
import type { FleetReader } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { kubectl } from '../../facts/kubectl.js';
import { linesOf } from '../../facts/text.js';
import type { Host } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';

const AT_A_TIME = 16;
const turns = (): LimitFunction => pLimit(AT_A_TIME);

/** It goes the way of `kubectl logs` and `exec`. True, or why not. */
function kubeletAnswer(node: string): Fact<true | string> {
  return namedFact(
    `kubelet of ${node}`,
    sh`${kubectl} --request-timeout=10s get --raw ${`/api/v1/nodes/${node}/proxy/healthz`}`,
    ({ code, stderr }) => code === 0 || (linesOf(stderr).at(-1) ?? 'no answer'),
    { codes: 'any', slow: true },
  );
}

/** Why a control plane's API server does not reach a Node's kubelet. Undefined if it does. */
export async function kubeletFault(fleet: FleetReader, plane: Host, node: string): Promise<string | undefined> {
  const answer = await fleet.once(turns)(() => fleet.on(plane).read(kubeletAnswer(node)));
  return answer === true ? undefined : `the API server on ${plane.name} cannot reach the kubelet of ${node}: ${answer}`;
}
