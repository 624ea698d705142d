// The part of the public API that tasks are written with.
export type { RunEvent, StepResult } from './engine/events.js';
export { InputError } from './inventory/errors.js';
export type { Host, Inventory } from './inventory/model.js';

export type { ApplyContext, CheckContext } from './engine/context.js';
export { StepError } from './engine/errors.js';
export { fact, type Fact, type FactGroup } from './engine/fact.js';
export { skip, task } from './engine/task.js';
export type { Change, Resource, Risk, Task } from './engine/task.js';
export { sh, type Script } from './ssh/script.js';

export { block, line } from './resources/shared-file.js';
export { command } from './resources/command.js';
export { container } from './resources/container.js';
export { directory } from './resources/directory.js';
export { file } from './resources/file.js';
export { kernelModules } from './resources/kernel-modules.js';
export { manifest } from './playbook/manifest.js';
export { archive, copy, download, fetchFile, firewall, link, mount, timer } from './playbook/resources.js';
export { packages, repo } from './platform/index.js';
export { service } from './resources/service.js';
export { sysctl } from './resources/sysctl.js';
export { user } from './resources/user.js';
