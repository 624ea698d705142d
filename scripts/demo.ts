// From a fresh clone to a verified cluster on three hosts: the lab's, or else Vagrant's.
import { whyNoLab } from '../lab/machine.js';
import { checkout } from '../lab/paths.js';
import { runHere } from '../lab/commands.js';
import { labStage } from './demo/lab.js';
import { vagrantStage } from './demo/vagrant.js';

const heading = (text: string): void => console.log(`\n== ${text}\n`);

async function demo(): Promise<number> {
  const reason = whyNoLab();
  const stage = reason ? await vagrantStage(reason) : labStage;
  console.log(stage.introduction);

  heading('Building provision');
  process.chdir(checkout);
  if ((await runHere([process.execPath, 'scripts/build.js'])) !== 0) return 1;

  heading('Starting three bare hosts');
  const inventory = await stage.start();

  for (const command of ['up', 'verify']) {
    heading(`provision ${command} ${inventory}`);
    const code = await stage.run([process.execPath, 'bin/provision.js', command, inventory]);
    if (code !== 0) {
      console.error(
        `\nprovision ${command} failed. The hosts are left as they are; \`${stage.tearDown}\` removes them.`,
      );
      return code;
    }
  }
  heading('Done');
  console.log(`${stage.lookAround(inventory)}\n\nTear it down:\n\n  ${stage.tearDown}`);
  return 0;
}

try {
  process.exitCode = await demo();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
