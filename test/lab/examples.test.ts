// site.yml needs a cluster, so its test is in adoption.test.ts, which builds one anyway.
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { checkout } from '../../lab/paths.js';
import {
  inventoryFor,
  provision,
  publishFile,
  run,
  scratchFolder,
  sshKey,
  startProvision,
  succeeds,
  useHosts,
} from './support/index.js';

const hosts = useHosts('pb-example', 1, { os: { id: 'rocky', version: '9.5' } });
const example = (name) => join(checkout, 'examples', name);
let host;
let inventory;

beforeAll(async () => {
  [host] = hosts;
  inventory = await inventoryFor(hosts, {
    db2: undefined,
    hosts: { [host.name]: { roles: ['control-plane', 'worker'] } },
    vars: { admins: [{ name: 'operator1', key: readFileSync(`${sshKey}.pub`, 'utf8').trim() }] },
  });
});

it('baseline.yml sets the time service, administrators and greeting, and drift-report.js counts what differs', async () => {
  const report = async () => {
    const command = [process.execPath, example('drift-report.js'), inventory, example('baseline.yml')];
    return (await run(command, { env: { HOME: scratchFolder() } })).output;
  };
  expect(await report()).toContain(`provision_drifted_tasks{host="${host.name}"} 5\n`);

  const { code, output } = await provision(['run', example('baseline.yml'), '-i', inventory]);
  expect(code, output).toBe(0);
  expect(await host.sh('systemctl is-active chronyd; grep -c "pool.ntp.org iburst" /etc/chrony.conf')).toMatch(
    /^active\n[23]$/,
  );
  expect(await host.sh('id -Gn operator1')).toBe('operator1 wheel');
  expect(await host.sh('cat /etc/motd')).toContain(`${host.name} (${host.address}) runs rocky 9.5.`);
  const login = await provision(['exec', 'all', '-i', inventory, '-u', 'operator1', '--', 'true']);
  expect(login.output, 'the key logs in, and only sudo objects').toContain('sudo');

  expect(await report()).toContain(`provision_drifted_tasks{host="${host.name}"} 0\n`);
});

it('symlink.yml switches releases with a task from a module', async () => {
  const release = (version) =>
    provision(['run', example('symlink.yml'), '-i', inventory, '-e', `release=${version}`, '--json']);
  await release('1.0');
  expect((await release('2.0')).changed).toContain(`${host.name} switch-the-release`);
  expect(await host.sh('readlink /opt/app/current')).toBe('/opt/app/2.0');
  expect((await release('2.0')).changed).toEqual([]);
});

it('the API runs plays written in code, with events and consent', async () => {
  const { task, file, directory, loadInventory, run } = await import('../../src/index.js');
  const tasks = [
    task('note', 'Leave a note', ({ host }) => [file({ path: '/srv/note', content: host.name })]),
    task('tidy', 'Tidy up', () => [directory({ path: '/srv/junk', state: 'absent' })]),
  ];
  const plays = [{ name: 'mine', hosts: 'worker', tasks }];
  const loaded = await loadInventory(inventory);
  await host.write('/srv/junk/file', '');
  expect(await run(loaded, plays)).toMatchObject({ ok: false, outcome: 'declined' });
  expect(await host.sh('ls /srv')).toBe('junk');

  const heard = new Set();
  const result = await run(loaded, plays, { allow: ['remove'], onEvent: (event) => heard.add(event.type) });
  expect(result).toMatchObject({ ok: true, steps: [{ task: 'note', status: 'changed' }, { task: 'tidy' }] });
  expect([...heard]).toEqual(['phase', 'plan', 'step-start', 'progress', 'command', 'step', 'summary']);
  expect(await host.sh('ls /srv; cat /srv/note')).toBe(`note\n${host.name}`);
});

/** Writes files into a new folder, and returns the path of the first. */
function written(files) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return join(folder, Object.keys(files)[0]);
}

const playbookOf = (...tasks) => written({ 'site.yml': JSON.stringify([{ hosts: 'all', tasks }]) });
const running = (playbook, vars = {}) => ['run', playbook, '-i', inventory, '-e', JSON.stringify(vars), '--json'];

async function converges(args) {
  const result = await succeeds(...args);
  expect((await succeeds(...args, '--check')).changed).toEqual([]);
  return result;
}

