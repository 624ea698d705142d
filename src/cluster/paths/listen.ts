import { randomBytes } from 'node:crypto';
import type { HostWriter } from '../../engine/context.js';
import { inNetworkOf } from '../../facts/calls.js';
import { linesOf } from '../../facts/text.js';
import { lines, sh, type Script } from '../../ssh/script.js';

/** The last line of the many packets that a TCP listener sends. */
export const PAGE_END = '10000';
const LONGEST_SECONDS = 900;

export interface Socket {
  readonly address: string;
  readonly port: number;
  readonly protocol: 'tcp' | 'udp';
  /** A process in the pod whose network it is in. The host's own network by default. */
  readonly pid?: number;
}

export interface Listening {
  /** Each socket that could be opened, with the file that logs what a UDP socket receives. */
  readonly logs: ReadonlyMap<Socket, string>;
  readonly close: () => Promise<void>;
}

function start({ address, port, protocol, pid }: Socket, log: string): Script {
  const place = address.includes(':') ? `[${address}]:${port}` : `${address}:${port}`;
  const mode = protocol === 'tcp' ? '--accept' : '--datagram';
  const answer = protocol === 'tcp' ? sh`exec seq ${PAGE_END} >&3` : sh`exec cat <&3`;
  return sh`
    ${inNetworkOf(pid)} "$activate" -l ${place} ${mode} /bin/bash -c ${answer.source} >${log} 2>&1 &
    for _ in {1..200}; do
      if grep -qs '^Listening on' ${log}; then echo ${log} >>"$folder"/opened; break; fi
      kill -0 $! 2>/dev/null || break
      sleep 0.05
    done`;
}

/**
 * Opens sockets with systemd's own test program, as hosts have no nc. They belong to a command that goes on running,
 * so they close by themselves when the run dies, and never stand in the way of the next.
 */
export async function listen(host: HostWriter, sockets: readonly Socket[]): Promise<Listening> {
  const folder = `/run/provision/listen.${randomBytes(6).toString('hex')}`;
  const logs = sockets.map((socket, index) => [socket, `${folder}/${index}`] as const);
  const script = sh`
    folder=${folder}
    finish() { for job in $(jobs -p); do kill "$job" 2>/dev/null; done; wait; rm -rf "$folder"; }
    trap finish EXIT
    mkdir "$folder" && mkfifo "$folder"/close && exec 9<>"$folder"/close && : >"$folder"/opened || exit
    activate=$(type -P systemd-socket-activate || echo /usr/lib/systemd/systemd-activate)
    export SYSTEMD_LOG_TARGET=console SYSTEMD_LOG_LEVEL=info
    ${lines(logs.map(([socket, log]) => start(socket, log)))}
    mv "$folder"/opened "$folder"/ready
    read -r -t ${LONGEST_SECONDS} -u 9 _`;
  const running = host.attempt(script, { timeoutSeconds: LONGEST_SECONDS + 60 }).catch(() => undefined);
  const ready = sh`for _ in {1..1200}; do cat ${folder}/ready 2>/dev/null && break; sleep 0.05; done`;
  const opened = linesOf((await host.attempt(ready)).stdout.toString());
  return {
    logs: new Map(logs.filter(([, log]) => opened.includes(log))),
    async close() {
      await host.attempt(sh`[ ! -p ${folder}/close ] || echo 1<>${folder}/close`).catch(() => undefined);
      await running;
    },
  };
}
