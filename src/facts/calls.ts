// Test traffic from a host, or from one of its pods. It needs only bash and coreutils, and changes nothing.
import { randomInt } from 'node:crypto';
import { namedFact, type Fact, type FactOutput } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';
import { linesOf } from './text.js';

export const REFUSED = 'connection refused';
const TIMED_OUT = 124;

export interface Caller {
  /** A process in the pod whose network makes the call. The host's own network by default. */
  readonly pid?: number;
  readonly seconds: number;
}

/** The words that run a program in a pod's network. */
export function inNetworkOf(pid: number | undefined): Script {
  return pid === undefined ? sh`` : sh`nsenter -t ${pid} -n`;
}

function call(name: string, script: Script, { pid, seconds }: Caller, judge: (text: string) => true | string): Answer {
  const parse = ({ code, stdout, stderr }: FactOutput): true | string => {
    if (code === 0) return judge(stdout);
    return code === TIMED_OUT ? judge(stdout) : lastWords(stderr);
  };
  const command = sh`${inNetworkOf(pid)} timeout ${seconds} bash -ec ${script.source}`;
  return namedFact(name, command, parse, { codes: 'any', slow: true });
}

function lastWords(stderr: string): string {
  return linesOf(stderr)[0]?.split(': ').at(-1)?.toLowerCase() ?? 'the call failed';
}

/** True, or why not. */
type Answer = Fact<true | string>;

export function tcpCall(address: string, port: number, caller: Caller): Answer {
  const script = sh`exec 3<>/dev/tcp/${address}/${port}; echo connected`;
  return call(`call to ${address}:${port}`, script, caller, (text) => text !== '' || 'no answer');
}

/** Reads all that a server sends, whose last line must be `ending`. A long text also shows a wrong MTU. */
export function download(address: string, port: number, ending: string, caller: Caller): Answer {
  const script = sh`exec 3<>/dev/tcp/${address}/${port}; echo connected; exec tail -n 1 <&3`;
  return call(`download from ${address}:${port}`, script, caller, (text) => {
    if (text === '') return 'no answer';
    return linesOf(text)[1] === ending || 'it connects, but large packets are lost, as with a wrong MTU';
  });
}

const DNS_HEADER_BYTES = 12;
const DNS_ERRORS: Partial<Record<number, string>> = { 2: 'SERVFAIL', 3: 'NXDOMAIN', 5: 'REFUSED' };

function dnsQuestion(name: string): Buffer {
  const labels = name.split('.').flatMap((label) => [label.length, ...Buffer.from(label)]);
  const header = [randomInt(256), randomInt(256), 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
  return Buffer.from([...header, ...labels, 0, 0, 1, 0, 1]);
}

/** Whether a DNS server has an IPv4 address for a name. */
export function dnsLookup(server: string, name: string, caller: Caller): Answer {
  const question = dnsQuestion(name).toString('hex').replace(/../g, '\\x$&');
  // The printf of bash and that of uutils would send what follows a newline byte as a second datagram.
  const script = sh`set -o pipefail; exec 3<>/dev/udp/${server}/53
    printf ${question} | dd bs=512 iflag=fullblock status=none >&3
    dd bs=4096 count=1 status=none <&3 | base64`;
  return call(`DNS lookup of ${name}`, script, caller, (text) => {
    const reply = Buffer.from(text, 'base64');
    if (reply.length < DNS_HEADER_BYTES) return 'no answer';
    const error = reply.readUInt8(3) & 0x0f;
    if (error !== 0) return `it answers ${DNS_ERRORS[error] ?? `error ${error}`}`;
    return reply.readUInt16BE(6) > 0 || 'it answers with no address';
  });
}

/**
 * Sends a few datagrams. Each holds its own ports, written as the kernel's connection table writes them, so that the
 * same text finds them there and in a listener's log.
 */
export function udpSend(address: string, port: number): Fact<{ trace: string } | { problem: string }> {
  const script = sh`
    exec 3<>/dev/udp/${address}/${port} || exit
    socket=$(readlink /proc/self/fd/3)
    read -r _ own _ < <(grep -E "^ *([^ ]+ +){9}\${socket//[^0-9]/} " /proc/net/udp) || exit
    trace="sport=$((16#\${own#*:})) dport="${port}" "
    echo "$trace" >&3 || exit
    for _ in 1 2; do sleep 0.1; echo "$trace" >&3 2>/dev/null; done
    echo "$trace"`;
  const parse = ({ code, stdout, stderr }: FactOutput): { trace: string } | { problem: string } =>
    code === 0 ? { trace: stdout.replace('\n', '') } : { problem: lastWords(stderr) };
  return namedFact(`datagrams to ${address}:${port}`, script, parse, { codes: 'any', slow: true });
}

/**
 * Those of the traces that have arrived, by a listener's log or else by the connection table. The kernel enters a
 * datagram in that table only once it has passed every filter.
 */
export function arrivals(traces: readonly string[], log?: string): Fact<string[]> {
  const source = log ? sh`cat ${log}` : sh`cat /proc/net/nf_conntrack || conntrack -L -p udp`;
  const script = sh`
    traces=$(cat)
    for _ in 1 2 3 4 5 6 7 8; do
      found=$({ ${source}; } 2>/dev/null | grep -aoF -- "$traces" | sort -u)
      [ "$(grep -c . <<<"$found")" -lt ${new Set(traces).size} ] || break
      sleep 0.5
    done
    echo "$found"`;
  return namedFact('arrived datagrams', script, ({ stdout }) => linesOf(stdout), {
    stdin: traces.join('\n'),
    slow: true,
  });
}
