export { eventually } from '../../../lab/eventually.js';
export { removeHosts } from '../../../lab/host/hosts.js';
export { GATEWAY } from '../../../lab/network.js';
export { certificateFor, publishFile, publishName, publishPath, unpublish } from '../../../lab/publish.js';
export * from './hosts.js';
export * from './process.js';
export * from './provision.js';
export * from './scratch.js';
