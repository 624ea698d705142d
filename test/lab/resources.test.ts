import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { tarOf, zipOf } from '../support/archives.js';
import { hostileText } from '../unit/playbook/hostile.js';
import {
  eventually,
  GATEWAY,
  inventoryFor,
  provision,
  publishFile,
  run,
  scratchFolder,
  sshKey,
  startProvision,
  useHosts,
} from './support/index.js';

const hosts = useHosts('pb-resource', 1);
let host;
let inventory;

beforeAll(async () => {
  [host] = hosts;
  inventory = await inventoryFor(hosts, { db2: undefined });
});

/** The arguments that run these tasks. */
function argsFor(tasks, { vars, files = {} } = {}) {
  const folder = scratchFolder();
  const all = {
    ...files,
    'site.yml': stringify([{ hosts: 'all', vars, tasks }], { defaultStringType: 'QUOTE_DOUBLE' }),
  };
  for (const [name, content] of Object.entries(all)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content, { mode: name.endsWith('.sh') ? 0o755 : 0o644 });
  }
  return ['run', join(folder, 'site.yml'), '-i', inventory, '--json'];
}

async function succeed(args, options) {
  const result = await provision(args, options);
  expect(result.code, result.output).toBe(0);
  return result;
}

const changedIds = ({ steps }) => steps.filter((step) => step.status === 'changed').map((step) => step.task);

const digestOf = (bytes) => createHash('sha256').update(bytes).digest('hex');

const AGENT = [
  { name: 'agent-1/bin/agent', text: 'a program, long enough to be deflated\n', mode: 0o4777 },
  { name: 'agent-1/left out', text: 'never' },
  { name: 'agent-1/empty' },
  { name: 'agent-1/café "1".conf', text: 'a=1\n' },
  { name: 'agent-1/run', symlink: 'bin/agent' },
];
const [TGZ, ZIP] = [gzipSync(tarOf([...AGENT, { name: 'agent-1/again', hardLink: AGENT[0].name }])), zipOf(AGENT)];
const downloadOf = (name, bytes) => ({
  download: { path: `/srv/${name}`, url: `https://downloads.example.com/${name}`, sha256: digestOf(bytes) },
});

