import type { Binding } from './binding.js';
import { commandBinding, customBinding, taskBinding } from './code.js';
import { blockBinding, directoryBinding, fileBinding, lineBinding } from './files.js';
import {
  kernelModuleBinding,
  packageBinding,
  repoBinding,
  serviceBinding,
  sysctlBinding,
  userBinding,
} from './system.js';
import { containerBinding, manifestBinding } from './workloads.js';

/** The keys that say what a playbook's task does. */
export const bindings: Readonly<Record<string, Binding>> = {
  file: fileBinding,
  directory: directoryBinding,
  block: blockBinding,
  line: lineBinding,
  package: packageBinding,
  repo: repoBinding,
  service: serviceBinding,
  sysctl: sysctlBinding,
  kernelModule: kernelModuleBinding,
  user: userBinding,
  container: containerBinding,
  manifest: manifestBinding,
  command: commandBinding,
  task: taskBinding,
  custom: customBinding,
};
