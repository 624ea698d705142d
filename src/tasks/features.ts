import type { Task } from '../engine/task.js';
import type { Section } from '../inventory/section.js';
import type { Feature } from './feature.js';

export const features: readonly Feature[] = [];

export const sections: readonly Section<unknown>[] = features.flatMap((feature) => feature.sections ?? []);

export const builtInTasks: ReadonlyMap<string, Task> = new Map(
  features.flatMap((feature) => feature.tasks).map((task) => [task.id, task]),
);
