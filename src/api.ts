import type { RunEvent, StepResult, Summary } from './engine/events.js';
import type { Play, Risk } from './engine/task.js';
import { loadInventory as readInventory } from './inventory/load.js';
import type { Inventory } from './inventory/model.js';
import { selectHosts } from './inventory/patterns.js';
import { loadPlaybook } from './playbook/load.js';
import { allSections } from './playbook/section.js';
import { selectPlays, type LoadedPlay } from './playbook/select.js';
import { withFleet } from './run/open-fleet.js';
import { secretsFor, startRun } from './run/start.js';

export interface InventoryOptions {
  /** As `-e`. */
  readonly extraVars?: Readonly<Record<string, unknown>>;
  /** Called at most once, and only if the inventory uses Ansible Vault. */
  readonly vaultPassword?: () => Promise<string>;
}

/** Reads a native or Ansible inventory, without connecting. Bad input throws an InputError. */
export function loadInventory(path: string, { extraVars, vaultPassword }: InventoryOptions = {}): Promise<Inventory> {
  return readInventory(path, { sections: allSections, overrides: { extraVars }, vaultPassword });
}

export interface PlayDefinition extends Omit<Play, 'hosts'> {
  /** A role, group, host or Ansible pattern. */
  readonly hosts: string;
}

export interface RunOptions {
  /** Only plan. */
  readonly check?: boolean;
  /** A host pattern, as `--limit`. */
  readonly limit?: string;
  readonly tags?: readonly string[];
  readonly skipTags?: readonly string[];
  /** A plan with any other risk ends as `declined`, with nothing changed. */
  readonly allow?: readonly Risk[];
  readonly forks?: number;
  readonly onEvent?: (event: RunEvent) => void;
  readonly signal?: AbortSignal;
}

export interface RunResult extends Summary {
  readonly ok: boolean;
  /** In the order in which they ended. */
  readonly steps: readonly StepResult[];
}

/** Runs plays, or the playbook at a path. What fails on a host is in the result; only bad input throws. */
export async function run(
  inventory: Inventory,
  playbook: string | readonly PlayDefinition[],
  options: RunOptions = {},
): Promise<RunResult> {
  const { check, limit = 'all', tags, skipTags, allow, forks, signal } = options;
  const selected = selectHosts(inventory, limit);
  const loaded =
    typeof playbook === 'string'
      ? await loadPlaybook(playbook, inventory, async () => ({ ...(await import('./toolkit.js')), loadInventory, run }))
      : playbook.map((play) => load(play, inventory));
  const playsOn = (known: Inventory): Play[] => selectPlays(loaded, known, { selected, tags, skipTags });

  const steps: StepResult[] = [];
  const onEvent = (event: RunEvent): void => {
    if (event.type === 'step') steps.push(event);
    options.onEvent?.(event);
  };
  const secrets = secretsFor(playsOn(inventory));
  const summary = await withFleet({ inventory, selected, secrets, forks, signal, onEvent }, (fleet) =>
    startRun(fleet, { plays: playsOn(fleet.reader.inventory), check, allow, installs: true }),
  );
  return { ...summary, ok: summary.outcome === 'done', steps };
}

function load(play: PlayDefinition, inventory: Inventory): LoadedPlay {
  return {
    ...play,
    hosts: selectHosts(inventory, play.hosts),
    tasks: play.tasks.map((task) => ({ task, tags: [task.id, play.name] })),
    locate: () => ({ file: `the play "${play.name}"` }),
  };
}
