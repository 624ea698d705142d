import { join } from 'node:path';
import { Argument, Command } from 'commander';
import { refresh } from '../lab/catalog.js';
import { run } from '../lab/commands.js';
import { isRunning, startLab, stopLab } from '../lab/lab.js';
import { checkout } from '../lab/paths.js';
import { $ } from '../lab/shell.js';
import { positiveInteger } from '../src/cli/flags.js';
import { CASES } from './cases/index.js';

const names = Object.keys(CASES);

const bench = new Command('npm run bench --')
  .description('Times provision and its peers in turn on lab hosts, and prints the figures as Markdown')
  .addArgument(new Argument('[case...]', 'the cases to run').choices(names).default(names, 'all'))
  .option('--runs <N>', "how often each contender runs (default: each case's own)", positiveInteger)
  .parse();

// Its hosts would be replaced, and would take CPU from the contenders.
if (isRunning()) bench.error('The lab is running. Take it down first: npm run lab -- down');

await $`${process.execPath} ${join(checkout, 'scripts/build.js')}`;
await startLab();
try {
  await refresh();
  const { runs = 0 } = bench.opts<{ runs?: number }>();
  const inside = [process.execPath, ...process.execArgv, join(checkout, 'bench/measure.ts')];
  const chosen = bench.processedArgs[0] as string[];
  process.exitCode = await run(['env', `PROVISION_LAB_OUTSIDE=${process.pid}`, ...inside, String(runs), ...chosen]);
} finally {
  if (!process.env.PROVISION_LAB_KEEP) await stopLab();
}
