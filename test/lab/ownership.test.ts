import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { adminCopy } from '../../src/cluster/user-kubeconfig.js';
import { FactLoader } from '../../src/engine/fact-loader.js';
import { task } from '../../src/engine/task.js';
import { resourcesOf } from '../../src/engine/check.js';
import { fileState } from '../../src/facts/files.js';
import { authorizedKeysOf } from '../../src/facts/users.js';
import { directory } from '../../src/resources/directory.js';
import { file } from '../../src/resources/file.js';
import { service } from '../../src/resources/service.js';
import { withStartRecorded } from '../../src/resources/service-watch.js';
import { block, line } from '../../src/resources/shared-file.js';
import { resetKubeconfig } from '../../src/tasks/kubernetes/kubeconfig.js';
import { inventoryFor, provision, scratchFolder, useHosts } from './support/index.js';

const hosts = useHosts('owner', 1);
const HOME = '/home/app';
const VAULT = '/srv/vault';
const LOOK_AT_VAULT = `cd ${VAULT}; stat -c %n:%a:%U . *; cat key`;
const UNTOUCHED = '.:755:root\nkey:600:root\nroot-only-text';
let host;

beforeAll(async () => {
  [host] = hosts;
  await host.sh('useradd app');
});

beforeEach(() =>
  host.sh(`rm -rf ${VAULT} ${HOME}; install -d -o app -g app ${HOME}; mkdir ${VAULT}
    (umask 077; echo root-only-text >${VAULT}/key)`),
);

const asApp = (script) => `runuser -u app -- sh -ec 'cd ${HOME}; ${script}'`;
const strictly = ({ source }) => `set -euo pipefail\n${source}`;

/** Runs facts and changes on the host without the engine, so that a test can act between a check and its write. */
const context = {
  loginUser: async () => 'app',
  earlierChanges: async () => [],
  async read({ script, parse }) {
    const result = await host.run(script.source);
    return parse({ ...result, bytes: Buffer.from(result.stdout) });
  },
  run: (script, { stdin } = {}) => host.sh(strictly(script), { input: stdin }),
};

async function converge(resource, meanwhile?) {
  const changes = await resource(context);
  if (meanwhile) await host.sh(meanwhile);
  for (const change of changes) await change.apply(context);
  return changes;
}

