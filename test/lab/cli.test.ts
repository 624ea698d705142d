import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { checkout } from '../../lab/paths.js';
import {
  eventually,
  inventoryFor,
  provision,
  publishName,
  run,
  scratchFolder,
  startProvision,
  useHosts,
} from './support/index.js';

const hosts = useHosts('cli-', 2);
const bin = join(checkout, 'bin/provision.js');
const HOLD = 'echo holding; for i in $(seq 600); do test -e /root/t/go && break; sleep 0.1; done; test -e /root/t/go';

let folder: string;
let inventory: string;

/** An inventory of hosts without roles: these tests are about the command line, not about clusters. */
function writeInventory(overrides = {}, perHost = {}) {
  const plain = Object.fromEntries(hosts.map(({ name }) => [name, { roles: undefined, ...perHost[name] }]));
  const settings = { kubernetes: undefined, runtime: undefined, db2: undefined, hosts: plain, ...overrides };
  return inventoryFor(hosts, settings, join(folder, 'inventory.yml'));
}

/** The arguments that run these tasks on all hosts. */
function running(tasks: object[], name = 'site.yml') {
  writeFileSync(join(folder, name), stringify([{ hosts: 'all', tasks }]));
  return ['run', join(folder, name), '-i', inventory];
}

const motd = { name: 'motd', file: { path: '/root/t/motd', content: 'hello\n' } };
const hold = { name: 'hold', command: { run: HOLD, job: true, creates: '/root/t/go' } };
const risky = { name: 'risky', command: { run: 'touch /root/t/risky', creates: '/root/t/risky', risk: 'restart' } };
const filesOnHosts = () => Promise.all(hosts.map((host) => host.sh('ls /root/t | xargs')));
const release = () => Promise.all(hosts.map((host) => host.sh('touch /root/t/go')));
const history = async (...args: string[]) =>
  JSON.parse((await provision(['history', inventory, ...args, '--json'])).stdout);

beforeEach(async () => {
  folder = scratchFolder();
  inventory = await writeInventory();
  await Promise.all(hosts.map((host) => host.sh('rm -rf /root/t; mkdir /root/t')));
});

it('plans, changes, finds nothing left, and records the runs that could change', async () => {
  const args = running([motd]);
  const plan = await provision([...args, '--exit-code', '--diff']);
  expect([plan.code, plan.stdout]).toEqual([3, expect.stringMatching(/cli-1, cli-2\n.*motd[^]*\+hello/)]);
  expect(await filesOnHosts()).toEqual(['', '']);
  expect(existsSync(join(folder, '.provision'))).toBe(false);

  const limited = await provision([...args, '--json', '--limit', 'cli-2', '--timings']);
  expect([limited.code, limited.changed]).toEqual([0, ['cli-2 motd']]);
  expect(limited.events.slice(-2)).toMatchObject([
    { type: 'timings', criticalPath: [{ host: 'cli-2', task: 'motd' }] },
    { type: 'summary', version: 1, ok: true, run: 1, hosts: { 'cli-2': { changed: 1, unreachable: false } } },
  ]);
  expect(await filesOnHosts()).toEqual(['', 'motd']);

  const rest = await provision(args);
  expect(rest.stdout).toContain('[cli-1] motd: changed');
  expect(rest.stdout).not.toContain('[cli-2]');
  expect((await provision([...args, '--exit-code'])).code).toBe(0);
  expect((await history()).runs).toMatchObject([
    { run: 1, outcome: 'done', changed: 1, command: expect.stringContaining('--limit cli-2') },
    { run: 2, outcome: 'done', changed: 1 },
  ]);
});

it('changes nothing without consent, and names the flag', async () => {
  const args = running([motd, risky]);
  const refused = await provision([...args, '--json', '--allow', 'reboot']);
  expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining('--allow restart,reboot')]);
  expect(refused.events.slice(-2)).toMatchObject([{ type: 'consent', risks: ['restart'] }, { ok: false }]);
  expect(await filesOnHosts()).toEqual(['', '']);

  expect((await provision([...args, '--allow', 'restart'])).code).toBe(0);
  expect(await filesOnHosts()).toEqual(['motd risky', 'motd risky']);
});

it('goes on with one host when another fails, and says what failed', async () => {
  await hosts[1]!.sh('touch /root/t/fine');
  const picky = { name: 'picky', command: { run: String.raw`printf 'the cause\033[2J\n'; test -e /root/t/fine` } };
  const { code, stderr, output } = await provision(running([picky, motd]));
  expect([code, stderr]).toEqual([1, expect.stringMatching(/picky failed on cli-1: .*exit code 1\n {2}\| the cause/)]);
  expect(output).not.toContain('\x1b');
  expect(await filesOnHosts()).toEqual(['', 'fine motd']);
});

