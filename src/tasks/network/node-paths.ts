import { FILTER_HINT } from '../../cluster/paths/hints.js';
import { pathsBetween } from '../../cluster/paths/index.js';
import { listen, type Socket } from '../../cluster/paths/listen.js';
import type { Path } from '../../cluster/paths/needed.js';
import { nodesAtHand } from '../../cluster/paths/sources.js';
import { describePath, listensOn, tryPaths, type TriedPath } from '../../cluster/paths/try.js';
import type { DeclaredPorts } from '../../cluster/ports.js';
import { restoredShape } from '../../cluster/spec.js';
import type { ApplyContext, FleetReader } from '../../engine/context.js';
import { ifReachable, StepError } from '../../engine/errors.js';
import { task, type Task } from '../../engine/task.js';
import { membership } from '../../facts/kubeadm.js';
import { isNode, type Host } from '../../inventory/model.js';
import { change } from '../../resources/compose.js';

const MOST_LINES = 15;

/** Tries the ports of a host that is about to become a node. */
export function nodePaths(ports: DeclaredPorts): Task {
  const allPaths = (fleet: FleetReader): Promise<Path[]> => pathsBetween(fleet, nodesAtHand(fleet), ports);
  return task('node-paths', 'Try the ports between nodes', async (context) => {
    const alone = !isNode(context.host) || context.once(nodesAtHand).length < 2;
    // A restore leaves the other nodes' firewalls as they are.
    if (alone || context.parameter(restoredShape) || (await isMember(context, context.host))) return [];
    return change({
      summary: 'try the ports between this host and the other nodes',
      passive: true,
      apply: async (turn) => report(turn, await tryOwnPaths(turn, await turn.once(allPaths))),
    });
  });
}

export async function isMember(fleet: FleetReader, host: Host): Promise<boolean> {
  const own = await ifReachable(fleet.on(host).read(membership));
  return own !== undefined && (own.joined || own.controlPlane);
}

/** The paths that lead to this host, and those from it to members. Another new host tries the paths to itself. */
async function tryOwnPaths(context: ApplyContext, paths: readonly Path[]): Promise<TriedPath[]> {
  const { host, selected } = context;
  const inward = paths.filter(({ to }) => to.name === host.name);
  // The firewall of a node beyond --limit has yet to learn of this host.
  const admits = ({ to, declared }: Path): boolean =>
    declared.from === 'anywhere' || selected.some(({ name }) => name === to.name);
  const outward = paths.filter((path) => path.from.name === host.name && admits(path));
  const toMember = await Promise.all(outward.map(({ to }) => isMember(context, to)));

  const portOf = ({ port, protocol }: Path): string => `${port}/${protocol}`;
  const sockets = new Map<string, Socket>();
  for (const path of new Map(inward.map((one) => [portOf(one), one])).values()) {
    const { port, protocol } = path;
    if (!(await listensOn(context, path))) sockets.set(portOf(path), { address: host.address, port, protocol });
  }
  const { logs, close } = await listen(context, [...sockets.values()]);
  const logOf = (path: Path): string | undefined => {
    const socket = path.to.name === host.name ? sockets.get(portOf(path)) : undefined;
    return socket && logs.get(socket);
  };
  try {
    const tried = await tryPaths(context, [...inward, ...outward.filter((_, index) => toMember[index])], logOf);
    // A lost packet, or a peer that was busy restarting something, must not keep a host out.
    const again = await tryPaths(context, tried.filter(isBlocked).slice(0, MOST_LINES), logOf);
    return [...tried.filter((path) => !isBlocked(path)), ...again, ...tried.filter(isBlocked).slice(MOST_LINES)];
  } finally {
    await close();
  }
}

function isBlocked({ state }: TriedPath): boolean {
  return state === 'blocked';
}

function report({ warn }: ApplyContext, tried: readonly TriedPath[]): void {
  for (const { state, port, protocol, to, reason } of tried) {
    if (state === 'unknown') warn(`${port}/${protocol} on ${to.name} was not tried from every node: ${reason}`);
  }
  const [first, ...others] = tried.filter(isBlocked).map(describePath);
  if (first === undefined) return;
  const more = others.length > MOST_LINES ? [`and ${others.length - MOST_LINES} more`] : [];
  throw new StepError(first, {
    output: [...others.slice(0, MOST_LINES), ...more].join('\n') || undefined,
    hint: `A filter that provision does not manage is in the way. ${FILTER_HINT} Then run again.`,
  });
}
