import { namedFact, type Fact, type FactOutput } from '../engine/fact.js';
import { sh, type Script } from '../ssh/script.js';
import { fromJson } from './documents.js';
import { requireActive, STOPPED } from './units.js';

/** Goes before any read of Docker: a client that finds it stopped would start it through its socket. */
export const requireDocker: Script = requireActive('docker.service');

/** The part of `docker container inspect` that is used. */
export interface Container {
  readonly Id: string;
  readonly RestartCount: number;
  readonly State: {
    readonly Status: string;
    readonly Running: boolean;
    readonly Pid: number;
    readonly ExitCode: number;
    readonly OOMKilled?: boolean;
    readonly Error?: string;
  };
  readonly Config: {
    readonly Image: string;
    readonly Hostname: string;
    readonly Env: readonly string[] | null;
    readonly Cmd: readonly string[] | null;
    readonly Labels: Readonly<Partial<Record<string, string>>> | null;
    readonly StopTimeout?: number;
  };
  readonly HostConfig: {
    readonly Privileged: boolean;
    readonly Memory: number;
    readonly ShmSize: number;
    readonly RestartPolicy: { readonly Name: string };
    readonly PortBindings: Readonly<Record<string, readonly { HostIp: string; HostPort: string }[] | null>> | null;
  };
  readonly Mounts: readonly {
    readonly Type: string;
    readonly Name?: string;
    readonly Source: string;
    readonly Destination: string;
    readonly RW: boolean;
  }[];
}

export interface ContainerState {
  /** False while Docker is stopped or not installed: nothing is known then. */
  readonly known: boolean;
  readonly container?: Container;
}

export function containerState(name: string): Fact<ContainerState> {
  const script = sh`${requireDocker}; docker container inspect -- ${name}`;
  const parse = ({ code, stdout }: FactOutput): ContainerState => {
    if (code !== 0) return { known: code !== STOPPED };
    // Docker also answers to the start of an id, and `db2` is three hexadecimal digits.
    const found = fromJson("Docker's answer", stdout) as (Container & { Name: string })[];
    return { known: true, container: found.find(({ Name }) => Name === `/${name}`) };
  };
  const absent = /no such container|multiple ids found/i;
  return namedFact(`container ${name}`, script, parse, { codes: [0, STOPPED], absent, slow: true, buffered: true });
}

/** False too while Docker is stopped. */
export function hasImage(image: string): Fact<boolean> {
  const script = sh`${requireDocker}; docker image inspect --format . -- ${image}`;
  const options = { codes: [0, STOPPED], absent: /no such image/i, slow: true, buffered: true };
  return namedFact(`image ${image}`, script, ({ code }) => code === 0, options);
}

/** The last lines of a container's log for an error message, or why Docker cannot give them. */
export function containerLog(name: string, count = 20): Fact<string> {
  const script = sh`${requireDocker}; docker logs --tail ${count} -- ${name} 2>&1`;
  return namedFact(`log of container ${name}`, script, ({ stdout }) => stdout, { codes: 'any', slow: true });
}
