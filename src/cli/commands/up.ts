import { features } from '../../tasks/features.js';
import type { ExitCode } from '../exit-codes.js';
import type { Invocation } from '../invocation.js';
import { upPlaybook } from '../playbooks.js';
import { openProject } from '../project.js';
import { runPlaybook } from '../run-plays.js';

export default async function up(invocation: Invocation): Promise<ExitCode> {
  const project = await openProject(invocation, invocation.args[0]);
  return runPlaybook(project, await upPlaybook(project.inventory), {
    nextSteps: (inventory) => features.flatMap((feature) => feature.nextSteps?.(inventory) ?? []),
  });
}