it('reports an unreachable host in a run, in status and in exec', async () => {
  await writeInventory({}, { 'cli-1': { ssh: { host: '127.0.0.1', port: 1 } } });
  const [ran, status, exec] = await Promise.all([
    provision([...running([motd]), '--json']),
    provision(['status', inventory, '--json']),
    provision(['exec', 'all', '-i', inventory, '--', 'echo up']),
  ]);
  expect([ran.code, status.code, exec.code]).toEqual([1, 1, 1]);
  expect(ran.summary.hosts).toMatchObject({ 'cli-1': { unreachable: true }, 'cli-2': { changed: 1 } });
  expect(JSON.parse(status.stdout).items).toContainEqual(expect.objectContaining({ name: 'cli-1', state: 'failed' }));
  expect(exec.stdout).toContain('[cli-2] ok\n  up\n');
});

it('keeps a second run out, stops at Ctrl-C with a summary, and finishes on the next run', async () => {
  const args = running([hold, motd]);
  const first = startProvision([...args, '-vv']);
  await Promise.all(hosts.map(({ name }) => first.waitFor(`[${name}] hold: | holding`)));

  const [second, look] = await Promise.all([
    provision(args),
    provision(['exec', 'all', '-i', inventory, '--', 'true']),
  ]);
  expect([second.code, look.code]).toEqual([1, 0]);
  expect(second.stderr).toMatch(new RegExp(`another run holds the lock: .*process ${first.child.pid}`));
  expect((await history('1')).outcome).toBe('running');

  first.kill('SIGINT');
  const { code, stdout } = await first.done;
  expect([code, stdout]).toEqual([130, expect.stringMatching(/HOST +CHANGED[^]*the same command again to finish/)]);
  expect(await filesOnHosts()).toEqual(['', '']);

  await release();
  expect((await provision(args)).code).toBe(0);
  expect(await filesOnHosts()).toEqual(['go motd', 'go motd']);
});

it.each([
  ['SIGTERM', 130, { ok: false, outcome: 'interrupted' }],
  ['SIGKILL', null, undefined],
] as const)('shows a run that %s ended as interrupted', async (signal, code, summary) => {
  const args = running([hold]);
  const started = startProvision([...args, '--json', '-vv', '--limit', 'cli-1']);
  await started.waitFor('"line":"holding"');
  started.kill(signal);
  const ended = await started.done;
  expect([ended.code, ended.summary]).toEqual([code, summary && expect.objectContaining(summary)]);
  expect(await history('last')).toMatchObject({
    outcome: 'interrupted',
    steps: [{ task: 'hold', status: 'unfinished', log: expect.arrayContaining(['holding']) }],
  });
  await release();
  expect((await provision(args)).code).toBe(0);
});

it('keeps secrets out of all output and of the history', async () => {
  const [sudo, asked] = ['sudo-pa55word', 'typed-pa55word'];
  await writeInventory({ ssh: { sudoPassword: { env: 'SUDO_SECRET' } } });
  await Promise.all(hosts.map((host) => host.write('/root/t/leak', `before ${sudo} ${asked} after\n`)));
  const args = running([
    { name: 'copy', command: { run: 'cat /root/t/leak', job: true } },
    { name: 'fail', command: { run: 'cat /root/t/leak; false' } },
  ]);
  const options = { env: { SUDO_SECRET: sudo }, input: `${asked}\n` };
  const results = [
    await provision([...args, '-k', '-vvv'], options),
    await provision([...args, '-k', '-vvv', '--json', '-e', 'token=flag-pa55word'], options),
    await provision(['exec', 'all', '-i', inventory, '-k', '-vvv', '--', `cat /root/t/leak # ${sudo}`], options),
  ];
  const records = join(folder, '.provision/history/inventory.yml');
  const recorded = readdirSync(records)
    .filter((name) => name.endsWith('.jsonl'))
    .map((name) => readFileSync(join(records, name), 'utf8'));
  expect(recorded).toHaveLength(3);
  const texts = [...results.map(({ output }) => output), ...recorded];
  expect(texts.filter((text) => text.includes('pa55word'))).toEqual([]);
  // All but the record of exec, which keeps no output.
  expect(texts.map((text) => text.includes('before ******** ******** after'))).toEqual([
    true,
    true,
    true,
    true,
    true,
    false,
  ]);
});

