// A stand-in for hosts, for tests of decisions. It answers facts by name and runs no command: the lab proves those.
// The inventory, the playbooks, the tasks and the engine are the real ones.
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { stringify } from 'yaml';
import { merge, type Settings } from '../../lab/inventory.js';
import { loadInventory } from '../../src/api.js';
import type { FleetReader } from '../../src/engine/context.js';
import type { RunEvent, StepResult } from '../../src/engine/events.js';
import { Fleet, type FleetOptions } from '../../src/engine/fleet.js';
import { runningJobs } from '../../src/engine/jobs.js';
import type { Play, Task } from '../../src/engine/task.js';
import type { Host, Inventory } from '../../src/inventory/model.js';
import { selectHosts } from '../../src/inventory/patterns.js';
import { resolveSecrets } from '../../src/inventory/secrets.js';
import { builtInPlaybook, loadPlaybook } from '../../src/playbook/load.js';
import { selectPlays } from '../../src/playbook/select.js';
import { secretsFor, startRun, type StartOptions } from '../../src/run/start.js';
import { ConnectionError } from '../../src/ssh/connection.js';
import { builtInTasks } from '../../src/tasks/features.js';
import { leavingHost, withLeaving } from '../../src/tasks/removal/leaving.js';
import { answer, Unanswered } from './fake-answers.js';
import { placed, type FakeHost } from './fake-cluster.js';
import { fails, Output, prints, RECORDED, type HostState } from './host-states.js';

export {
  bare,
  bareDebian,
  changed,
  cluster,
  controlPlaneOf,
  down,
  fails,
  memberOf,
  prints,
  RECORDED,
  recorded,
} from './host-states.js';

/** A command that a change sent. */
export interface Write {
  host: string;
  /** The task that sent it, which may belong to another host. */
  task: string;
  script: string;
  stdin?: string;
}

export interface Options extends Omit<StartOptions, 'plays'>, Pick<FleetOptions, 'parameters'> {
  limit?: string;
  tags?: string[];
  skipTags?: string[];
  extraVars?: Record<string, unknown>;
  /** The host that `remove-node` is to remove. */
  leaving?: string;
  /** Files beside the inventory and the playbook, by name. */
  files?: Record<string, string | Buffer>;
  /**
   * Without this every command fails, so that a run ends at its first write. With it a command succeeds, unless this
   * returns `fails()`. No command changes the state by itself: change `hosts.state` here, or the read-back will fail.
   */
  onWrite?: (write: Write) => unknown;
}

/** The name of a built-in playbook, or a user's playbook as data or as YAML. */
type PlaybookSource = string | object[];

/** The settings that the recorded host was built with. */
const SETTINGS = {
  name: 'lab',
  kubernetes: { kubeProxy: { conntrack: { maxPerCore: 0 } } },
  runtime: { containerd: { plugins: { 'io.containerd.grpc.v1.cri': { restrict_oom_score_adj: true } } } },
};
const DB2 = { acceptLicense: true, password: RECORDED.db2Password, database: 'sample' };

/** Its hosts' facts come from `read`, and never reach a shell. */
export class FakeFleet extends Fleet {
  constructor(
    options: FleetOptions,
    readonly read: (host: string, fact) => unknown,
  ) {
    super(options);
  }

  override machine(host: Host) {
    const machine = super.machine(host);
    machine.facts.read = async (fact) => {
      await Promise.all([machine.shell(), nextTurn()]);
      return this.read(host.name, fact);
    };
    return machine;
  }
}

class FakeHosts {
  /** Each host's state by name. A test may change it between runs, or during one. */
  readonly state: Record<string, FakeHost>;
  /** Every command that was sent, and every fact that was read as `HOST: NAME`, in all runs. */
  readonly writes: Write[] = [];
  readonly reads: string[] = [];

  constructor(
    states: Record<string, HostState>,
    readonly settings: Settings,
  ) {
    this.state = Object.fromEntries(placed(states).map((host) => [host.name, host]));
  }

  /** Plans one task on one host. A built-in task can be given by its id. */
  async plan(task: Task | string, host: string, options: Options = {}) {
    const { steps, warnings } = await this.runTask(task, host, { ...options, check: true });
    const [{ status, changes, checks = [], reason, error }] = steps;
    const risks = [...new Set(changes.flatMap(({ risk }) => risk ?? []))];
    const plans = changes.map(({ summary }) => summary);
    return { status, plans, risks, changes, checks, skipped: reason, error: error?.message, warnings };
  }

