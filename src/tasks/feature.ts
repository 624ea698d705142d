import type { Survey } from '../engine/context.js';
import type { Task } from '../engine/task.js';
import type { Inventory } from '../inventory/model.js';
import type { Section } from '../inventory/section.js';

export interface StatusItem {
  /** What sort of thing it is: `host`, `cluster`, `node`, `addon`, `db2`, `certificate`... */
  readonly kind: string;
  readonly name: string;
  readonly state: 'ok' | 'warning' | 'failed';
  readonly detail: string;
}

/** Something that the hosts or this machine download. */
export interface Artifact {
  readonly kind: 'repo' | 'package' | 'image' | 'url';
  readonly name: string;
  readonly note?: string;
}

/** A way in to what `up` built, shown when it ends. */
export interface NextStep {
  readonly label: string;
  readonly text: string;
}

/** Everything about one part of the product. The CLI composes these and knows no more. */
export interface Feature {
  readonly sections?: readonly Section<unknown>[];
  readonly tasks: readonly Task[];
  readonly status?: (survey: Survey) => Promise<StatusItem[]>;
  readonly artifacts?: (inventory: Inventory) => Artifact[];
  readonly nextSteps?: (inventory: Inventory) => NextStep[];
}