it('a run that is killed during a registered command is finished by the next, with the same output', async () => {
  const make =
    'echo run >>/srv/runs; touch /srv/made; until [ -e /srv/go ]; do sleep 0.1; done; echo "$RANDOM" | tee /srv/printed';
  const args = running(
    playbookOf(
      { command: { run: make, creates: '/srv/made' }, register: 'id' },
      { file: { path: '/srv/id', content: '<%= id.stdout %>' } },
    ),
  );
  const first = startProvision(args);
  await host.once('[ -e /srv/made ]', ':');
  first.kill('SIGKILL');
  await first.done;
  await host.sh('test ! -e /srv/id; touch /srv/go');

  expect((await converges(args)).changed).toEqual([`${host.name} file:/srv/id`]);
  expect(await host.sh('cat /srv/runs /srv/id')).toBe(`run\n${await host.sh('cat /srv/printed')}`);
  expect(await host.sh('cd /var/lib/provision/output; stat -c %a . *')).toBe('700\n600\n600');
});

it('a command runs as another user, is tried again, and its output stays text', async () => {
  const hostile = `<%= 1 + 1 %> $(touch /srv/ran) '"\n\`touch /srv/ran\``;
  await host.write('/srv/hostile', hostile);
  const flaky = 'echo >>tries; [ "$(wc -l <tries)" = 3 ]; echo "$(id -Gn) $HOME $WORD" >&2; cat /srv/hostile';
  const as = { user: 'operator1', cwd: '/home/operator1', env: { WORD: 'a b' } };
  const playbook = playbookOf(
    { command: { run: flaky, retries: 2, delay: 0, ...as }, register: 'out' },
    { command: { run: 'printf %s <%= out.stdout %> >copy', unless: 'test -O copy', ...as } },
    { file: { path: '/srv/stderr', content: '<%= out.stderr %>' } },
    { command: { run: 'head -c 3000000 /dev/zero', readOnly: true }, register: 'large' },
    { id: 'large', file: { path: '/srv/large', content: '<%= large.stdout %>' } },
  );
  const { steps, output } = await provision(running(playbook));
  expect(steps.map(({ status }) => status).join(), output).toBe('changed,changed,changed,unchanged,failed');
  expect(output).toContain('large.stdout is larger than the limit of 1 MB');
  expect(await host.sh('test ! -e /srv/ran; cat /home/operator1/copy')).toBe(hostile);
  expect(await host.sh('cat /srv/stderr; ls /run/provision/output')).toBe('operator1 wheel /home/operator1 a b');
});

it("a time limit ends all of another user's command, and secret output is not shown", async () => {
  const command = { run: 'echo open | rev; sleep 987 & sleep 987', user: 'operator1', timeout: 2, secret: true };
  const { output } = await provision(running(playbookOf({ command })));
  expect(output).toContain('did not end within 2 s');
  expect(output).not.toContain('nepo');
  await host.sh('for _ in $(seq 100); do pgrep -u operator1 -x sleep || exit 0; sleep 0.1; done; exit 1');
});

it('a playbook that runs first mends what preflight would refuse', async () => {
  // A tmpfs is a stand-in for etcd's disk, as lab hosts have no block devices.
  const mount = { path: '/var/lib/etcd', source: 'tmpfs', type: 'tmpfs' };
  const before = playbookOf({ mount });
  const settings = { db2: undefined, hosts: { [host.name]: { roles: ['control-plane'] } }, playbooks: { before } };
  const up = ['up', await inventoryFor(hosts, settings), '--tags', 'hosts-file', '--allow', 'remove', '--json'];
  await host.write('/var/lib/etcd/stray', '');

  const { steps, output } = await succeeds(...up);
  expect(output).toContain('unless earlier tasks mend this: /var/lib/etcd holds stray');
  expect(steps.slice(0, 2)).toMatchObject([{ status: 'changed' }, { task: 'preflight', status: 'unchanged' }]);
  expect(await host.sh('findmnt -no FSTYPE /var/lib/etcd')).toBe('tmpfs');
});