describe('every resource', () => {
  const archiveRow = (name, from) => ({
    task: { archive: { path: `/srv/${name}`, ...from, strip: 1, exclude: ['left*', 'empty'], owner: 'lab' } },
    look: `cd /srv/${name} && stat -c %a:%U . bin run bin/agent && cat run café* && ls -A | grep -c -e left -e provision`,
    see: `755:lab\n755:lab\n777:root\n755:lab\n${AGENT[0].text}a=1\n0`,
    drift: `cd /srv/${name}; echo a=2 >'café "1".conf'; ln -sfn empty run; chmod 700 bin/agent; cd /`,
  });
  const downloadRow = (name, bytes) => ({
    task: downloadOf(name, bytes),
    look: `stat -c %a /srv/${name}; sha256sum </srv/${name}`,
    see: `644\n${digestOf(bytes)}  -`,
    drift: `echo more >>/srv/${name}`,
  });
  const key = () => readFileSync(`${sshKey}.pub`, 'utf8').trim();
  const hash = '$6$salt$IxDD3jeSOb5eB1CX5LBsqZFVkJdido3OUILO5Ifz5iwMuTS4XMS130MTSuDDl3aCI6WouIL9AjRbLCelDCy.g.';
  const rows = {
    file: {
      task: { file: { path: '/srv/new/file', content: 'text\n', mode: '0640', owner: 'lab', group: 'lab' } },
      look: 'stat -c %a:%U:%G /srv/new/file; cat /srv/new/file',
      see: '640:lab:lab\ntext',
      drift: 'chown root /srv/new/file',
    },
    template: {
      task: { file: { path: '/srv/template', template: 'a.ejs' } },
      look: 'cat /srv/template',
      see: 'control-plane on x',
      drift: 'echo more >>/srv/template',
    },
    binary: {
      task: { file: { path: '/srv/binary', source: 'bytes' } },
      look: 'od -An -tx1 /srv/binary',
      see: '00 ff 0d 0a 3c 25',
      drift: ': >/srv/binary',
    },
    'file-absent': {
      before: 'echo old >/srv/old',
      task: { file: { path: '/srv/old', state: 'absent' } },
      look: 'test -e /srv/old || cat /var/lib/provision/backups/srv/old.*',
      see: 'old',
    },
    'file-through-symlink': {
      before: 'echo mine >/srv/real; chown lab:lab /srv/real; chmod 604 /srv/real; ln -sfn real /srv/link',
      task: { file: { path: '/srv/link', content: 'ours\n' } },
      look: 'readlink /srv/link; stat -c %a:%U:%G /srv/real; cat /srv/real /var/lib/provision/backups/srv/real.*',
      see: 'real\n604:lab:lab\nours\nmine',
    },
    'file-folder': {
      before: 'mkdir -p /srv/site; echo theirs >/srv/site/theirs',
      task: { file: { path: '/srv/site', source: 'site', group: 'lab' } },
      look: 'cd /srv/site; stat -c %a:%G sub sub/run.sh index; cat index theirs',
      see: '755:lab\n755:lab\n644:lab\nhello\ntheirs',
      drift: 'rm -r /srv/site/sub',
    },
    'file-validated': {
      task: {
        file: { path: '/etc/sudoers.d/app', content: 'app ALL=/bin/true\n', mode: '0440', validate: 'visudo -cf %s' },
      },
      look: 'cat /etc/sudoers.d/app',
      see: 'app ALL=/bin/true',
      drift: 'rm /etc/sudoers.d/app',
    },
    'download-tar': downloadRow('agent.tgz', TGZ),
    'download-zip': downloadRow('agent.zip', ZIP),
    'archive-tar': archiveRow('from-tar', { source: 'agent.tgz' }),
    'archive-zip': archiveRow('from-zip', { source: 'agent.zip' }),
    'archive-remote-tar': archiveRow('remote-tar', { remote: '/srv/agent.tgz' }),
    'archive-remote-zip': archiveRow('remote-zip', { remote: '/srv/agent.zip' }),
    link: {
      before: 'rm -f /srv/current; echo mine >/srv/current',
      task: { link: { path: '/srv/current', target: 'from-tar' } },
      look: 'readlink /srv/current; cat /var/lib/provision/backups/srv/current.*',
      see: 'from-tar\nmine',
      drift: 'ln -sfn from-zip /srv/current',
    },
    // A lab host can open no block device, and has no NFS.
    'mount-tmpfs': {
      task: { mount: { path: '/srv/in memory', source: 'tmpfs', type: 'tmpfs', options: 'size=2m,noexec' } },
      look: `findmnt -no OPTIONS '/srv/in memory' | grep -oE 'noexec|size=\\w+'; findmnt -sno OPTIONS '/srv/in memory'`,
      see: 'noexec\nsize=2048k\nsize=2m,noexec',
      drift: `mount -o remount,exec,size=1m '/srv/in memory'`,
    },
    'mount-bind': {
      before: 'mkdir -p /srv/shown /srv/bound; touch /srv/shown/above /srv/bound/below',
      task: { mount: { path: '/srv/bound', source: '/srv/shown', type: 'bind', options: 'ro' } },
      look: 'ls /srv/bound; [ -w /srv/shown ] && [ ! -w /srv/bound ] && ! grep bound.*noexec /proc/mounts && findmnt -sno OPTIONS /srv/bound',
      see: 'above\nbind,ro',
      drift: 'mount -o remount,bind,rw,noexec /srv/bound; sed -i s/bind,ro/bind,noexec/ /etc/fstab',
    },
    'mount-absent': {
      before: 'mkdir -p /srv/old-mount; echo none /srv/old-mount tmpfs defaults >>/etc/fstab; mount /srv/old-mount',
      task: { mount: { path: '/srv/old-mount', state: 'absent' } },
      look: 'grep -c old-mount /etc/fstab /proc/mounts',
      see: '/etc/fstab:0\n/proc/mounts:0',
    },
    timer: {
      task: {
        timer: {
          name: 'report',
          run: 'echo "$USER $WORD <%= where %>" >~/report',
          schedule: '2099-06-01',
          user: 'lab',
          env: { WORD: '"$5" \\n 100%' },
        },
      },
      look: `systemctl is-enabled report.timer && systemctl start report && cat ~lab/report
        systemctl show -p NextElapseUSecRealtime report.timer | grep -o 2099-06-01`,
      see: 'enabled\nlab "$5" \\n 100% x\n2099-06-01',
      drift: 'sed -i s/2099/2098/ /etc/systemd/system/report.timer; systemctl daemon-reload',
    },
    directory: {
      task: { directory: { path: '/srv/a/b/', mode: '0750', owner: 'lab' } },
      look: 'stat -c %a:%U /srv/a/b /srv/a',
      see: '750:lab\n755:root',
      drift: 'chmod g+s /srv/a/b',
    },
    'directory-absent': {
      before: 'mkdir -p /srv/gone/inner /srv/kept; touch /srv/kept/file; ln -s /srv/kept /srv/gone/link',
      task: { directory: { path: '/srv/gone', state: 'absent' } },
      look: 'test -e /srv/gone || ls /srv/kept',
      see: 'file',
      drift: 'ln -s /srv/kept /srv/gone',
    },
    block: {
      before: `printf 'caf\\351' >/srv/block`,
      task: { block: { path: '/srv/block', name: 'mine', content: 'one\ntwo\n' } },
      look: 'cat -v /srv/block',
      see: 'cafM-i\n# BEGIN provision mine\none\ntwo\n# END provision mine',
      drift: 'sed -i /END/d /srv/block',
    },
    line: {
      before: `printf '#Port 22\\r\\nother\\r\\n' >/srv/line`,
      task: { line: { path: '/srv/line', line: 'Port 2222', match: '^#?Port ' } },
      look: 'cat -v /srv/line',
      see: 'Port 2222^M\nother^M',
    },
    'line-before': {
      before: `printf 'a\\nMatch User x\\n' >/srv/before`,
      task: { line: { path: '/srv/before', line: 'b', before: '^Match' } },
      look: 'cat /srv/before',
      see: 'a\nb\nMatch User x',
    },
    'line-absent': {
      before: `printf 'bad 1\\ngood\\nbad 2\\n' >/srv/lines`,
      task: { line: { path: '/srv/lines', match: '^bad', state: 'absent' } },
      look: 'cat /srv/lines',
      see: 'good',
    },
    repo: {
      task: { repo: { id: 'mine', baseurl: 'file:///srv/repo/$basearch', enabled: false } },
      look: 'dnf -q repolist --disabled | grep -o ^mine',
      see: 'mine',
      drift: 'rm /etc/yum.repos.d/mine.repo',
    },
    package: {
      task: { package: ['chrony', 'socat'] },
      look: `rpm -q --qf '%{NAME} ' chrony socat`,
      see: 'chrony socat',
      drift: 'rpm -e socat',
    },
    'package-docs': {
      before: 'echo tsflags=nodocs >>/etc/dnf/dnf.conf',
      task: { package: { name: 'lab-sample', version: '1.0', docs: true } },
      look: `rpm -q --qf '%{VERSION} ' lab-sample; ls /usr/share/doc/lab-sample`,
      see: '1.0 README',
      drift: 'dnf -qy reinstall lab-sample',
    },
    'package-absent': {
      task: { package: { name: 'lab-outdated', state: 'absent' } },
      look: 'rpm -q lab-outdated',
      see: 'package lab-outdated is not installed',
      drift: 'dnf -qy install lab-outdated',
    },
    service: {
      task: { service: { name: 'chronyd', state: 'running', enabled: true } },
      look: 'systemctl is-active chronyd; systemctl is-enabled chronyd',
      see: 'active\nenabled',
      drift: 'systemctl disable --now chronyd',
    },
    'service-stopped': {
      before: 'systemctl enable --now firewalld',
      task: { service: { name: 'firewalld', state: 'stopped', enabled: false } },
      look: 'systemctl is-active firewalld; systemctl is-enabled firewalld',
      see: 'inactive\ndisabled',
      drift: 'systemctl enable firewalld',
    },
    sysctl: {
      before: 'echo net.ipv4.tcp_keepalive_time=99 >>/etc/sysctl.conf',
      task: { sysctl: { 'net.ipv4.tcp_keepalive_time': 600 } },
      look: 'cat /proc/sys/net/ipv4/tcp_keepalive_time; grep -h ^net.ipv4.tcp_keep /etc/sysctl.conf /etc/sysctl.d/*',
      see: '600\nnet.ipv4.tcp_keepalive_time = 600',
      drift: 'echo 7 >/proc/sys/net/ipv4/tcp_keepalive_time',
    },
    // A lab host cannot load a module, so this one is in the kernel already.
    'kernel-module': {
      task: { kernelModule: 'overlay' },
      look: 'grep -hx overlay /etc/modules-load.d/*',
      see: 'overlay',
      drift: 'rm /etc/modules-load.d/provision-*',
    },
    user: {
      task: {
        user: { name: 'app', uid: 1500, groups: 'extra', shell: '/bin/sh', passwordHash: hash, sshKeys: '<%= key %>' },
      },
      look: 'id -u app; id -Gn app; getent shadow app | cut -d: -f2; cd ~app/.ssh; stat -c %a:%U . *; grep -c AAAA *',
      see: `1500\napp extra\n${hash}\n700:app\n600:app\n1`,
      drift: `gpasswd -d app extra; usermod -u 1501 -L app; printf '# no newline' >~app/.ssh/authorized_keys`,
    },
    'user-exclusive': {
      before: `id -u keyed || useradd -m keyed; su keyed -c 'mkdir -p ~/.ssh; printf "# mine\\nssh-rsa AAAAold\\n" >~/.ssh/authorized_keys'`,
      task: { user: { name: 'keyed', sshKeys: 'ssh-rsa AAAAnew', exclusive: true } },
      look: 'cd ~keyed/.ssh; stat -c %a:%U *; cat *; tail -n 1 /var/lib/provision/backups/home/keyed/.ssh/*',
      see: '600:keyed\n# mine\nssh-rsa AAAAnew\nssh-rsa AAAAold',
    },
    'user-absent': {
      before: 'useradd leaver; mkdir -p /home/leaver',
      task: { user: { name: 'leaver', state: 'absent' } },
      look: 'getent passwd leaver || ls -d /home/leaver',
      see: '/home/leaver',
    },
    command: {
      task: {
        command: { run: 'echo "$WORD" >>ran', unless: 'grep -q "$WORD" ran', cwd: '/srv', env: { WORD: 'once' } },
      },
      look: 'cat /srv/ran',
      see: 'once',
      drift: ': >/srv/ran',
    },
  };
  const ids = Object.keys(rows);
  const lookAround = async () => {
    const { stdout } = await host.run(ids.map((id) => `(${rows[id].look}) 2>/dev/null; printf '\\0'`).join('\n'));
    return Object.fromEntries(ids.map((id, index) => [id, stdout.split('\0')[index].trim()]));
  };
  const wanted = Object.fromEntries(ids.map((id) => [id, rows[id].see]));
  let args;

  beforeAll(async () => {
    const archives = { 'agent.tgz': TGZ, 'agent.zip': ZIP };
    for (const [name, bytes] of Object.entries(archives))
      await publishFile(downloadOf(name, bytes).download.url, bytes);
    const files = {
      ...{ 'a.ejs': '<%= host.roles[0] %> on <%= where %>', bytes: Buffer.from('00ff0d0a3c25', 'hex') },
      ...{ 'site/index': 'hello\n', 'site/sub/run.sh': 'true\n', ...archives },
    };
    args = argsFor(
      ids.map((id) => ({ id, ...rows[id].task })),
      { files, vars: { where: 'x', key: key() } },
    );
    await host.sh(ids.map((id) => rows[id].before ?? '').join('\n'));
  });

  it('is planned, and refused without consent, with nothing changed', async () => {
    const snapshot = () =>
      host.sh(
        `find /etc /srv /home /var/lib/provision -type d -printf '%p %m\\n' -o -printf '%p %C@\\n' 2>/dev/null | sort`,
      );
    const before = [await snapshot(), await lookAround()];
    expect(ids.filter((id) => before[1][id] === wanted[id])).toEqual([]);
    const plan = await succeed([...args, '--check', '--diff']);
    expect(changedIds(plan)).toEqual(ids);
    expect(plan.steps.find((step) => step.task === 'line').changes[0].diff).toContain('-#Port 22\r\n+Port 2222');
    expect((await provision(args)).code).toBe(2);
    expect([await snapshot(), await lookAround()]).toEqual(before);
  });

  it('is applied', async () => {
    expect(changedIds(await succeed([...args, '--allow', 'remove,restrict']))).toEqual(ids);
    expect(await lookAround()).toEqual(wanted);
  });

  it('then has nothing to do, in a few round trips', async () => {
    const again = await succeed(args);
    expect(changedIds(again)).toEqual([]);
    expect(again.summary.hosts[host.name].roundTrips).toBeLessThanOrEqual(8);
  });

  it('is repaired after drift', async () => {
    await host.sh(ids.map((id) => rows[id].drift ?? rows[id].before).join('\n'));
    expect(changedIds(await succeed([...args, '--yes', '--allow', 'restrict']))).toEqual(ids);
    expect(await lookAround()).toEqual(wanted);
  });
});

