import { answeringCluster } from '../../cluster/proof.js';
import { hasCluster } from '../../cluster/settings/kubernetes.js';
import { InputError } from '../../inventory/errors.js';
import { startRun } from '../../run/start.js';
import { expiryOf, loginAccount, loginToken } from '../../tasks/login/index.js';
import { EXIT, printResult, type ExitCode, type Invocation } from '../invocation.js';
import { openProject } from '../project.js';
import { runPlays } from '../run-plays.js';
import { durationSeconds } from '../user-flags.js';
import { withSession } from '../session.js';

export async function token(invocation: Invocation<{ admin?: boolean; duration: string }>): Promise<ExitCode> {
  const { flags, terminal } = invocation;
  const seconds = durationSeconds(flags.duration);
  const access = flags.admin ? 'admin' : 'viewer';
  const project = await openProject(invocation);

  if (!hasCluster(project.inventory)) {
    throw new InputError(`${project.inventory.file} has no control plane, so there is no cluster to log in to`);
  }
  const value = await withSession(project, {}, async (session) => {
    const { fleet } = session;
    const { via } = await answeringCluster(fleet.reader);
    const plays = [{ name: 'token', hosts: [via], tasks: [loginAccount(access)] }];
    // A plan takes no lock, so once the account is there, this command works while another run is under way.
    const { hosts } = await startRun(fleet, { plays, check: true });
    if (!hosts[via.name]?.unchanged) {
      const code = await runPlays({ ...session, flags: { ...flags, json: false } }, plays, { onStderr: true });
      if (code !== EXIT.done) return code;
    }
    return loginToken(fleet.reader.on(via), access, seconds);
  });
  if (typeof value !== 'string') return value;

  const expires = expiryOf(value).toISOString();
  printResult(invocation, { token: value, access, expires }, [value]);
  if (!flags.json && terminal.interactive) {
    const rights = flags.admin ? 'Full rights' : 'Read-only (--admin gives full rights)';
    terminal.err.line(`${rights}, until ${expires}.`);
  }
  return EXIT.done;
}
