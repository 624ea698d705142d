// The half of `npm run bench` that runs inside the lab's network. Usage: measure.ts RUNS CASE...
import { mkdir } from 'node:fs/promises';
import { cpus, totalmem } from 'node:os';
import { CASES } from './cases/index.js';
import { markdown } from './findings.js';
import { ansibleVersions } from './peers/ansible.js';
import { peersFolder } from './peers/folder.js';

const [runs, ...names] = process.argv.slice(2);
// Node.js reads that file at every start, which would add the same time to both sides of a ratio.
delete process.env.NODE_EXTRA_CA_CERTS;
await mkdir(peersFolder(), { recursive: true });

const machine = `${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(`${machine}, Node.js ${process.versions.node}, ${await ansibleVersions()}\n`);
for (const [name, chosen] of Object.entries(CASES)) {
  if (!names.includes(name)) continue;
  console.error(`bench: ${name}`);
  console.log(markdown(chosen.title, await chosen.measure(Number(runs) || chosen.runs)));
}