it('refuses what would leave a folder, lose data or lock it out, and changes nothing', async () => {
  const evil = tarOf([
    { name: 'out', symlink: '/srv/outside' },
    { name: 'out/file', text: 'evil' },
  ]);
  await host.sh(`mkdir -p /srv/outside /srv/trap /srv/busy; ln -s /srv/outside /srv/trap/bin
    echo ${evil.toString('base64')} | base64 -d >/srv/evil.tar; echo '<html>' >/srv/no.tar
    systemd-run -q --unit busy -p StandardOutput=file:/srv/busy/log sleep 600; systemctl start firewalld`);
  const refusals = {
    'leads out of /srv/evil': { archive: { path: '/srv/evil', remote: '/srv/evil.tar' } },
    'symlink to /srv/outside, which is not followed': {
      archive: { path: '/srv/trap', remote: '/srv/agent.tgz', strip: 1 },
    },
    'cannot read the members': { archive: { path: '/srv/no', remote: '/srv/no.tar' } },
    'files that sleep has open': { mount: { path: '/srv/busy', source: 'tmpfs', type: 'tmpfs' } },
    'there is no UUID=1234': { mount: { path: '/srv/disk', source: 'UUID=1234' } },
    'Failed to parse calendar': { timer: { name: 'odd', run: 'true', schedule: 'often' } },
    'has the name of /usr/lib/systemd/system/firewalld.service': { timer: { name: 'firewalld', state: 'absent' } },
    'no zone nowhere': { firewall: { port: 80, zone: 'nowhere' } },
    'own SSH connection out': { firewall: { service: 'ssh', state: 'absent' } },
    'the key that provision logs in with': { user: { name: 'lab', sshKeys: 'ssh-rsa AAAAnew', exclusive: true } },
  };
  const { steps } = await provision([...argsFor(Object.values(refusals)), '--check']);
  expect(steps.map(({ error }) => error)).toEqual(Object.keys(refusals).map((text) => expect.stringContaining(text)));
  expect(await host.sh('systemctl stop busy; ls -A /srv/outside')).toBe('');
});

