export { fact } from './engine/fact.js';
export { skip, task } from './engine/task.js';
export { command } from './resources/command.js';
export { sh } from './ssh/script.js';
