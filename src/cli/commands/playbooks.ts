// The commands that do nothing but run one playbook.
import { nameToConfirm } from '../../cluster/cluster-name.js';
import type { Play } from '../../engine/task.js';
import { InputError } from '../../inventory/errors.js';
import { isNode } from '../../inventory/model.js';
import { builtInPlaybook, loadPlaybook, upPlaybook } from '../../playbook/load.js';
import { selectPlays, type Playbook } from '../../playbook/select.js';
import { warningLine } from '../../report/problems.js';
import type { Reporter } from '../../report/reporter.js';
import { secretsFor } from '../../run/start.js';
import { features } from '../../tasks/features.js';
import type { ExitCode, Invocation } from '../invocation.js';
import { loadApi } from '../load-api.js';
import { openProject, type Project } from '../project.js';
import { askQuestion } from '../prompts.js';
import { runPlays, unlessNamed, type PlayOptions } from '../run-plays.js';
import { withSession, type Session } from '../session.js';

type Start = (session: Session, run: (more?: PlayOptions) => Promise<ExitCode>) => Promise<ExitCode>;

/** Narrows a playbook by `--limit` and tags, opens a session with the secrets that it needs, and runs it. */
async function runPlaybook(
  project: Project,
  playbook: Playbook,
  options: PlayOptions = {},
  start: Start = (_, run) => run(),
): Promise<ExitCode> {
  const playsOf = ({ inventory, selected, flags }: Project): Play[] =>
    selectPlays(playbook, inventory, { selected, tags: flags.tags, skipTags: flags.skipTags });
  const plays = playsOf(project);
  if (plays.every((play) => play.hosts.length === 0)) {
    const message = 'no task applies to any of the chosen hosts';
    // `verify` must not pass when it has checked nothing.
    if (options.proofs) throw new InputError(`there is nothing to verify: ${message}`);
    project.terminal.err.line(warningLine(message));
  }
  const secrets = secretsFor(plays);
  return withSession(project, { secrets }, (session) =>
    start(session, (more) => runPlays(session, playsOf(session), { ...options, ...more })),
  );
}

function upOptions({ flags }: Project): PlayOptions {
  return {
    installs: true,
    sparesDrained: unlessNamed(flags),
    nextSteps: (inventory) => features.flatMap((feature) => feature.nextSteps?.(inventory) ?? []),
  };
}

export async function up(invocation: Invocation<{ plan?: string }>): Promise<ExitCode> {
  if (invocation.flags.plan !== undefined) return upAsPlanned(invocation, invocation.flags.plan);
  const project = await openProject(invocation);
  return runPlaybook(project, await upPlaybook(project.inventory, loadApi), upOptions(project));
}

async function upAsPlanned(invocation: Invocation, file: string): Promise<ExitCode> {
  const { readPlan, onlyAsPlanned, withPlanSelection } = await import('../saved-plan/index.js');
  const saved = await readPlan(file);
  const project = await openProject(withPlanSelection(invocation, saved));
  const playbook = await upPlaybook(project.inventory, loadApi);
  return runPlaybook(project, playbook, upOptions(project), (session, run) =>
    run(onlyAsPlanned(session, playbook, saved)),
  );
}

export async function plan(invocation: Invocation<{ out?: string; markdown?: boolean }>): Promise<ExitCode> {
  const { flags, terminal } = invocation;
  const { out, markdown } = flags;
  const project = await openProject({ ...invocation, flags: { ...flags, check: true, diff: true } });
  const playbook = await upPlaybook(project.inventory, loadApi);
  const { markdownReporter } = markdown ? await import('../../report/markdown.js') : {};
  const reporter = markdownReporter && ((): Reporter => markdownReporter(terminal.out, project.inventory));
  const options = { ...upOptions(project), reporter };
  if (out === undefined) return runPlaybook(project, playbook, options);

  const { planAndSave, requirePlanTarget } = await import('../saved-plan/index.js');
  await requirePlanTarget(out);
  return runPlaybook(project, playbook, options, (session, run) => planAndSave(session, out, playbook, run));
}

export async function verify(invocation: Invocation): Promise<ExitCode> {
  const project = await openProject(invocation);
  return runPlaybook(project, await builtInPlaybook('verify', project.inventory), {
    proofs: true,
    // The inventory's bundle may lie on another machine, and a cluster that `up` built needs nothing of it.
    installs: project.flags.bundle !== undefined,
    sparesDrained: unlessNamed(project.flags),
  });
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const [playbook = ''] = invocation.args;
  const project = await openProject(invocation, []);
  return runPlaybook(project, await loadPlaybook(playbook, project.inventory, loadApi), { installs: true });
}

export async function reset(invocation: Invocation<{ snapshot?: boolean }>): Promise<ExitCode> {
  const skipTags = invocation.flags.snapshot === false ? ['last-snapshot'] : undefined;
  const project = await openProject({ ...invocation, flags: { ...invocation.flags, skipTags } });
  const { inventory, terminal } = project;
  if (!inventory.hosts.some(isNode)) throw new InputError(`${inventory.file} has no cluster to reset`);

  return runPlaybook(project, await builtInPlaybook('reset', inventory), {
    async ask(risks, fleet) {
      if (risks.includes('adopt')) {
        terminal.err.line('provision did not build this cluster. To remove it anyway, run again with --allow adopt.');
        return false;
      }
      const name = await nameToConfirm(fleet);
      const question = `This removes the cluster and all that is in it. Type its name, ${name}, to go ahead:`;
      return (await askQuestion<string>(terminal, question, { type: 'input' })).trim() === name;
    },
    nextSteps: () => [{ label: 'a new cluster', text: `provision up ${inventory.file}` }],
  });
}