it.each([
  [{ line: { path: '/etc/sudoers.d/app', line: 'not sudoers', validate: "visudo -cf '%s'" } }, 'syntax error'],
  [
    { download: { ...downloadOf('agent.zip', 'other').download, path: '/etc/sudoers.d/app' } },
    `its SHA-256 is ${digestOf(ZIP)}`,
  ],
])('content that is not accepted leaves the old file, and no draft: %j', async (task, cause) => {
  const look = () => host.sh('cd /etc/sudoers.d; ls -A; cat app');
  const before = await look();
  const { code, output } = await provision(argsFor([task]));
  expect([code, output]).toEqual([1, expect.stringContaining(cause)]);
  expect(await look()).toBe(before);
});

it('opens and closes ports, live and saved, and closes SSH only to others', async () => {
  const rules = (state) => [
    { firewall: { port: [9100, '6000-6010/udp'], service: 'http', state } },
    { firewall: { port: 9200, from: ['198.51.100.0/24', '2001:db8::/32'], state } },
  ];
  const look = (flag = '') =>
    host.sh(
      `firewall-cmd ${flag} --list-all | grep -oE '9100/tcp|6000-6010/udp|\\bhttp\\b|7001|9200|ssh' | sort | xargs`,
    );
  await host.sh('firewall-cmd -q --add-port 7001/tcp');
  await succeed(argsFor(rules('present')));
  expect(await look()).toBe('6000-6010/udp 7001 9100/tcp 9200 9200 http ssh');

  const onlyUs = [{ firewall: { port: 22, from: GATEWAY } }, { firewall: { service: 'ssh', state: 'absent' } }];
  await succeed([...argsFor([...rules('absent'), ...onlyUs]), '--allow', 'restrict']);
  expect([await look(), await look('--permanent')]).toEqual(['7001', '']);

  // This run logs in by the new rule alone, and changes the rules that a stopped firewalld will start with.
  const stop = { service: { name: 'firewalld', state: 'stopped', enabled: true } };
  const saved = [{ firewall: { service: ['ssh', 'http'] } }, { firewall: { service: 'http', state: 'absent' } }];
  await succeed([...argsFor([stop, ...saved]), '--allow', 'restrict']);
  expect(await host.sh('firewall-offline-cmd --list-services')).toBe('dhcpv6-client ssh');
});