it('passes each word of exec as it is, and gives each host’s output and code', async () => {
  await hosts[0]!.sh('touch /root/t/fine');
  const script = 'printf "%s|" "$@"; echo oops >&2; test -e /root/t/fine || exit 7';
  const words = ['bash', '-c', script, '-', 'two words', '$(id)'];
  const { code, steps } = await provision(['exec', 'all', '-i', inventory, '--json', '-f', '1', '--', ...words]);
  expect(code).toBe(1);
  expect(steps).toMatchObject([
    { host: 'cli-1', status: 'changed', code: 0, stdout: 'two words|$(id)|', stderr: 'oops\n' },
    { host: 'cli-2', status: 'failed', code: 7, error: 'exit code 7' },
  ]);
});

it('stops an exec that prints past the limit, and prints much that is within it, in a small heap', async () => {
  const exec = (command: string) =>
    provision(['exec', 'cli-1', '-i', inventory, '--', command], { env: { NODE_OPTIONS: '--max-old-space-size=128' } });
  for (const command of ['head -c 40000000 /dev/zero', 'exec yes endless >&2']) {
    expect(await exec(command)).toMatchObject({ code: 1, stdout: expect.stringContaining('the limit of 16 MB') });
  }
  expect((await hosts[0]!.run('pgrep -x yes')).code).toBe(1);
  const [zeros, lines] = [await exec('head -c 4000000 /dev/zero'), await exec('seq 200000')];
  expect([zeros.code, lines.code]).toEqual([0, 0]);
  expect(lines.stdout.split('\n').filter((line) => /^ {2}\d+$/.test(line)).length).toBe(200_000);
});

it('refuses to change an immutable file before any change, and reads it as usual', async () => {
  await hosts[0]!.sh('echo hello >/root/t/motd; chattr +i /root/t/motd');
  onTestFinished(async () => void (await hosts[0]!.sh('chattr -i /root/t/motd')));
  const first = { command: { run: 'touch /root/t/first', creates: '/root/t/first' } };
  for (const change of [{ content: 'other\n' }, { mode: '0600' }]) {
    const { code, output } = await provision(running([first, { file: { ...motd.file, ...change } }]));
    expect([code, output]).toEqual([1, expect.stringMatching(/motd has to change, but it is immutable.*chattr/s)]);
  }
  expect(await filesOnHosts()).toEqual(['motd', '']);
  expect((await provision(running([motd]))).code).toBe(0);
});

it('takes public keys from files', async () => {
  const keys = ['ssh-ed25519 AAAAone ann', 'ssh-ed25519 AAAAtwo bob', 'ssh-ed25519 AAAAthree cy'];
  writeFileSync(join(folder, 'team.pub'), `# The team\r\n${keys[0]}\r\n\r\n${keys[1]}\r\n\r\n`);
  const args = running([{ user: { name: 'team', sshKeys: [{ file: 'team.pub' }, keys[2]] } }]);
  const { code, output } = await provision([...args, '--limit', 'cli-1']);
  expect(code, output).toBe(0);
  expect(await hosts[0]!.sh('cat ~team/.ssh/authorized_keys')).toBe(keys.join('\n'));
});

it('manages the host that it runs on, with ansible_connection=local and no sshd', async () => {
  const [host] = hosts;
  const { packages } = JSON.parse(readFileSync(join(checkout, 'package-lock.json'), 'utf8'));
  const needed = Object.keys(packages).filter((path) => path && !packages[path].dev && !packages[path].optional);
  const input = ['bin', 'dist', 'templates', 'playbooks', 'package.json', ...needed].join('\n');
  const copy = 'set -o pipefail; tar -ch -C "$1" -T - -C "$2" node | "${@:3}"';
  const unpack = host!.command('mkdir -p /opt/provision && tar -x -C /opt/provision');
  const copied = await run(['bash', '-c', copy, '-', checkout, dirname(process.execPath), ...unpack], { input });
  expect(copied.code, copied.output).toBe(0);
  await host!.write('/home/lab/hosts.ini', '[kube_control_plane]\nnode1 ansible_connection=local kube_version=1.34\n');
  await host!.write('/home/lab/site.yml', stringify([{ hosts: 'all', tasks: [motd] }]));
  await host!.sh('systemctl stop sshd');
  onTestFinished(async () => void (await host!.sh('systemctl start sshd')));
  const inside = (user: string, args: string) =>
    host!.sh(`cd /home/lab; runuser -u ${user} -- /opt/provision/node /opt/provision/bin/provision.js ${args}`);

  await inside('lab', 'run site.yml -i hosts.ini');
  expect(await host!.sh('stat -c %U /root/t/motd; cat /root/t/motd')).toBe('root\nhello');
  expect(await inside('root', 'plan hosts.ini --tags hosts-file')).toContain(`+${host!.address} node1`);
});

