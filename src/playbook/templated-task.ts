import type { Artifact } from '../cluster/feature.js';
import { resourcesOf } from '../engine/check.js';
import type { CheckContext, FleetReader } from '../engine/context.js';
import { Refusal, StepError } from '../engine/errors.js';
import { skip, task, type Change, type Resource, type Resources, type Skip, type Task } from '../engine/task.js';
import { readSystemFacts, type SystemFacts } from '../facts/system.js';
import { getOrAdd } from '../inventory/data.js';
import { InputError } from '../inventory/errors.js';
import type { Host } from '../inventory/model.js';
import type { CommandTask } from './bindings/code.js';
import { roundsOf, strictly, type Inclusion, type Judge, type Level, type Round } from './levels.js';
import { Deferred, recording, type Outputs, type Register, type Result } from './register.js';
import { Readings, Scope, type PlayScope, type Surroundings } from './scope.js';
import type { Settings } from './settings.js';

interface TaskSource {
  readonly id: string;
  readonly title: string;
  readonly play: PlayScope;
  readonly settings: Settings;
  /** The includes that lead to the task, the outermost first. */
  readonly inclusions: readonly Inclusion[];
  readonly own: Level;
  readonly register?: Register;
}

export interface TemplatedTask extends Task {
  /** What a bundle must hold for it on a host with these facts. Undefined if that depends on more than them. */
  readonly artifacts?: (fleet: Surroundings, host: Host, facts: SystemFacts) => Promise<Artifact[] | undefined>;
}

/** A round with its settings rendered. */
type Part = Round & { readonly task: Task };

class NotConnected extends Error {}

/** What a fact throws that a bundle's maker cannot know. */
export const KNOWN_ON_HOST = 'only the host knows this fact';

const mayHold: Judge = (condition, scope) => strictly(condition, scope).catch(() => true);

/** Placeholder facts and output, for a trial rendering that only finds out which secrets and files a task uses. */
const ANY_SYSTEM: SystemFacts = {
  os: { id: 'centos', version: '9', major: 9, codename: 'stable' },
  hostname: 'localhost',
  kernel: '5.14.0',
  arch: 'x86_64',
  cpus: 2,
  memoryMb: 4096,
};
const ANY_OUTPUT: readonly Result[] = [{ output: { code: 0, stdout: '0', stderr: '', bytes: Buffer.from('0') } }];

/**
 * A task whose templates are rendered once for each host: before connecting, or at its first check if they use facts.
 * If they use registered output, they are rendered at every check.
 */
export function templatedTask(source: TaskSource): TemplatedTask {
  const { id, title, play, register } = source;
  const inRun = (): { bound: Map<string, Part[]>; facts: Map<string, Promise<SystemFacts>> } => ({
    bound: new Map(),
    facts: new Map(),
  });

  async function prepare(fleet: FleetReader, host: Host): Promise<void> {
    const lack = (one: Register): string | undefined => leftOut(one, fleet, host);
    const scopeWith = (facts: () => Promise<SystemFacts>): Scope => Scope.of(new Readings(fleet, host, facts), play);
    const notConnected = (): Promise<never> => Promise.reject(new NotConnected());
    register?.set(fleet, host, undefined);
    let parts: Part[];
    try {
      parts = await bind(source, scopeWith(notConnected), { lack, read: notConnected }, strictly);
      fleet.once(inRun).bound.set(host.name, parts);
    } catch (error) {
      if (!(error instanceof NotConnected)) throw error;
      // A trial rendering resolves the task's secrets. Its errors are ignored, as the placeholders may cause them.
      const scope = scopeWith(() => Promise.resolve(ANY_SYSTEM));
      const outputs = { lack, read: () => Promise.resolve(ANY_OUTPUT) };
      parts = await bind(source, scope, outputs, () => Promise.resolve(true)).catch(() => []);
    }
    for (const part of parts) await part.task.prepare?.(fleet, host);
  }

  async function resources(context: CheckContext): Promise<Resources | Skip> {
    const { host } = context;
    const { bound, facts } = context.once(inRun);
    register?.set(context, host, undefined);
    const prepared = bound.get(host.name);
    if (prepared) return wantedOf(prepared, context, register);

    const readings = new Readings(context, host, () => getOrAdd(facts, host.name, () => readSystemFacts(context)));
    const scope = Scope.of(readings, play);
    const outputs: Outputs = {
      lack: (one) => leftOut(one, context, host),
      // In a plan, this waits until the earlier tasks have been checked.
      read: (one) => context.earlierChanges().then(() => one.results(context, host)),
    };
    let parts: Part[];
    try {
      parts = await bind(source, scope, outputs, strictly);
    } catch (error) {
      if (error instanceof Deferred) return [await placeholder(source, scope, outputs, error)];
      throw error instanceof InputError ? new Refusal(error.message) : error;
    }
    const usesOutput = readings.outputsRead > 0;
    if (!usesOutput) bound.set(host.name, parts);
    const wanted = await wantedOf(parts, context, register);
    const asShown = usesOutput && source.settings.kind === 'command';
    return asShown && !('skip' in wanted) ? wanted.map((resource) => affecting(id, resource)) : wanted;
  }

  const artifacts: TemplatedTask['artifacts'] = (fleet, host, facts) =>
    artifactsOf(source, Scope.of(new Readings(fleet, host, () => Promise.resolve(facts)), play));
  return { id, title, prepare, resources, ...(source.settings.hasArtifacts && { artifacts }) };
}