describe('a path that a user controls', () => {
  const write = (path) => file({ path: `${HOME}/${path}`, content: 'x', owner: 'app' });
  const toKey = asApp(`ln -s ${VAULT}/key conf`);
  const toVault = asApp(`ln -s ${VAULT} conf`);

  it.each([
    ['file', toKey, write('conf')],
    ['line', toKey, line({ path: `${HOME}/conf`, line: 'x' })],
    ['block', toKey, block({ path: `${HOME}/conf`, name: 'x', content: 'x' })],
    ['a link to a folder', toVault, write('conf/key')],
    ['a dangling link', asApp(`ln -s ${VAULT}/new conf`), write('conf')],
    ['a hard link', `ln ${VAULT}/key ${HOME}/conf`, write('conf')],
    ["root's link, which the user can swap", `ln -s ${VAULT}/key ${HOME}/conf`, write('conf')],
    [
      "a user's link behind root's",
      `${toKey}; ln -sfn ${HOME}/conf /srv/indirect`,
      file({ path: '/srv/indirect', content: 'x' }),
    ],
    ['a link in a shared folder', asApp(`ln -s ${VAULT}/key /tmp/conf`), file({ path: '/tmp/conf', content: 'x' })],
    ['removing a file', toVault, file({ path: `${HOME}/conf/key`, content: null })],
    ['changing a directory', toVault, directory({ path: `${HOME}/conf`, owner: 'app' })],
    ['creating a directory', toVault, directory({ path: `${HOME}/conf/new`, owner: 'app' })],
    ['removing a directory', asApp('ln -s /srv conf'), directory({ path: `${HOME}/conf/vault`, state: 'absent' })],
  ])('is refused when it is read: %s', async (_, setUp, resource) => {
    await host.sh(setUp);
    await expect(resource(context)).rejects.toThrow(/link/);
  });

  it.each([
    ['a new file', 'true', `ln -s ${VAULT}/key conf`, write('conf')],
    ["a new file's folder", 'mkdir conf', `rmdir conf; ln -s ${VAULT} conf`, write('conf/new')],
    ['an edit', 'echo root-only-text >conf', `ln -sf ${VAULT}/key conf`, write('conf')],
    [
      'a change of mode',
      'printf x >conf',
      `ln -sf ${VAULT}/key conf`,
      file({ path: `${HOME}/conf`, content: 'x', mode: '0666' }),
    ],
    [
      'a removed file',
      'mkdir conf; echo root-only-text >conf/key',
      `rm -r conf; ln -s ${VAULT} conf`,
      file({ path: `${HOME}/conf/key`, content: null }),
    ],
    ['a new directory', 'true', `ln -s ${VAULT} conf`, directory({ path: `${HOME}/conf`, owner: 'app' })],
    [
      'a removed directory',
      'mkdir -p conf/vault/a',
      'rm -r conf; ln -s /srv conf',
      directory({ path: `${HOME}/conf/vault`, state: 'absent' }),
    ],
  ])('is refused if it becomes a link after the check: %s', async (_, before, swap, resource) => {
    await host.sh(asApp(before));
    await expect(converge(resource, asApp(swap))).rejects.toThrow(/is a symlink that another user/);
    expect(await host.sh(LOOK_AT_VAULT)).toBe(UNTOUCHED);
  });

  it('gives nothing away when the draft is swapped while it is written', async () => {
    // As long as the link, so that the check of the draft's size passes for either.
    const content = `${VAULT}/key`;
    const [change] = await file({ path: `${HOME}/conf`, content, owner: 'app' })(context);
    const swap = asApp(`draft=$(echo .provision.*); mv $draft aside; ln -s ${content} $draft`);
    const waitThenSwap = `until ls /proc/[0-9]*/fd -l 2>/dev/null | grep -q ' 1 -> ${HOME}/.provision'; do
      [ $SECONDS -lt 60 ]; sleep 0.1; done; ${swap}; printf %s ${content}`;
    await change.apply({ run: (script) => host.run(`(set -e; ${waitThenSwap}) | (${strictly(script)})`) });
    expect(await host.sh(LOOK_AT_VAULT)).toBe(UNTOUCHED);
    expect(await host.sh(`cat ${HOME}/conf; test -d ${HOME}/aside`)).toBe(content);
  });

  it("does not read root's file as a user's authorized keys", async () => {
    await host.sh(asApp(`mkdir .ssh; ln -s ${VAULT}/key .ssh/authorized_keys`));
    await expect(context.read(authorizedKeysOf('app'))).rejects.toThrow(/cannot read/);
    await host.sh(asApp('echo mine >keys; ln -sf ../keys .ssh/authorized_keys'));
    expect(await context.read(authorizedKeysOf('app'))).toBe('mine\n');
    expect(await context.read(authorizedKeysOf('not-there'))).toBe('');
  });

  it("stops a plan with a clear error, and shows nothing of root's file", async () => {
    await host.sh(toKey);
    const playbook = join(scratchFolder(), 'site.yml');
    writeFileSync(playbook, `[{ hosts: all, tasks: [{ file: { path: ${HOME}/conf, content: x, owner: app } }] }]`);
    const inventory = await inventoryFor(hosts, { db2: undefined });
    const { code, output } = await provision(['run', playbook, '-i', inventory, '--check', '--diff']);
    expect(output).not.toContain('root-only-text');
    expect(output).toContain(`${HOME}/conf is a symlink that another user than root could have made`);
    expect(code).toBe(1);
  });
});