it('sends a file that is too large to read whole, fetches it back, and removes it and a timer', async () => {
  const large = Buffer.alloc(33 * 2 ** 20, 'large');
  const to = join(scratchFolder(), 'out');
  const copy = { file: { path: '/home/lab/large', source: 'large', owner: 'lab', validate: 'test -s %s' } };
  const args = argsFor([copy, { fetch: { path: '/home/lab/large', to } }], { files: { large } });
  await succeed(args);
  const fetched = join(to, host.name, 'home/lab/large');
  expect([digestOf(readFileSync(fetched)), statSync(fetched).mode & 0o777]).toEqual([digestOf(large), 0o600]);
  expect(await host.sh('stat -c %a:%U ~lab/large; ls -A /home ~lab | grep -c provision || true')).toBe('644:lab\n0');

  await succeed(
    argsFor([{ file: { path: '/home/lab/large', state: 'absent' } }, { timer: { name: 'report', state: 'absent' } }]),
  );
  expect(await host.sh('ls ~lab /etc/provision/timers; systemctl show -p LoadState report.timer')).toMatch(
    /^\/etc\/provision\/timers:\n\n\/home\/lab:\nreport\nLoadState=not-found$/,
  );
});

describe('a service that watches files', () => {
  const unit = '[Service]\nExecStart=/bin/sleep 600\n';
  const service = { service: { name: 'watcher', state: 'running', watch: ['/srv/watched', '/srv/odd $name %i'] } };
  const configure = (content) => ({ file: { path: '/srv/watched', content } });
  const invocation = () => host.sh('systemctl show -p InvocationID watcher');
  const restartsFor = async (tasks) => {
    const before = await invocation();
    await succeed(argsFor(tasks));
    return (await invocation()) !== before;
  };

  beforeAll(() =>
    succeed(
      argsFor([{ file: { path: '/etc/systemd/system/watcher.service', content: unit } }, configure('1'), service]),
    ),
  );

  it('is shown to restart in the plan that edits one, and does', async () => {
    const plan = await succeed([...argsFor([configure('2'), service]), '--check']);
    expect(plan.steps[1].changes).toMatchObject([{ summary: 'restart watcher: /srv/watched changed' }]);
    expect(await restartsFor([configure('2'), service])).toBe(true);
  });

  it.each([
    ['touch /srv/watched', false],
    [`echo new >'/srv/odd $name %i'`, true],
    ['rm /srv/watched', true],
    ['echo 3 >/srv/watched; systemctl restart watcher', false],
  ])('after `%s`: restart is %s', async (byHand, restarts) => {
    await host.sh(byHand);
    expect(await restartsFor([service])).toBe(restarts);
  });

  it('restarts for a change in a watched folder, or of the symlink to it', async () => {
    const watch = { service: { name: 'watcher', watch: '/srv/current' } };
    await host.sh('systemctl restart watcher');
    expect(await restartsFor([watch])).toBe(false);
    expect(await restartsFor([{ link: { path: '/srv/current', target: 'remote-tar' } }, watch])).toBe(true);
    await host.sh('rm /srv/current/bin/agent');
    expect(await restartsFor([watch])).toBe(true);
  });

  it('restarts though the run that wrote the file was killed', async () => {
    const pause = { command: { run: 'touch /srv/paused; sleep 30', creates: '/srv/paused' } };
    const tasks = [configure('4'), pause, service];
    const killed = startProvision(argsFor(tasks));
    await eventually(() => host.sh('test -e /srv/paused').then(() => true));
    killed.kill('SIGKILL');
    await killed.done;
    expect(await host.sh('cat /srv/watched')).toBe('4');
    expect(await restartsFor(tasks)).toBe(true);
  });
});

