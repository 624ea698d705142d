import { hostname, userInfo } from 'node:os';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Host, Inventory } from '../inventory/model.js';
import type { Connector } from '../ssh/connection.js';
import type { Argument, FleetReader, HostReader, Parameter } from './context.js';
import type { Emit, RunEvent } from './events.js';
import type { Fact } from './fact.js';
import { Machine } from './machine.js';
import { Redactor } from './redactor.js';
import { Rollout } from './rollout.js';

export const DEFAULT_FORKS = 64;

export interface FleetOptions {
  readonly inventory: Inventory;
  readonly connector: Connector;
  /** The hosts left by `--limit`. All of them by default. */
  readonly selected?: readonly Host[];
  readonly parameters?: readonly Argument[];
  /** How many hosts may log in, or be changed, at a time. */
  readonly forks?: number;
  readonly onEvent?: Emit;
  readonly signal?: AbortSignal;
}

/** The hosts of one command, with what it has learnt about them. The caller closes the connector. */
export class Fleet {
  readonly redactor: Redactor;
  readonly signal: AbortSignal;
  readonly forks: number;
  /** The read-only view that tasks and `status` get. */
  reader: FleetReader;
  readonly #options: FleetOptions;
  readonly #logins: LimitFunction;
  readonly #holder = `${userInfo().username}@${hostname()}, process ${process.pid}, since ${new Date().toISOString()}`;
  readonly #machines: Map<string, Machine>;
  readonly #answers = new Map<unknown, unknown>();
  readonly #warnings = new Set<string>();

  constructor(options: FleetOptions, earlier?: Fleet) {
    const { inventory, selected = inventory.hosts } = options;
    this.redactor = earlier?.redactor ?? new Redactor();
    this.#machines = earlier ? earlier.#machines : new Map<string, Machine>();
    this.#options = options;
    this.signal = options.signal ?? new AbortController().signal;
    this.forks = options.forks ?? DEFAULT_FORKS;
    this.#logins = pLimit(this.forks);
    for (const secret of inventory.secrets) if (secret.resolved) this.redactor.add(secret.reveal());
    this.reader = {
      inventory,
      selected,
      rollout: new Rollout(),
      on: (host) => this.hostReader(host, false),
      once: <T>(compute: (fleet: FleetReader) => T): T => {
        if (!this.#answers.has(compute)) this.#answers.set(compute, compute(this.reader));
        return this.#answers.get(compute) as T;
      },
      parameter: <T>(wanted: Parameter<T>) => options.parameters?.find(([key]) => key === wanted)?.[1] as T | undefined,
      warn: (message) => this.warn(message),
      conceal: (secret) => this.redactor.add(secret),
    };
  }

  /** The same connections under an inventory that knows more about the hosts, so that none is logged in to twice. */
  withInventory(inventory: Inventory): Fleet {
    const names = new Set(this.reader.selected.map(({ name }) => name));
    return new Fleet(
      { ...this.#options, inventory, selected: inventory.hosts.filter(({ name }) => names.has(name)) },
      this,
    );
  }

  /** Narrows `selected` for the checks that follow. */
  leaveOut(hosts: readonly Host[]): void {
    this.reader = { ...this.reader, selected: this.reader.selected.filter((host) => !hosts.includes(host)) };
  }

  emit(event: RunEvent): void {
    // After Ctrl-C, steps that are still ending must not report after the summary.
    if (this.signal.aborted && event.type !== 'summary') return;
    this.#options.onEvent?.(this.redactor.data(event));
  }

  warn(message: string, host?: string): void {
    const key = `${host ?? ''}\0${message}`;
    if (!this.#warnings.has(key)) this.emit({ type: 'warning', host, message });
    this.#warnings.add(key);
  }

  machine(host: Host): Machine {
    let machine = this.#machines.get(host.name);
    if (!machine) {
      machine = new Machine(host, {
        connect: (target) =>
          this.#logins(() => {
            this.signal.throwIfAborted();
            return this.#options.connector.connect(target);
          }),
        holder: this.#holder,
        signal: this.signal,
        progress: (text) => this.emit({ type: 'progress', host: host.name, task: 'connect', text }),
      });
      this.#machines.set(host.name, machine);
    }
    return machine;
  }

  /** For a check that waits for something to change by itself. */
  forgetFacts(): void {
    for (const machine of this.#machines.values()) machine.facts.forget();
  }

  hostReader(host: Host, fresh: boolean): HostReader {
    const machine = this.machine(host);
    return {
      host,
      read: <T>(fact: Fact<T>): Promise<T> => machine.facts.read(fact, fresh),
      loginUser: async () => (await machine.shell()).user,
    };
  }
}
