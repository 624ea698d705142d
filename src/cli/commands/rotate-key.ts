import { builtInPlays } from '../../playbook/load.js';
import type { ExitCode, Invocation } from '../invocation.js';
import { openProject, requireClusterIn } from '../project.js';
import { runPlays } from '../run-plays.js';
import { withSession } from '../session.js';

export async function rotateKey(invocation: Invocation): Promise<ExitCode> {
  const project = await openProject(invocation);
  requireClusterIn(project);
  const selected = project.selected.filter(({ roles }) => roles.includes('control-plane'));
  const text = `provision backup ${project.inventory.file}, as earlier backups hold only the earlier key`;
  return withSession({ ...project, selected }, {}, async (session) =>
    runPlays(session, await builtInPlays('rotate-key', session.inventory, selected), {
      nextSteps: () => [{ label: 'backup', text }],
    }),
  );
}