describe("the SSH user's kubeconfig", () => {
  // The part of user-kubeconfig that writes, as the rest needs a whole fleet.
  const userKubeconfig = task('copy', 'Copy', (host) => adminCopy(host));
  const admin = `clusters: [{ cluster: { certificate-authority-data: ${btoa('ca')} } }]\nusers: [{ name: kubernetes-admin }]`;
  const convergeTask = async (task) => {
    const resources = await resourcesOf(task, context);
    if (resources.skip) return resources.skip;
    for (const resource of resources) await converge(resource);
  };
  beforeAll(async () => {
    await host.write('/etc/kubernetes/admin.conf', admin, '600');
    await host.write('/etc/kubernetes/pki/ca.crt', 'ca');
  });

  it('is made for the user, and removed again', async () => {
    await convergeTask(userKubeconfig);
    expect(await host.sh(`stat -c %a:%U:%G ${HOME}/.kube{,/config}`)).toBe('700:app:app\n600:app:app');
    await convergeTask(resetKubeconfig);
    expect(await host.sh(`ls -A ${HOME}/.kube`)).toBe('');
  });

  it.each([`ln -s ${VAULT} .kube`, `mkdir .kube; ln -s ${VAULT}/new .kube/config`])(
    'is not written after %s',
    async (link) => {
      await host.sh(asApp(link));
      expect(await convergeTask(userKubeconfig)).toMatch(/symlink/);
      expect(await host.sh(LOOK_AT_VAULT)).toBe(UNTOUCHED);
    },
  );

  it("is not removed from root's folder through a link", async () => {
    await host.sh(`cp /etc/kubernetes/admin.conf ${VAULT}/config; ${asApp(`ln -s ${VAULT} .kube`)}`);
    await convergeTask(resetKubeconfig);
    expect(await host.sh(`ls ${VAULT}`)).toBe('config\nkey');
  });
});

describe('what still works', () => {
  it("follows root's links in root's folders, whether relative, chained or dangling", async () => {
    await host.sh(`cd ${VAULT}; ln -s ../vault folder; ln -s ${VAULT}/folder/key first; ln -s first second
      ln -s made/new dangling`);
    await converge(line({ path: `${VAULT}/folder/second`, line: 'more' }));
    await converge(file({ path: `${VAULT}/dangling`, content: 'new\n' }));
    await converge(file({ path: `${VAULT}/second`, content: null }));
    expect(await host.sh(`cd ${VAULT}; cat key made/new; stat -c %a key made/new; ls -A`)).toBe(
      'root-only-text\nmore\nnew\n600\n644\ndangling\nfirst\nfolder\nkey\nmade',
    );
  });

  it('gives up on a loop of links', async () => {
    await host.sh(`ln -s loop ${VAULT}/loop`);
    await expect(file({ path: `${VAULT}/loop`, content: 'x' })(context)).rejects.toThrow(/too many/);
  });

  it("replaces a user's file, and keeps its owner, mode and ACL", async () => {
    // The host has no setfacl. This is the kernel's form of `u::rw,u:1234:r,g::r,m::r,o::-`.
    const acl = '0200000001000600ffffffff02000400d204000004000400ffffffff10000400ffffffff20000000ffffffff';
    const python = (call) => `python3 -c 'import os; print(os.${call})'`;
    await host.sh(`${asApp('echo old >conf; ln conf twin')}
      ${python(`setxattr("${HOME}/conf", "system.posix_acl_access", bytes.fromhex("${acl}"))`)}`);
    await converge(file({ path: `${HOME}/conf`, content: 'new\n' }));
    const look = `cd ${HOME}; ${python('getxattr("conf", "system.posix_acl_access").hex()')}; stat -c %a:%U:%G conf`;
    expect(await host.sh(`${look}; cat conf; ls -A`)).toBe(`${acl}\n640:app:app\nnew\nconf\ntwin`);
  });

  it('takes any name as text', async () => {
    const path = `${HOME}/-a b*/it's $HOME\n/-`;
    await converge(file({ path, content: 'x', owner: 'app' }));
    expect(await file({ path, content: 'x', owner: 'app' })(context)).toEqual([]);
    expect(await host.sh(`cat ${HOME}/-a*/it*/-`)).toBe('x');
  });
});

