import type { CheckContext } from '../engine/context.js';
import { StepError } from '../engine/errors.js';
import type { Change, Resource } from '../engine/task.js';
import { containerLog, containerState, hasImage, type Container } from '../facts/docker-containers.js';
import { sh, type Script } from '../ssh/script.js';
import { createOptions, describeSettings, isOurs, settingsOf, type ContainerSettings } from './container-settings.js';
import { unifiedDiff } from './diff.js';

const PULL_SECONDS = 7200;
const TRANSIENT_PULL_ERRORS = /i\/o timeout|handshake timeout|connection reset|unexpected EOF|status:? 50[234]/i;

export interface ContainerSpec extends ContainerSettings {
  readonly name: string;
  /** `running` by default. `absent` keeps its volumes. */
  readonly state?: 'running' | 'stopped' | 'absent';
  /** False for an image that an earlier step builds. Otherwise it is pulled if the host lacks it. */
  readonly pull?: boolean;
  /** Runs on the host before our running container is stopped. Its failure is ignored. */
  readonly beforeStop?: Script;
}

/** A Docker container. Docker cannot change most settings of one, so a difference replaces it; its volumes stay. */
export function container(spec: ContainerSpec): Resource {
  const { name, state = 'running' } = spec;
  return async (context) => {
    checkSpec(spec);
    const { known, container: now } = await context.read(containerState(name));
    if (!known) return withoutDocker(context, spec);
    if (state === 'absent') return now ? [removal(spec, now)] : [];
    if (now && isOurs(now) && matches(spec, now)) return stateChanges(context, spec, now);
    const pull = spec.pull !== false && !(await context.read(hasImage(spec.image)));
    return [...(pull ? [pulling(spec)] : []), await creation(spec, now)];
  };
}

function checkSpec({ name, env = {}, volumes = [] }: ContainerSpec): void {
  if (!/^[a-zA-Z0-9][\w.-]+$/.test(name)) throw new StepError(`${JSON.stringify(name)} cannot name a container`);
  for (const [key, value] of Object.entries(env)) {
    if (!/^[^\s=#][^\s=]*$/.test(key)) throw new StepError(`${JSON.stringify(key)} cannot name a variable`);
    if (/[\r\n]/.test(value)) throw new StepError(`the value of ${key} has a line break, which Docker cannot read`);
  }
  const path = volumes.flatMap(({ source, target }) => [source, target]).find((text) => text.includes(':'));
  if (path) throw new StepError(`the path of a volume cannot hold a colon: ${path}`);
}

async function withoutDocker(context: CheckContext, spec: ContainerSpec): Promise<Change[]> {
  const dockerMayCome = (await context.earlierChanges()).some((change) => !change.passive);
  if (!dockerMayCome) {
    const hint = 'Install and start Docker first: `provision up` does so on nodes and db2 hosts.';
    throw new StepError(`Docker is not running, so the container ${spec.name} cannot be checked`, { hint });
  }
  const summary = `have the container ${spec.name} ${spec.state ?? 'running'}, once Docker runs`;
  const details = spec.state === 'absent' ? {} : await creation(spec, undefined);
  return [{ ...details, summary, deferred: true, apply: ({ converge }) => converge([container(spec)]) }];
}

function matches(spec: ContainerSpec, now: Container): boolean {
  const current = settingsOf(now);
  return describeSettings(spec, current) === describeSettings(current);
}

function stop({ beforeStop }: ContainerSpec, now: Container): Script {
  const prepare = beforeStop && isOurs(now) && now.State.Status === 'running';
  return sh`
    ${prepare ? sh`( ${beforeStop} ) || true` : []}
    docker stop ${now.Id} >/dev/null`;
}

async function stateChanges({ read }: CheckContext, spec: ContainerSpec, now: Container): Promise<Change[]> {
  const { name, state = 'running' } = spec;
  if (state === 'stopped') {
    const apply: Change['apply'] = ({ job }) => job(`container-${name}`, stop(spec, now));
    return now.State.Running ? [{ summary: `stop the container ${name}`, apply }] : [];
  }
  if (now.State.Status === 'running') return [];
  if (now.State.Status === 'restarting') {
    throw new StepError(`the container ${name} keeps exiting, last with code ${now.State.ExitCode}`, {
      output: await read(containerLog(name)),
    });
  }
  const verb = now.State.Status === 'paused' ? 'unpause' : 'start';
  return [{ summary: `${verb} the container ${name}`, apply: ({ run }) => run(sh`docker ${verb} ${now.Id}`) }];
}

function removal(spec: ContainerSpec, now: Container): Change {
  return {
    summary: `remove the container ${spec.name}${isOurs(now) ? '' : ', which provision did not make'}`,
    risk: isOurs(now) ? 'remove' : 'adopt',
    apply: ({ job }) => job(`container-${spec.name}`, sh`${stop(spec, now)}; docker rm ${now.Id}`),
  };
}

function pulling({ name, image }: ContainerSpec): Change {
  const options = {
    timeoutSeconds: PULL_SECONDS,
    retry: { on: TRANSIENT_PULL_ERRORS, seconds: 120 },
    hint: 'Check the name of the image, and that the host can reach its registry.',
  };
  return { summary: `pull ${image}`, apply: ({ job }) => job(`pull-${name}`, sh`docker pull -- ${image}`, options) };
}

async function creation(spec: ContainerSpec, now: Container | undefined): Promise<Change> {
  const { name, ports = [] } = spec;
  const old = now && settingsOf(now);
  const change = {
    diff: await unifiedDiff(`container ${name}`, old && describeSettings(old), describeSettings(spec, old)),
    // A published port is open whatever the firewall says, as Docker's own rules come first.
    exposes: ports
      .filter(({ address }) => !address?.startsWith('127.'))
      .map(({ address = '0.0.0.0', host, protocol = 'tcp' }) => `${address}:${host}/${protocol} (container ${name})`),
    apply: (({ job }) => job(`container-${name}`, replace(spec, now))) satisfies Change['apply'],
  };
  if (!now) return { ...change, summary: `create the container ${name}` };
  if (!isOurs(now)) {
    const summary = `replace the container ${name}, which provision did not make; it is kept as ${asideName(name, now)}`;
    return { ...change, summary, risk: 'adopt' };
  }
  const live = now.State.Running && now.State.Status !== 'restarting';
  const summary = `recreate the container ${name}, keeping its volumes`;
  return { ...change, summary, risk: live ? 'restart' : undefined };
}

function asideName(name: string, { Id }: Container): string {
  return `${name}-replaced-${Id.slice(0, 12)}`;
}

/** The new container is made first, so that settings which Docker refuses leave the old one running. */
function replace(spec: ContainerSpec, now: Container | undefined): Script {
  const { name, image, command = [], env = {}, state = 'running' } = spec;
  const draft = `${name}-provision-draft`;
  const variables = Object.entries(env).map(([key, value]) => `${key}=${value}`);
  const retire = (old: Container): Script =>
    isOurs(old)
      ? sh`docker rm ${old.Id}`
      : sh`docker update --restart=no ${old.Id}; docker rename ${old.Id} ${asideName(name, old)}`;
  return sh`# create the container ${name}
    docker rm --volumes ${draft} &>/dev/null || true
    printf '%s\n' ${variables} |
      docker create --name=${draft} --env-file=/dev/stdin ${createOptions(spec)} -- ${image} ${command} >/dev/null
    ${now ? sh`${stop(spec, now)}; { ${retire(now)}; } >/dev/null` : []}
    docker rename ${draft} ${name}
    ${state === 'running' ? sh`docker start ${name} >/dev/null` : []}`;
}
