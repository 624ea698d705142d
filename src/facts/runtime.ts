import { namedFact, unreadable, type Fact } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';
import { requireDocker } from './docker-containers.js';
import type { CgroupDriver } from './kubeadm.js';
import { STOPPED } from './units.js';

export const CONTAINERD_SOCKET = '/run/containerd/containerd.sock';
export const CRI_SOCKET = `unix://${CONTAINERD_SOCKET}`;

export interface LiveCri {
  readonly enabled: boolean;
  readonly cgroupDriver: CgroupDriver | undefined;
}

/** A gRPC call to containerd's CRI, made with curl as crictl may be missing. CentOS 7's curl lacks HTTP/2, and fails. */
export function criCall(method: string, message: Buffer, seconds: number): Script {
  const header = Buffer.alloc(5);
  header.writeUInt32BE(message.length, 1);
  const escaped = Buffer.concat([header, message]).toString('hex').replace(/../g, '\\x$&');
  return sh`printf ${escaped} | curl -sS -m ${seconds} --noproxy '*' --http2-prior-knowledge --unix-socket ${CONTAINERD_SOCKET} \
    -H 'content-type: application/grpc' -H 'te: trailers' --data-binary @- ${`http://localhost/runtime.v1.${method}`}`;
}

/** Encodes up to 16 kB as field 1 of a protobuf message. */
function firstField(value: Buffer): Buffer {
  return Buffer.concat([Buffer.from([0x0a, 0x80 | (value.length & 0x7f), value.length >> 7]), value]);
}

/** Pulls through the CRI, so that containerd's mirrors and proxy apply as they do for the kubelet. */
export function criPull(image: string, seconds: number): Script {
  return criCall('ImageService/PullImage', firstField(firstField(Buffer.from(image))), seconds);
}

const VERBOSE = Buffer.from([0x08, 1]);
/** curl's exit codes when nothing listens (7), when it is missing (127), and when its HTTP/2 is missing or faulty. */
const CANNOT_ASK = [7, 127, 1, 2, 4, 16, 92];

/** What the running containerd tells the kubelet. Undefined when it is down, or this host's curl cannot ask it. */
export const liveCri: Fact<LiveCri | undefined> = namedFact(
  'containerd status',
  criCall('RuntimeService/Status', VERBOSE, 10),
  ({ code, stdout }) => {
    if (code !== 0) return undefined;
    if (!stdout.includes('RuntimeReady')) return { enabled: false, cgroupDriver: undefined };
    const runc = /"runc":\{.*?"options":(null|\{[^}]*\})/s.exec(stdout)?.[1];
    if (runc === undefined) return { enabled: true, cgroupDriver: undefined };
    return { enabled: true, cgroupDriver: runc.includes('"SystemdCgroup":true') ? 'systemd' : 'cgroupfs' };
  },
  { codes: [0, ...CANNOT_ASK], slow: true, buffered: true },
);

export interface LiveDocker {
  readonly cgroupDriver: string;
  readonly runningContainers: number;
}

/** Undefined when Docker is not running. Asking it then would start it, through its socket unit. */
export const liveDocker: Fact<LiveDocker | undefined> = namedFact(
  'Docker status',
  sh`${requireDocker}; docker info --format '{{.CgroupDriver}} {{.ContainersRunning}}'`,
  (output) => {
    if (output.code === STOPPED) return undefined;
    // Some clients succeed with empty fields when the daemon does not answer.
    const [, cgroupDriver, running] = /^(\w+) (\d+)$/m.exec(output.stdout) ?? [];
    if (!cgroupDriver) throw unreadable('Docker status', output);
    return { cgroupDriver, runningContainers: Number(running) };
  },
  { codes: [0, STOPPED], slow: true, buffered: true },
);
