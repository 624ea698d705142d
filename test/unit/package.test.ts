import { spawnSync } from 'node:child_process';
import { cpSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { checkout } from '../../lab/paths.js';
import { install } from '../lab/support/installed.js';

const { version, engines } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));

const CONSUMER = `
import { fact, file, loadInventory, run, sh, skip, task, type RunEvent, type Task } from 'provision';

const uptime = fact(sh\`cut -d. -f1 /proc/uptime\`, ({ stdout }) => Number(stdout));
const note: Task = task('note', 'Leave a note', async ({ host, read }) =>
  (await read(uptime)) < 60 ? skip('just booted') : [file({ path: '/etc/note', content: host.name })],
);
const onEvent = (event: RunEvent): unknown => event.type === 'step' && event.changes.map((change) => change.summary);
export const ok: boolean = (await run(await loadInventory('i.yml'), [{ name: 'a', hosts: 'all', tasks: [note] }], { onEvent })).ok;

// @ts-expect-error Text is not a script.
fact('uptime', () => 1);
// @ts-expect-error A check cannot write.
task('bad', 'Bad', (context) => context.run(sh\`reboot\`));
`;

function expectAllFiles(root) {
  for (const name of ['playbooks', 'templates', 'schema', 'examples']) {
    const list = (folder) => readdirSync(join(folder, name), { recursive: true }).sort();
    expect(list(root)).toEqual(list(checkout));
  }
  expect(readdirSync(root).filter((name) => ['src', 'test', 'lab'].includes(name))).toEqual([]);
}

// The smoke test builds its cluster with a global install of the tarball.
describe('installed from the packed tarball', () => {
  let folder;
  let installed;
  const output = (program, ...args) => {
    const { status, stdout, stderr } = spawnSync(program, args, { cwd: installed.project, encoding: 'utf8' });
    expect(status, stdout + stderr).toBe(0);
    return stdout;
  };

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'provision-package-'));
    installed = await install('tarball', folder);
    rmSync(join(folder, 'source'), { recursive: true });
  }, 900_000);
  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  it('tells its version, and loads its own playbook and an example', () => {
    expect(output(installed.program, '--version')).toContain(version);
    const playbooks = [join(installed.root, 'examples/baseline.yml')];
    const inventory = { hosts: { one: { address: '192.0.2.1', roles: ['control-plane'] } }, playbooks };
    writeFileSync(join(installed.project, 'inventory.yml'), JSON.stringify(inventory));
    expect(output(installed.program, 'validate', 'inventory.yml')).toContain('is valid');
  });

  it('has every file that it reads, and no tests or lab', () => expectAllFiles(installed.root));

  it('exports exactly the public names', () => {
    const names = output(process.execPath, '-e', `import('provision').then((api) => console.log(...Object.keys(api)))`);
    expect(names.trim()).toBe(
      'InputError StepError archive block command container copy directory download fact fetchFile file firewall ' +
        'kernelModules line link loadInventory manifest mount packages repo run service sh skip sysctl task timer user',
    );
  });

  it('has declarations that compile in a strict project, with the examples', () => {
    writeFileSync(join(installed.project, 'consumer.ts'), CONSUMER);
    const examples = ['symlink.js', 'drift-report.js'];
    for (const name of examples) cpSync(join(installed.root, 'examples', name), join(installed.project, name));
    const options = '--strict --noEmit --allowJs --checkJs --module nodenext --target es2022 --types node'.split(' ');
    const tools = join(checkout, 'node_modules');
    output(join(tools, '.bin/tsc'), ...options, '--typeRoots', join(tools, '@types'), 'consumer.ts', ...examples);
  }, 120_000);
});

function emptyFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'provision-package-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

it('installs globally from a git URL, with all of its files and dependencies', async () => {
  const { root, program } = await install('git', emptyFolder(), { global: true });
  expect(lstatSync(root).isDirectory()).toBe(true);
  expectAllFiles(root);
  expect(spawnSync(program, ['--version'], { encoding: 'utf8' }).stdout).toContain(version);
  const { dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const imports = ['./dist/index.js', ...Object.keys(dependencies)].map((name) => `import '${name}';`).join('');
  const loaded = spawnSync(process.execPath, ['--input-type=module', '-e', imports], { cwd: root, encoding: 'utf8' });
  expect(loaded.status, loaded.stderr).toBe(0);
}, 900_000);

describe('the version of Node.js', () => {
  /** Runs the launcher on this Node.js, which claims to be `node`, with `cli` standing in for the built program. */
  function launch(node, cli = 'console.log("loaded")') {
    const folder = emptyFolder();
    for (const name of ['bin', 'package.json']) cpSync(join(checkout, name), join(folder, name), { recursive: true });
    mkdirSync(join(folder, 'dist'));
    writeFileSync(join(folder, 'dist/cli.js'), cli);
    const claim = `data:text/javascript,Object.defineProperty(process.versions, 'node', { value: '${node}' })`;
    return spawnSync(process.execPath, ['--import', claim, join(folder, 'bin/provision.js')], { encoding: 'utf8' });
  }

  it.each(['12.22.6', '18.20.8', '20.9.0', '20.18.3'])('is named on %s, before anything is loaded', (node) => {
    const stderr = `provision needs Node.js ${engines.node.slice(2)} or later, but this is Node.js ${node}.\n`;
    expect(launch(node)).toMatchObject({ status: 2, stdout: '', stderr });
  });

  it.each(['20.19.0', '22.0.0', '100.0.0-pre'])('is enough on %s', (node) => {
    expect(launch(node)).toMatchObject({ status: 0, stdout: 'loaded\n' });
  });

  it('is checked without turning a stalled command into a success', () => {
    expect(launch('22.0.0', 'await new Promise(() => {})').status).toBe(1);
  });
});
