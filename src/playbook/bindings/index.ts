import type { Binding } from './binding.js';
import { commandBinding, customBinding, taskBinding } from './code.js';

/** The keys that say what a playbook's task does. */
export const bindings: Readonly<Record<string, Binding>> = {
  command: commandBinding,
  task: taskBinding,
  custom: customBinding,
};
