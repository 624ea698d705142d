import type { CheckContext, HostReader } from '../engine/context.js';
import { skip, type Resources, type Skip } from '../engine/task.js';
import { fileState, fileText, pathExists } from '../facts/files.js';
import { ADMIN_CONF } from '../facts/kubectl.js';
import { UnusablePath } from '../facts/paths.js';
import { account } from '../facts/users.js';
import { change, lazily } from '../resources/compose.js';
import { directory } from '../resources/directory.js';
import { file } from '../resources/file.js';

const CREDENTIALS = ['client-certificate-data', 'client-key-data'];

function valuesOf(kubeconfig: string, key: string): string[] {
  return [...kubeconfig.matchAll(new RegExp(`^\\s*${key}: (\\S+)`, 'gm'))].map(([, value = '']) => value);
}

/**
 * What a user's kubeconfig should hold: a copy of the admin's where there is none, and renewed credentials in a copy
 * made earlier. Undefined for any other file, which is not ours to touch.
 */
export function refreshedKubeconfig(current: string | undefined, admin: string): string | undefined {
  if (current === undefined) return admin;
  if (valuesOf(admin, 'client-certificate-data').every((value) => current.includes(value))) return current;
  const isCopy =
    valuesOf(current, 'certificate-authority-data').join() === valuesOf(admin, 'certificate-authority-data').join() &&
    current.includes('- name: kubernetes-admin\n') &&
    CREDENTIALS.every((key) => valuesOf(current, key).length === 1);
  if (!isCopy) return undefined;
  return CREDENTIALS.reduce(
    (text, key) => text.replace(valuesOf(text, key).join(), valuesOf(admin, key).join()),
    current,
  );
}

/** A kubeconfig that the user has linked to another place is skipped, as that is no reason to fail the run. */
export async function kubeconfigAt(read: HostReader['read'], path: string): Promise<string | undefined | Skip> {
  try {
    return (await read(fileState(path)))?.content.toString();
  } catch (error) {
    if (error instanceof UnusablePath) return skip(`${error.message}, so it is left alone`);
    throw error;
  }
}

/** The SSH user's copy of admin.conf. */
export async function adminCopy(context: CheckContext, { create = true } = {}): Promise<Resources | Skip> {
  const { read } = context;
  const name = await context.loginUser();
  const [user, admin] = await Promise.all([read(account(name)), read(fileText(ADMIN_CONF))]);
  if (!user) return skip(`${name} has no account entry`);
  const [folder, path] = [`${user.home}/.kube`, `${user.home}/.kube/config`];
  const [hasFolder, current] = await Promise.all([read(pathExists(folder)), kubeconfigAt(read, path)]);
  if (typeof current === 'object') return current;
  if (current === undefined && !create) return [];

  const content = admin === undefined ? current : refreshedKubeconfig(current, admin);
  if (current !== undefined && content === current) return [];
  if (current !== undefined && content === undefined) {
    return skip(`${path} is another kubeconfig, and stays; \`provision kubeconfig\` prints this cluster's`);
  }
  // Until kubeadm has written admin.conf, the plan can only announce the copy.
  const deferred = change({ summary: `create ${path}`, deferred: true, apply: () => Promise.resolve() });
  const owners = { owner: user.uid, group: user.gid };
  return [
    !hasFolder && directory({ path: folder, mode: '0700', ...owners }),
    content ? file({ path, content, secret: true, ...owners }) : deferred,
  ];
}

/** For a change that renews admin.conf. It keeps a copy that is there up to date, and makes none. */
export const renewedAdminCopy = lazily(async (context) => {
  const wanted = await adminCopy(context, { create: false });
  return 'skip' in wanted ? [] : wanted;
});
