// Sends one file of a bundle as a run does, and prints the seconds from login to logout. Usage: upload.ts INVENTORY SUM
import { sendBlobs } from '../src/bundle/send.js';
import { openBundle } from '../src/bundle/settings.js';
import { withWriteAccess } from '../src/engine/converge.js';
import { Fleet } from '../src/engine/fleet.js';
import { loadInventory } from '../src/inventory/load.js';
import { createConnector } from '../src/ssh/connector.js';
import { sections } from '../src/tasks/features.js';

const [file = '', sha256 = ''] = process.argv.slice(2);
const inventory = await loadInventory(file, { sections });
const [host, bundle] = [inventory.hosts[0], await openBundle(inventory)];
const blob = bundle?.file({ sha256 });
if (!host || !bundle || !blob) throw new Error(`${file} must have a host, and a bundle with ${sha256}`);
// tsx would otherwise compile it while the clock runs.
await import('../src/ssh/builtin/client.js');

const started = performance.now();
const connector = createConnector();
const origin = { host: host.name, task: 'upload' };
const fleet = new Fleet({ inventory, connector });
await withWriteAccess(
  fleet,
  host,
  origin,
  (context) => sendBlobs(context, bundle, [blob]),
  () => Promise.resolve(),
);
await connector.close();
console.log((performance.now() - started) / 1000);