  /** Runs one task, as a play of its own, on the hosts that match a pattern. */
  runTask(task: Task | string, hosts: string, options: Options = {}) {
    const found = typeof task === 'string' ? builtInTasks.get(task) : task;
    if (!found) throw new Error(`there is no task ${task}`);
    return this.#run(options, async (inventory) => [
      { name: 'test', hosts: selectHosts(inventory, hosts), tasks: [found] },
    ]);
  }

  planPlaybook(playbook: PlaybookSource, options: Options = {}) {
    return this.run(playbook, { ...options, check: true });
  }

  run(source: PlaybookSource, options: Options = {}) {
    const builtIn = typeof source === 'string' && /^[\w-]+$/.test(source);
    const files = { ...options.files, 'site.yml': typeof source === 'string' ? source : stringify(source) };
    return this.#run({ ...options, files }, async (inventory, selected, folder) => {
      const playbook = builtIn
        ? await builtInPlaybook(source, inventory)
        : await loadPlaybook(join(folder, 'site.yml'), inventory, () => import('../../src/index.js'));
      return selectPlays(playbook, inventory, { selected, tags: options.tags, skipTags: options.skipTags });
    });
  }

  /** For code that only reads, such as `status`. */
  read<T>(action: (fleet: FleetReader) => Promise<T>, options: Options = {}): Promise<T> {
    return this.#withFleet(options, [], (fleet) => action(fleet.reader));
  }

  /** For a test that calls the engine itself. `folder` holds the inventory and `options.files`. */
  withFleet<T>(action: (fleet: Fleet, folder: string) => Promise<T>, options: Options = {}): Promise<T> {
    return this.#withFleet(options, [], action);
  }

  #run(
    options: Options,
    playsOf: (inventory: Inventory, selected: readonly Host[], folder: string) => Promise<Play[]>,
  ) {
    const events: RunEvent[] = [];
    const earlierWrites = this.writes.length;
    return this.#withFleet(options, events, async (fleet, folder) => {
      const { inventory, selected } = fleet.reader;
      const plays = await playsOf(inventory, selected, folder);
      await resolveSecrets(inventory, secretsFor(plays));
      for (const secret of inventory.secrets) if (secret.resolved) fleet.redactor.add(secret.reveal());
      const { check, allow, confirm, approve, testsOnly, sparesDrained } = options;
      const { outcome } = await startRun(fleet, { plays, check, allow, confirm, approve, testsOnly, sparesDrained });

      const steps: StepResult[] = events.filter((event) => event.type === 'step');
      const label = ({ host, task }: StepResult) => `${host} ${task}`;
      return {
        outcome,
        events,
        steps,
        step: (host: string, task: string) => steps.find((step) => step.host === host && step.task === task),
        /** What the checks found. Unlike `steps`, it is there when the run was declined. */
        planned: events.find((event) => event.type === 'plan')?.steps ?? [],
        changed: steps.filter(({ status }) => status === 'changed').map(label),
        errors: steps.flatMap((step) => (step.error ? `${label(step)}: ${step.error.message}` : [])),
        warnings: events.flatMap((event) => (event.type === 'warning' ? event.message : [])),
        writes: this.writes.slice(earlierWrites),
      };
    });
  }

  async #withFleet<T>(options: Options, events: RunEvent[], action: (fleet: Fleet, folder: string) => Promise<T>) {
    const { limit = 'all', leaving, files = {}, parameters = [] } = options;
    const folder = await mkdtemp(join(tmpdir(), 'provision-fake-'));
    const unanswered = new Set<string>();
    const read = (name: string, fact) => {
      this.reads.push(`${name}: ${fact.name}`);
      try {
        this.#reach(name);
        return answer(this.state[name], Object.values(this.state), fact);
      } catch (error) {
        // The engine would report this as a failed step, which a test might expect for another reason.
        if (error instanceof Unanswered) unanswered.add(error.message);
        throw error;
      }
    };
    try {
      const all = { ...files, 'inventory.yml': this.#inventoryText() };
      for (const [name, content] of Object.entries(all)) {
        await mkdir(dirname(join(folder, name)), { recursive: true });
        await writeFile(join(folder, name), content);
      }
      const listed = await loadInventory(join(folder, 'inventory.yml'), { extraVars: options.extraVars });
      const inventory = leaving ? withLeaving(listed, leaving) : listed;
      const fleetOptions = {
        inventory,
        // `remove-node` leaves out the hosts that are down.
        selected: selectHosts(inventory, limit).filter(({ name }) => !leaving || !this.state[name].unreachable),
        parameters: leaving ? [...parameters, leavingHost.is(leaving)] : parameters,
        connector: { connect: async ({ name }) => this.#shell(name, options, events), close: async () => {} },
        onEvent: (event: RunEvent) => events.push(event),
      };
      const result = await action(new FakeFleet(fleetOptions, read), folder);
      if (unanswered.size > 0) throw new Error([...unanswered].join('\n'));
      return result;
    } finally {
      await rm(folder, { recursive: true });
    }
  }

  #inventoryText() {
    const listed = Object.values(this.state).filter(({ entry }) => entry !== false);
    const hosts = listed.map(({ name, address, roles, entry }) => [name, { address, roles, ...entry }]);
    const db2 = listed.some(({ roles }) => roles.includes('db2')) ? DB2 : undefined;
    return stringify(merge({ ...SETTINGS, hosts: Object.fromEntries(hosts), db2 }, this.settings));
  }

  #reach(host: string) {
    if (this.state[host].unreachable) throw new ConnectionError('unreachable', `cannot reach ${host}`);
  }

  #shell(host: string, { onWrite = () => fails(1, 'a fake host runs no command') }: Options, events: RunEvent[]) {
    this.#reach(host);
    const respond = async ({ script, stdin }, task: string) => {
      if (script === runningJobs) return prints('');
      const write = { host, task, script: script.source, stdin: stdin?.toString() };
      this.writes.push(write);
      const output = await onWrite(write);
      return output instanceof Output ? output : prints('');
    };
    const run = async (command) => {
      this.#reach(host);
      const { code, stdout, stderr } = await respond(command, events.findLast(({ type }) => type === 'command')?.task);
      return { code, stdout: Buffer.from(stdout), stderr, timedOut: false };
    };
    return { user: 'lab', roundTrips: 0, run, lock: async () => undefined, close: async () => {} };
  }
}

/** Hosts by name. `settings` are merged into their inventory. */
export function fakeHosts(states: Record<string, HostState>, settings: Settings = {}) {
  return new FakeHosts(states, settings);
}