/** A condition that cannot be judged without the host counts as met. */
async function artifactsOf(source: TaskSource, scope: Scope): Promise<Artifact[] | undefined> {
  const outputs: Outputs = { lack: () => undefined, read: () => Promise.reject(new NotConnected()) };
  const found: Artifact[] = [];
  try {
    for (const { scope: inner, skipped } of await roundsOf(source, scope, outputs, mayHold)) {
      if (inner && !skipped) found.push(...(await source.settings.artifacts(inner)));
    }
  } catch (error) {
    if (error instanceof NotConnected || (error as Error).message.includes(KNOWN_ON_HOST)) return undefined;
    throw error;
  }
  return found;
}

function leftOut(register: Register, fleet: FleetReader, host: Host): string | undefined {
  return register.isInRun(fleet, host) ? undefined : 'the tags leave out the task that registers it';
}

async function bind(source: TaskSource, scope: Scope, outputs: Outputs, judge: Judge): Promise<Part[]> {
  const { id, title, settings } = source;
  const parts: Part[] = [];
  for (const round of await roundsOf(source, scope, outputs, judge)) {
    const { scope: inner, skipped } = round;
    const bound = inner && !skipped ? await settings.bind(inner) : (): Skip => skip(skipped ?? '');
    parts.push({ ...round, task: typeof bound === 'function' ? task(id, title, bound) : bound });
  }
  return parts;
}

async function wantedOf(parts: Part[], context: CheckContext, register?: Register): Promise<Resource[] | Skip> {
  for (const warning of parts[0]?.scope?.readings.warnings ?? []) context.warn(warning);
  const results: Result[] = [];
  const wanted = await Promise.all(
    parts.map(async ({ scope, skipped, task: part }) => {
      const result = { scope, skipped: skipped && `it was skipped (${skipped})` };
      results.push(result);
      return register && !skipped ? [recording(register, part as CommandTask, result)] : resourcesOf(part, context);
    }),
  );
  register?.set(context, context.host, results);
  if (wanted.some((part) => !('skip' in part))) return wanted.flatMap((part) => ('skip' in part ? [] : part));
  return wanted[0] ?? [];
}

/** What a plan shows of a task that waits for output: as much as can be rendered without it. */
async function placeholder(source: TaskSource, scope: Scope, outputs: Outputs, cause: Deferred): Promise<Resource> {
  const rounds = await roundsOf(source, scope, outputs, mayHold).catch((): Round[] => [{}]);
  const changes: Change[] = [];
  for (const round of rounds.filter(({ skipped }) => !skipped)) {
    const { summary, risk, path } = await source.settings.foresee(round.scope);
    changes.push({
      summary: `${summary}, depending on the output in ${cause.variable}`,
      deferred: true,
      risk,
      affects: [source.id],
      // No file has this digest, so a service that watches the path plans its restart.
      writes: path === undefined ? undefined : { [path]: 'deferred' },
      apply: () => Promise.reject(new StepError(cause.message)),
    });
  }
  return () => Promise.resolve(changes);
}

/** Consent to a command's placeholder covers the command, whose wording is known only at its turn. */
function affecting(id: string, resource: Resource): Resource {
  return async (context) =>
    (await resource(context)).map((change) => (change.risk ? { ...change, affects: [id] } : change));
}