it('nfs-backup.yml mounts a share, and its timer saves /etc there', async () => {
  // The lab has no NFS. A tmpfs is a stand-in for the share, and the NFS client is left out.
  const args = running(example('nfs-backup.yml'), { share: 'tmpfs', shareType: 'tmpfs' });
  await converges([...args, '--skip-tags', 'nfs-client']);
  expect(await host.sh('findmnt -s -no FSTYPE /mnt/backups; systemctl is-active save-etc.timer')).toBe('tmpfs\nactive');
  const saved = await host.sh('systemctl start save-etc.service; tar -xOf /mnt/backups/*-etc-?.tar etc/motd');
  expect(saved).toBe(await host.sh('cat /etc/motd'));
  await host.sh('umount /mnt/backups; if systemctl start save-etc.service; then exit 1; fi; rmdir /mnt/backups');
});

/** Publishes a stand-in for a vendor's agent, which has only the three commands that the example uses. */
async function agentRelease(version) {
  const folder = scratchFolder();
  const program = `#!/bin/bash -e
    case $1 in
      enrol) [ "$AGENT_KEY" = 'the site key' ]; set -C; echo "$3" >~/identity; echo "token-of-$(id -un)" ;;
      run) echo ${version} >~/running; exec sleep infinity ;;
      status) [ "$(cat ~/running)" = ${version} ] ;;
    esac`;
  mkdirSync(join(folder, 'agent/bin'), { recursive: true });
  writeFileSync(join(folder, 'agent/bin/agent'), program, { mode: 0o755 });
  await run(['tar', '-C', folder, '-czf', join(folder, 'agent.tar.gz'), 'agent']);
  const archive = readFileSync(join(folder, 'agent.tar.gz'));
  const url = `https://agent.lab.test/${host.name}/agent-${version}.tar.gz`;
  await publishFile(url, archive);
  const key = { file: written({ key: 'the site key' }) };
  return { version, url, sha256: createHash('sha256').update(archive).digest('hex'), key };
}

it('agent.yml installs, enrols and upgrades an agent, and shows its token nowhere', async () => {
  const argsFor = async (version) => [
    ...running(example('agent.yml'), { agent: await agentRelease(version), monitors: ['192.0.2.0/24'] }),
    '--diff',
  ];
  const args = await argsFor('1.0.0');
  const plan = await succeeds(...args, '--check');
  expect(plan.steps.find(({ task }) => task === 'file:/etc/agent/agent.conf').changes[0].deferred).toBe(true);

  expect((await succeeds(...args)).output).not.toContain('token-of');
  expect(await host.sh('cat /etc/agent/agent.conf; ls /etc/agent/checks')).toBe(
    `listen=${host.address}:9100\ntoken=token-of-agent\nlabel.host=${host.name}\nlabel.os=rocky\ndisk.conf\nload.conf`,
  );

  const upgrade = await argsFor('1.1.0');
  const { changed } = await converges(upgrade);
  expect(changed).toEqual(['download', 'service:agent', 'switch', 'unpack'].map((task) => `${host.name} ${task}`));
  expect(await host.sh('cat /var/lib/agent/running')).toBe('1.1.0');

  const HOME = scratchFolder();
  await provision([...upgrade, '--tags', 'keep-identity'], { env: { HOME } });
  const copy = join(HOME, 'agent-identities', host.name, 'var/lib/agent/identity');
  expect(readFileSync(copy, 'utf8')).toBe(`${host.name}\n`);
});

it("accounts.yml leaves only the administrators' keys, and closes sshd to root", async () => {
  const key = readFileSync(`${sshKey}.pub`, 'utf8').trim();
  const stray = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIExampleExampleExampleExampleExampleExample';
  await host.sh(`useradd gone; echo '${stray}' >>~operator1/.ssh/authorized_keys`);
  const vars = { admins: ['operator1', 'ann.lee'].map((name) => ({ name, keys: [key] })), formerAdmins: ['gone'] };
  await converges([...running(example('accounts.yml'), vars), '--allow', 'remove,restrict']);

  expect(await host.sh('cat ~operator1/.ssh/authorized_keys; ! id gone')).toBe(key);
  const loginAs = (user) => provision(['exec', 'all', '-i', inventory, '-u', user, '--', 'true']);
  expect((await Promise.all(['ann.lee', 'root'].map(loginAs))).map(({ code }) => code)).toEqual([0, 1]);
});