describe('units that are no services', () => {
  const unit = (name, content) => ({ file: { path: `/etc/systemd/system/${name}`, content } });
  const SLEEPS = '[Service]\nExecStart=/bin/sleep 600\n';
  const settles = async (tasks) => {
    await succeed(argsFor(tasks));
    expect(changedIds(await succeed([...argsFor(tasks), '--check']))).toEqual([]);
  };

  it.each([
    ['plain', undefined],
    ['watching', '/etc/systemd/system/watching.timer'],
  ])('a %s timer takes up its new schedule', async (name, watch) => {
    const tasks = (year) => [
      unit(`${name}.service`, SLEEPS),
      unit(`${name}.timer`, `[Timer]\nOnCalendar=${year}-06-01\n`),
      { service: { name: `${name}.timer`, state: 'running', watch } },
    ];
    await succeed(argsFor(tasks(2098)));
    await settles(tasks(2099));
    expect(await host.sh(`systemctl show -p NextElapseUSecRealtime ${name}.timer`)).toContain('2099-06-01');
  });

  it('a socket whose service runs moves to its new path', async () => {
    const tasks = (path) => [
      unit('door.service', SLEEPS),
      unit('door.socket', `[Socket]\nListenStream=${path}\n`),
      { service: { name: 'door.socket', state: 'running', watch: '/etc/systemd/system/door.socket' } },
    ];
    await succeed(argsFor(tasks('/run/old-door')));
    await host.sh('systemctl start door.service');
    await settles(tasks('/run/new-door'));
    expect(await host.sh("systemctl is-active door.service; ss -lxH | grep -o '/run/.*-door'")).toBe(
      'active\n/run/new-door',
    );
  });
});

