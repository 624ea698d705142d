import { setFlagsFromString } from 'node:v8';

const MANY_HOSTS = 100;

/**
 * On a machine with much memory, Node.js lets its heap grow to four times what is in use before it collects. For a large
 * fleet that is hundreds of megabytes. A small one is left alone, as more collections would only slow it.
 */
export function keepHeapSmall(hosts: number): void {
  if (hosts >= MANY_HOSTS) setFlagsFromString('--heap-growing-percent=75');
}
