import pLimit from 'p-limit';
import type { FleetReader } from '../../engine/context.js';
import { ifReachable } from '../../engine/errors.js';
import { arrivals, REFUSED, tcpCall, udpSend } from '../../facts/calls.js';
import { listeners } from '../../facts/network.js';
import type { Host } from '../../inventory/model.js';
import { collect } from '../live.js';
import type { Path } from './needed.js';

const AT_A_TIME = 48;
const CONNECT_SECONDS = 5;
const DISCARD_PORT = 9;

export interface TriedPath extends Path {
  /** `unknown`: one end is out of reach, or has no way to tell. */
  readonly state: 'open' | 'blocked' | 'unknown';
  readonly reason?: string;
}

/** Where a host's temporary listener logs the datagrams that reach a port. */
export type LogOf = (path: Path) => string | undefined;

export function describePath({ from, to, port, protocol, declared, reason }: TriedPath): string {
  const target = `${port}/${protocol} (${declared.purpose})`;
  return `${from.name} cannot reach ${target} on ${to.name} (${to.address}): ${reason}`;
}

/** Sends test traffic along each path. It only reads facts, so it needs no API and leaves nothing behind. */
export function tryPaths(fleet: FleetReader, paths: readonly Path[], logOf?: LogOf): Promise<TriedPath[]> {
  const limit = pLimit(AT_A_TIME);
  // A host's datagrams are looked for together, and before the connection table forgets them.
  const groups = new Map<string, Path[]>();
  for (const [index, path] of paths.entries()) {
    const key = path.protocol === 'udp' ? [path.to.name, path.port, Math.floor(index / AT_A_TIME)].join() : `${index}`;
    groups.set(key, [...(groups.get(key) ?? []), path]);
  }
  return collect([...groups.values()], (group) =>
    limit(async () => {
      const tried = await ifReachable(tryGroup(fleet, group, logOf));
      return tried ?? group.map(outOfReach);
    }),
  );
}

function outOfReach(path: Path): TriedPath {
  return { ...path, state: 'unknown', reason: 'one of them is out of reach' };
}

async function tryGroup(fleet: FleetReader, paths: readonly Path[], logOf?: LogOf): Promise<TriedPath[]> {
  const [first] = paths;
  if (!first) return [];
  // A host that is off must not pass for a filter.
  await fleet.on(first.to).loginUser();
  return first.protocol === 'tcp' ? [await tryTcp(fleet, first)] : tryUdp(fleet, first, paths, logOf?.(first));
}

export async function listensOn(fleet: FleetReader, { to, port, protocol }: Path): Promise<boolean> {
  const sockets = await fleet.on(to).read(listeners);
  const reachable = ({ address }: { address: string }): boolean => !/^(127\.|\[?::1\b)/.test(address);
  return sockets.some((socket) => socket.port === port && socket.protocol === protocol && reachable(socket));
}

async function tryTcp(fleet: FleetReader, path: Path): Promise<TriedPath> {
  const { from, to, port } = path;
  const listened = await listensOn(fleet, path);
  const answer = await fleet.on(from).read(tcpCall(to.address, port, { seconds: CONNECT_SECONDS }));
  if (answer === true) return { ...path, state: 'open' };
  // A filter that rejects and a port without a program give the same answer.
  if (answer === REFUSED && !(listened && (await listensOn(fleet, path)))) {
    return { ...path, state: 'unknown', reason: 'nothing listens there' };
  }
  return { ...path, state: 'blocked', reason: answer };
}

async function tryUdp(
  fleet: FleetReader,
  { to, port }: Path,
  paths: readonly Path[],
  log: string | undefined,
): Promise<TriedPath[]> {
  const send = (from: Host, toPort: number): Promise<{ trace?: string; problem?: string } | undefined> =>
    ifReachable(fleet.on(from).read(udpSend(to.address, toPort)));
  const [own, ...sent] = await Promise.all([
    log ? undefined : send(to, DISCARD_PORT),
    ...paths.map(({ from }) => send(from, port)),
  ]);
  const traces = [own, ...sent].flatMap((one) => one?.trace ?? []);
  const arrived = traces.length > 0 ? await fleet.on(to).read(arrivals(traces, log)) : [];
  // The host's datagram to itself shows whether it has a connection table at all.
  const wouldNotice = log !== undefined || arrived.includes(own?.trace ?? '');
  return paths.map((path, index): TriedPath => {
    const result = sent[index];
    if (!result) return outOfReach(path);
    if (result.problem) return { ...path, state: 'blocked', reason: `it cannot send (${result.problem})` };
    if (arrived.includes(result.trace ?? '')) return { ...path, state: 'open' };
    if (wouldNotice) return { ...path, state: 'blocked', reason: 'no datagram arrives' };
    return { ...path, state: 'unknown', reason: `${to.name} tracks no connections` };
  });
}
