import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { checkout } from '../../../lab/paths.js';
import { loadInventory } from '../../../src/index.js';
import { loadPlaybook, upPlaybook } from '../../../src/playbook/load.js';
import { selectPlays } from '../../../src/playbook/select.js';
import { cli, inFolderWith, jsonLines, released, releasedJson, standIn } from './support.js';

vi.mock('provision', () => import('../../../src/index.js'));

const INVENTORY = `
vars: { ntpServer: 192.0.2.1, release: '2.0', admins: [{ name: ann, key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIExampleExampleExampleExampleExampleExample }] }
hosts:
  cp1: { address: 192.0.2.10, roles: [control-plane] }
  node1: { address: 192.0.2.11, roles: [worker, db2], groups: [provision_leaving] }
db2: { acceptLicense: true, password: hunter22 }
`;

const builtIn = readFileSync(released('tasks.txt'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => line.split(' '))
  .map(([file, play, task, ...tags]) => ({ file, play, task, tags: [task, play, ...tags] }));
const ofUp = builtIn.filter(({ file }) => file === 'cluster.yml');

async function stepsOf(path) {
  const plays = await loadPlaybook(path, await loadInventory('inventory.yml'));
  return plays.flatMap(({ name, tasks }) => tasks.map(({ task, tags }) => ({ play: name, task: task.id, tags })));
}

test.each([...new Set(builtIn.map(({ file }) => file))])(
  '%s has each task, in its play, with its tags',
  async (name) => {
    inFolderWith({ 'inventory.yml': INVENTORY });
    const steps = await stepsOf(join(checkout, 'playbooks', name));
    for (const { play, task, tags } of builtIn.filter(({ file }) => file === name)) {
      expect(steps).toContainEqual({ play, task, tags: expect.arrayContaining(tags) });
    }
  },
);

test('a playbook of one’s own can name every task, and wait for every play of `up`', async () => {
  const plays = [...new Set(ofUp.map(({ play }) => play))];
  const tasks = builtIn.flatMap(({ task }) => [task, { task, tags: 'mine' }]);
  inFolderWith({
    'inventory.yml': `${INVENTORY}playbooks: site.yml`,
    'site.yml': JSON.stringify([{ hosts: 'all', needs: plays, after: plays, tasks }]),
  });
  expect(await cli(['validate'])).toMatchObject({ code: 0, stderr: '' });
});

test.each(['--tags', '--skip-tags'])('`plan %s` takes every tag', async (flag) => {
  inFolderWith({ 'inventory.yml': INVENTORY });
  standIn.down.push('cp1', 'node1');
  const { code, stderr } = await cli(['plan', flag, ofUp.flatMap(({ tags }) => tags).join(',')]);
  expect(code, stderr).not.toBe(2);
});

test.each(Object.entries(releasedJson('playbook-steps.json')))('%s loads, with the same ids', async (file, ids) => {
  inFolderWith({ 'inventory.yml': INVENTORY });
  expect((await stepsOf(released(file))).map(({ play, task }) => `${play} ${task}`)).toEqual(ids);
});

test('the resources’ keys ask for the same changes on an empty host', async () => {
  inFolderWith({ 'inventory.yml': INVENTORY });
  const { stdout } = await cli(['run', released('playbooks/every-key.yml'), '-C', '-D', '--json', '-l', 'node1']);
  const steps = jsonLines(stdout).filter(({ type }) => type === 'step');
  expect(steps.flatMap(({ error }) => error ?? []).join('\n')).toBe('');
  expect(steps).toMatchObject(releasedJson('playbook-plan.json'));
});

test.each(['files', 'keys', 'serving', 'encryption'])(
  'a play named %s keeps its name and its tag in `up`',
  async (name) => {
    inFolderWith({
      'inventory.yml': `${INVENTORY}playbooks: [site.yml]`,
      'site.yml': `- { name: ${name}, hosts: all, tasks: [{ file: { path: /etc/motd, content: hello } }] }`,
    });
    const inventory = await loadInventory('inventory.yml');
    const plays = selectPlays(await upPlaybook(inventory), inventory, { tags: [name] });
    expect(plays.map((play) => play.name)).toEqual(expect.arrayContaining([name, `provision-${name}`]));
    const tagged = plays.filter((play) => play.name.endsWith(name) && play.tasks.length > 0);
    expect(tagged.map((play) => play.name)).toEqual([name]);
  },
);
