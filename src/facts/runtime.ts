import { fact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import type { CgroupDriver } from './kubeadm.js';

export const CONTAINERD_SOCKET = '/run/containerd/containerd.sock';

export interface LiveCri {
  readonly enabled: boolean;
  readonly cgroupDriver: CgroupDriver | undefined;
}

/**
 * What the running containerd tells the kubelet: the CRI's verbose Status call, made with curl as crictl may be
 * missing. Undefined when it is down, or when curl lacks HTTP/2, as on CentOS 7.
 */
export const liveCri: Fact<LiveCri | undefined> = fact(
  sh`printf '\0\0\0\0\2\10\1' | curl -sS -m 10 --noproxy '*' --http2-prior-knowledge --unix-socket ${CONTAINERD_SOCKET} \
    -H 'content-type: application/grpc' -H 'te: trailers' --data-binary @- http://localhost/runtime.v1.RuntimeService/Status`,
  ({ code, stdout }) => {
    if (code !== 0) return undefined;
    if (!stdout.includes('RuntimeReady')) return { enabled: false, cgroupDriver: undefined };
    const runc = /"runc":\{.*?"options":(null|\{[^}]*\})/s.exec(stdout)?.[1];
    return {
      enabled: true,
      cgroupDriver: runc === undefined ? undefined : driverOf(runc.includes('"SystemdCgroup":true')),
    };
  },
  { slow: true },
);

function driverOf(systemd: boolean): CgroupDriver {
  return systemd ? 'systemd' : 'cgroupfs';
}

export interface LiveDocker {
  readonly cgroupDriver: string;
  readonly runningContainers: number;
}

/** Undefined when Docker is not running. Asking it then would start it, through its socket unit. */
export const liveDocker: Fact<LiveDocker | undefined> = fact(
  sh`systemctl is-active --quiet docker && docker info --format '{{.CgroupDriver}} {{.ContainersRunning}}'`,
  ({ code, stdout }) => {
    const [cgroupDriver = '', running] = stdout.trim().split(' ');
    return code === 0 ? { cgroupDriver, runningContainers: Number(running) } : undefined;
  },
  { slow: true },
);