it('finds the address of a host that has only a name, on the same login', async () => {
  const host = hosts[0]!;
  await publishName('cli-1.example.test', host.address);
  const ssh = { host: 'cli-1.example.test', knownHosts: join(folder, 'known_hosts') };
  await writeInventory({}, { 'cli-1': { address: undefined, roles: ['control-plane'], ssh } });
  const logins = async () =>
    Number(await host.sh(`journalctl --sync; journalctl | grep -c 'Accepted publickey' || true`));
  const before = await logins();
  const args = running([{ file: { path: '/root/t/address', content: '<%= host.address %>' } }]);
  const { code, output } = await provision([...args, '--limit', 'cli-1']);
  expect(code, output).toBe(0);
  expect([await host.sh('cat /root/t/address'), (await logins()) - before]).toEqual([host.address, 1]);
});

it('finishes quietly when its reader leaves', async () => {
  const pipeline = ['bash', '-o', 'pipefail', '-c', '"$@" | head -1', '-', process.execPath, bin, ...running([motd])];
  const { code, stderr } = await run(pipeline, { env: { HOME: folder } });
  expect([code, stderr]).toEqual([0, expect.not.stringMatching(/EPIPE|error/)]);
  expect(await filesOnHosts()).toEqual(['motd', 'motd']);
});

describe('on a terminal', () => {
  /** Runs the CLI on a pseudo-terminal, which script(1) makes. */
  function inTerminal(args: string[], env = {}) {
    const line = [process.execPath, bin, ...args].map((word) => `'${word}'`).join(' ');
    const child = spawn('script', ['-qec', `exec ${line}`, '/dev/null'], {
      env: { PATH: process.env.PATH, HOME: folder, TERM: 'xterm-256color', ...env },
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    let raw = '';
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => (raw += chunk));
    return {
      raw: () => raw,
      type: (keys: string) => child.stdin.write(keys),
      shows: (pattern: RegExp) => eventually(() => expect(stripVTControlCharacters(raw)).toMatch(pattern)),
      code: once(child, 'close').then(([code]) => code),
    };
  }

  it('asks for consent, then shows each host’s step, time and last line', async () => {
    const terminal = inTerminal(running([hold, risky]));
    await terminal.shows(/risk: restart[^]*Go ahead/);
    terminal.type('y\r');
    await terminal.shows(/cli-2 {2}0:\d\d {2}\[1\/2] hold \(0:\d\d\)\s+› holding/);
    await release();
    expect(await terminal.code).toBe(0);
    await terminal.shows(/✔ cli-1 .* 2 steps, 2 changed[^]*Done in/);
    expect(terminal.raw()).toContain('\x1b[32m');
    expect(await filesOnHosts()).toEqual(['go risky', 'go risky']);
  });

  it.each([
    ['\r', 2, /Nothing was changed/],
    ['\x03', 130, /Interrupted after/],
  ])('changes nothing when the answer is %j', async (keys, code, ending) => {
    const terminal = inTerminal(running([motd, risky]));
    await terminal.shows(/Go ahead/);
    terminal.type(keys);
    expect(await terminal.code).toBe(code);
    await terminal.shows(ending);
    expect(await filesOnHosts()).toEqual(['', '']);
  });

  it('asks for a password without showing it', async () => {
    await hosts[0]!.write('/root/t/leak', 'before typed-pa55word after\n');
    const terminal = inTerminal(['exec', 'cli-1', '-i', inventory, '-K', '--', 'cat /root/t/leak']);
    await terminal.shows(/sudo password:/);
    terminal.type('typed-pa55word\r');
    expect(await terminal.code).toBe(0);
    expect(terminal.raw()).toContain('before ******** after');
    expect(terminal.raw()).not.toContain('pa55word');
  });

  it('uses no colour under NO_COLOR', async () => {
    const terminal = inTerminal(running([motd]), { NO_COLOR: '1' });
    expect(await terminal.code).toBe(0);
    await terminal.shows(/✔ cli-1/);
    expect(
      terminal
        .raw()
        .split('\x1b')
        .filter((piece) => /^\[[\d;]*m/.test(piece)),
    ).toEqual([]);
  });
});
