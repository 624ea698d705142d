import { answeringCluster } from '../../cluster/proof.js';
import { kubernetesSettings } from '../../cluster/settings/kubernetes.js';
import { InputError } from '../../inventory/errors.js';
import { hostsWithRole } from '../../inventory/model.js';
import { resolvePath } from '../../inventory/text-file.js';
import { printable } from '../../report/lines.js';
import { sh } from '../../ssh/script.js';
import { portableKubeconfig } from '../../tasks/kubernetes/kubeconfig.js';
import { certificateLogin, oidcLogin, requireRights, userRights } from '../../tasks/login/users.js';
import { EXIT, type ExitCode, type Invocation } from '../invocation.js';
import { savePrivately } from '../private-file.js';
import { openProject } from '../project.js';
import { runPlays } from '../run-plays.js';
import { reachAny, withSession } from '../session.js';
import { userFrom, type UserFlags } from '../user-flags.js';

interface KubeconfigFlags extends UserFlags {
  readonly output?: string;
  readonly server?: string;
  readonly oidc?: boolean;
}

export async function kubeconfig(invocation: Invocation<KubeconfigFlags>): Promise<ExitCode> {
  const { terminal, flags } = invocation;
  const { output, server } = flags;
  if (server !== undefined && !(server.startsWith('https://') && URL.canParse(server))) {
    throw new InputError('--server takes a URL such as https://192.0.2.10:6443');
  }
  const user = userFrom(flags);
  const project = await openProject(invocation);
  if (hostsWithRole(project.inventory, 'control-plane').length === 0) {
    throw new InputError(`${project.inventory.file} has no control-plane host, so there is no kubeconfig`);
  }
  const { oidc } = project.inventory.get(kubernetesSettings);
  if (flags.oidc && !oidc) throw new InputError(`--oidc needs kubernetes.oidc in ${project.inventory.file}`);

  const text = await withSession(project, {}, async (session) => {
    const { reader } = session.fleet;
    await reachAny(session, hostsWithRole(session.inventory, 'control-plane'));
    if (flags.oidc && oidc)
      return portableKubeconfig(reader, { server, login: { name: 'oidc', user: oidcLogin(oidc) } });
    if (!user) return portableKubeconfig(reader, { server });

    const cluster = await answeringCluster(reader);
    if (flags.revoke) await requireRights(reader, user.name);
    // First, so that no rights are given to a login that cannot be made.
    const credentials = flags.revoke ? undefined : await certificateLogin(reader, cluster, user);
    const plays = [{ name: 'user', hosts: [cluster.via], tasks: [userRights(user.name, user)] }];
    const allow = [...(flags.allow ?? []), ...(flags.revoke ? ['remove' as const] : [])];
    const code = await runPlays({ ...session, flags: { ...flags, allow } }, plays, { onStderr: !flags.revoke });
    if (code !== EXIT.done || flags.revoke) return code;
    return portableKubeconfig(reader, {
      server,
      login: { name: user.name, user: credentials, namespace: user.namespaces[0] },
    });
  });
  if (typeof text !== 'string') return text;

  if (output === undefined) {
    terminal.out.stream.write(printable(text));
    return EXIT.done;
  }
  const file = resolvePath('.', output);
  await savePrivately(invocation, file, text);
  terminal.out.line(`Wrote ${file}. To use it: ${sh`export KUBECONFIG=${file}`.source}`);
  return EXIT.done;
}