describe('a file that others cannot read', () => {
  it.each([
    ['by its mode', 'true'],
    ['by its folder', `chmod 644 ${VAULT}/key; chmod 700 ${VAULT}`],
  ])('%s shows none of its lines in a diff, or in a backup', async (_, setUp) => {
    await host.sh(setUp);
    const [{ diff }] = await converge(file({ path: `${VAULT}/key`, content: 'new\n' }));
    expect(diff).toContain('+new');
    expect(diff).not.toContain('root-only-text');
    const copy = await host.sh(`ls /var/lib/provision/backups${VAULT}/key.* | head -1`);
    expect((await host.run(asApp(`cat ${copy}`))).stderr).toContain('Permission denied');
  });
});

it('corrects the mode of a watched file without a restart, where the unit has no record of it', async () => {
  const path = '/etc/sleeper.conf';
  await host.sh(`printf x >${path}; printf '[Service]\\nExecStart=/bin/sleep 3600\\n' >/etc/systemd/system/sleeper.service
    systemctl daemon-reload; systemctl start sleeper; sleep 2`);
  const correction = file({ path, content: 'x', secret: true });
  await converge(withStartRecorded('sleeper.service', [path], correction));
  const changes = await service({ name: 'sleeper', state: 'running', watch: [path] })(context);
  expect(await host.sh(`stat -c %a ${path}`)).toBe('600');
  expect(changes.map(({ summary }) => summary)).toEqual([`have sleeper.service note which ${path} it starts with`]);
});

describe("the shortcut to the system's files", () => {
  const TREE = '/etc/shortcut';
  const PLAIN = ['text', 'empty', 'apps', 'closed/text', 'frozen/text', 'missing', 'missing/below'];
  const IN_DOUBT = ['link', 'dangling', 'linked/text', 'linked/missing', 'closed', 'pipe', 'text/below', 'nul', 'long'];
  const OF_OTHERS = ['owned/text', 'owned/hard', 'owned/soft', 'owned/vault/missing', 'shared/text', 'group/text'];

  beforeAll(() =>
    host.sh(`mkdir ${TREE}; cd ${TREE}
      mkdir -m 700 closed; mkdir -m 1777 shared; mkdir -m 775 group; mkdir frozen; install -d -o app owned
      for path in text apps {closed,shared,group,frozen,owned}/text; do printf 'grün\\n\\n' >$path; done
      chown app:app apps; chmod 4640 apps; : >empty; printf 'a\\0b' >nul; seq 20000 >long; mkfifo pipe
      ln -s text link; ln -s nowhere dangling; ln -s closed linked; ln closed/text owned/hard
      runuser -u app -- ln -s ../closed/text owned/soft; runuser -u app -- ln -s ../closed owned/vault
      mount --bind -o ro frozen frozen`),
  );

  it('answers as the careful script does, and leaves every doubt to it', async () => {
    const trips = [];
    const loader = new FactLoader(async (commands) => {
      trips.push(commands.length);
      const results = await Promise.all(commands.map(({ script }) => host.run(script.source)));
      return results.map((result) => ({ ...result, stdout: Buffer.from(result.stdout), timedOut: false }));
    });
    const readAll = (read) =>
      Promise.all(
        [...PLAIN, ...IN_DOUBT, ...OF_OTHERS].map((name) =>
          read(fileState(`${TREE}/${name}`)).catch(({ message }) => message),
        ),
      );
    const answers = await readAll((fact) => loader.read(fact, false));
    expect(answers).toEqual(await readAll(context.read));
    expect(answers.slice(2, 5)).toMatchObject([
      { owner: 'app', mode: '4640' },
      { inClosedFolder: true },
      { locked: true },
    ]);
    expect(trips).toEqual([1, IN_DOUBT.length + OF_OTHERS.length]);
  });
});
