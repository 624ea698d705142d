import { skip, task, type Resource } from '../../engine/task.js';
import { fileText, pathExists } from '../../facts/files.js';
import { ADMIN_CONF } from '../../facts/kubectl.js';
import { account } from '../../facts/system.js';
import { change } from '../../resources/compose.js';
import { file } from '../../resources/file.js';
import { sh } from '../../ssh/script.js';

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

export const userKubeconfig = task('user-kubeconfig', 'Give the SSH user a kubeconfig', async (context) => {
  const { read } = context;
  const name = await context.loginUser();
  const [user, admin] = await Promise.all([read(account(name)), read(fileText(ADMIN_CONF))]);
  if (!user) return skip(`${name} has no account entry`);
  const [folder, path] = [`${user.home}/.kube`, `${user.home}/.kube/config`];
  const [hasFolder, current] = await Promise.all([read(pathExists(folder)), read(fileText(path))]);

  const makeFolder: Resource | false =
    !hasFolder &&
    change({
      summary: `create ${folder}`,
      apply: ({ run }) => run(sh`install -d -m 700 -o ${user.uid} -g ${user.gid} -- ${folder}`),
    });
  const content = admin === undefined ? current : refreshedKubeconfig(current, admin);
  if (current !== undefined && content === current) return [];
  if (current !== undefined && content === undefined) {
    return skip(`${path} is another kubeconfig, and stays; \`provision kubeconfig\` prints this cluster's`);
  }
  // Before kubeadm has written admin.conf there is only the promise of a copy.
  const deferred = change({ summary: `create ${path}`, deferred: true, apply: () => Promise.resolve() });
  return [makeFolder, content ? file({ path, content, secret: true, owner: user.uid, group: user.gid }) : deferred];
});