it('units that are read together each get their own state, also beside a name that systemctl refuses', async () => {
  const stop = (name) => ({ service: { name, state: 'stopped' } });
  const names = ['nothing', 'getty@', 'systemd-journald', 'absent', 'dbus.socket', 'rescue.target'];
  const { steps } = await succeed([...argsFor(names.map(stop)), '--check']);
  expect(steps.flatMap(({ changes }) => changes.map(({ summary }) => summary))).toEqual([
    'stop systemd-journald',
    'stop dbus.socket',
  ]);
});

it('a job outlives its link, and the next run waits for it instead of starting it again', async () => {
  const run =
    'echo start >>/srv/job; for _ in {1..600}; do [ -e /srv/go ] && break; sleep 0.1; done; touch /srv/job-done';
  const args = argsFor([{ command: { run, job: true, creates: '/srv/job-done' } }]);
  const first = startProvision(args);
  await eventually(() => host.sh('test -e /srv/job').then(() => true));
  await host.cutLink();
  first.kill('SIGKILL');
  await first.done;
  await host.restoreLink();

  const second = startProvision(args.filter((arg) => arg !== '--json'));
  await second.waitFor('jobs of an earlier run');
  await host.sh('touch /srv/go');
  expect((await second.done).code).toBe(0);
  expect(await host.sh('cat /srv/job')).toBe('start');
});

it('hostile text in any value stays text on the host', async () => {
  const samples = fc.sample(hostileText, { seed: 11, numRuns: 8 }).map((text, index) => ({
    folder: `/srv/hostile/${index}`,
    text,
    name: `-${text}.`,
    line: `.${text.replaceAll('\n', '')}.`,
  }));
  samples[0] = { ...samples[0], text: `'"\n$(echo ran)<%= 1 %>\\`, name: `'"\n$(echo ran)<%= 1 %>\\ *` };
  const tasks = [
    { directory: '<%= item.folder %>/directory/<%= item.name %>' },
    { file: { path: '<%= item.folder %>/file/<%= item.name %>', content: '<%= item.text %>' } },
    { line: { path: '<%= item.folder %>/line', line: '<%= item.line %>' } },
    { block: { path: '<%= item.folder %>/block', name: '<%= item.line %>', content: '<%= item.name %>' } },
    {
      command: {
        run: `printf '%s|' <%= item.text %> "<%= item.text %>" '<%= item.text %>' "$TEXT" ><%= item.folder %>/command`,
        unless: 'test -e <%= item.folder %>/command',
        env: { TEXT: '<%= item.text %>' },
      },
    },
    { user: { name: 'hostile<%= item.folder.at(-1) %>', comment: '<%= item.line %>', system: true } },
  ];
  const args = argsFor(
    tasks.map((task) => ({ ...task, loop: '<%= samples %>' })),
    { vars: { samples } },
  );
  await succeed(args);
  for (const [index, { folder, text, name, line }] of samples.entries()) {
    const { stdout } = await host.run(`cd ${folder}; printf '%s\\0' directory/* file/*`);
    expect(stdout.split('\0')).toEqual([`directory/${name}`, `file/${name}`, '']);
    const contents = await host.run(`cd ${folder}; find file -type f -exec cat {} +; cat line block command`);
    const block = `# BEGIN provision ${line}\n${name}\n# END provision ${line}\n`;
    expect(contents.stdout).toBe(`${text}${line}\n${block}${`${text}|`.repeat(4)}`);
    expect(await host.sh(`getent passwd hostile${index} | cut -d: -f5`)).toBe(line);
  }
  expect(changedIds(await succeed(args))).toEqual([]);
});

it("a secret reaches its files, but no output, history or host's process list", async () => {
  const core = randomBytes(8).toString('hex');
  const env = { WORD: `it's "${core}" $(x)`, HOME: scratchFolder() };
  const listProcesses = `cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' ' >>/srv/processes || true`;
  const withWord = { env: { WORD: { env: 'WORD' } } };
  const args = argsFor(
    [
      { file: { path: '/srv/secret', content: 'password=<%= word %>\n' } },
      { line: { path: '/srv/secret-line', line: { env: 'WORD' } } },
      { command: { ...withWord, run: `${listProcesses}; echo "$WORD"`, job: true } },
      {
        command: {
          ...withWord,
          run: `${listProcesses}; echo "said $WORD" >&2; false`,
          unless: `${listProcesses}; false`,
        },
      },
    ],
    { vars: { word: { env: 'WORD' } } },
  );
  await host.sh('echo other >/srv/secret-line');
  const plain = args.filter((arg) => arg !== '--json');
  const results = [];
  for (const variant of [[...args, '--check'], plain, args])
    results.push(await provision([...variant, '--diff', '-vvv'], { env }));

  expect(results.map(({ code }) => code)).toEqual([0, 1, 1]);
  expect(results[1].output).toContain('said ********');
  for (const { output } of results) expect(output).not.toContain(core);
  expect((await run(['grep', '-r', core, env.HOME, dirname(inventory)])).code).toBe(1);
  expect(await host.sh('stat -c %a /srv/secret /srv/secret-line; cat /srv/secret')).toBe(
    `600\n600\npassword=${env.WORD}`,
  );
  const processes = await host.sh('cat /srv/processes; journalctl -o cat');
  expect(processes).toContain('provision-job-');
  expect(processes).not.toContain(core);

  const removal = await succeed([...argsFor([{ file: { path: '/srv/secret', state: 'absent' } }]), '--diff']);
  expect(removal.output).not.toContain(core);
});
