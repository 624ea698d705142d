import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { filesOf, loadPlaybook } from '../../../src/playbook/load.js';
import { selectPlays } from '../../../src/playbook/select.js';
import { bare, fakeHosts } from '../../support/fake-host.js';
import { load, plan, problems, tasks } from './support.js';

const list = (...entries) => entries.map((entry) => `- ${entry}\n`).join('');
const commands = (steps) => steps.flatMap(({ changes }) => changes.map(({ summary }) => summary.replace('run ', '')));
const written = ([step]) => step.changes[0].diff.match(/(?<=^\+)(?!\+\+ ).*/gm).join('\n');

afterEach(() => vi.unstubAllEnvs());

describe('include', () => {
  const files = { 'pair.yml': list('command: stop <%= unit %>', 'command: start <%= unit %>') };

  it('puts the tasks in its place, with variables that end with it', async () => {
    const text = tasks('{ include: pair.yml, vars: { unit: "<%= unit %>-<%= motd %>" } }', 'command: see <%= unit %>');
    const steps = await plan(text, { files, inventory: 'vars: { unit: web }' });
    expect(commands(steps)).toEqual(['stop web-hello', 'start web-hello', 'see web']);
  });

  it('lets -e override its variables', async () => {
    const steps = await plan(tasks('{ include: pair.yml, vars: { unit: a } }'), { files, extraVars: { unit: 'b' } });
    expect(commands(steps)).toEqual(['stop b', 'start b']);
  });

  it('runs the whole file for one item before the next, on lists that differ by host', async () => {
    const entry = `{ include: pair.yml, loop: "<%= host.name === 'one' ? ['a', 'b', 'c'] : ['d'] %>", when: "item !== 'b'", vars: { unit: "<%= item %>" } }`;
    const steps = await plan(tasks(entry).replace('one', 'all'), { files });
    const on = (name) => steps.filter(({ host }) => host === name);
    expect(commands(on('one'))).toEqual(['stop a', 'start a', 'stop c', 'start c']);
    expect(commands(on('two'))).toEqual(['stop d', 'start d']);
    expect(on('two').at(-1)).toMatchObject({ task: 'command:start-3', reason: 'its loop is shorter on this host' });
  });

  it("nests loops, and an inner loop can be made from the outer one's item", async () => {
    const nested = {
      'outer.yml': list('{ include: inner.yml, loop: "<%= item.keys %>", vars: { key: "<%= item %>" } }'),
      'inner.yml': list('{ command: "add <%= user %> <%= item %>", loop: ["<%= key %>1", "<%= key %>2"] }'),
    };
    const entry = `{ include: outer.yml, loop: [{ name: ann, keys: [x, y] }, { name: bob, keys: [] }], vars: { user: "<%= item.name %>" } }`;
    const steps = await plan(tasks(entry), { files: nested });
    expect(commands(steps)).toEqual(['add ann x1', 'add ann x2', 'add ann y1', 'add ann y2']);
  });

  it('gives its condition to every task, built-in ones too, and it guards the loop', async () => {
    const entry = `{ include: a.yml, loop: "<%= unset %>", when: "'unset' in vars" }`;
    const steps = await plan(tasks(entry), { files: { 'a.yml': list('swap', 'command: <%= item %>') } });
    expect(steps.map(({ reason }) => reason)).toEqual(["when: 'unset' in vars", "when: 'unset' in vars"]);
  });

  it('starts paths at the file in which they are written', async () => {
    const tree = {
      key: 'outer',
      'role/key': 'inner',
      'role/main.yml': list('include: more/last.yml'),
      'role/more/last.yml': list('file: { path: /a, template: ../a.ejs }', 'file: { path: /b, content: "<%= key %>" }'),
      'role/a.ejs': 'from the role',
    };
    const entry = '{ include: role/main.yml, vars: { key: { file: key } } }';
    expect(written(await plan(tasks(entry), { files: tree }))).toBe('from the role');
    expect(await problems(tasks(entry.replace('file: key', 'file: a.ejs')), { files: tree })).toContain('secret');
  });

  it('keeps a secret among its variables secret, and reads none that is not used', async () => {
    vi.stubEnv('WORD', 'open sesame');
    const used = list('file: { path: /a, content: "<%= db.port %>" }', 'file: { path: /b, content: "<%= db.word %>" }');
    const entry = '{ include: a.yml, vars: { db: { port: 5, word: "<%= word %>" }, other: { env: UNSET } } }';
    const steps = await plan(tasks(entry), { files: { 'a.yml': used }, inventory: 'vars: { word: { env: WORD } }' });
    expect(commands(steps)).toEqual(['create /a', 'create /b (secret, so no diff)']);
  });

  it('reads a file with a byte-order mark and CRLF, and an empty one', async () => {
    const saved = { 'pair.yml': `\ufeff${files['pair.yml'].replaceAll('\n', '\r\n')}`, 'none.yml': '# later\n' };
    const text = tasks('{ include: pair.yml, vars: { unit: a } }', 'include: none.yml');
    expect(commands(await plan(text, { files: saved }))).toEqual(['stop a', 'start a']);
  });

  it.each([
    [{}, 'a b a-2 b-2 web/a web/b'],
    [{ tags: ['mine'] }, 'a b'],
    [{ tags: ['the-second'] }, 'a-2 b-2'],
    [{ tags: ['web'] }, 'web/a web/b'],
    [{ tags: ['a'] }, 'a a-2 web/a'],
    [{ tags: ['slow'], skipTags: ['web/b'] }, 'b b-2'],
  ])('with %j gives the ids %s', async (selection, ids) => {
    const text = tasks(...['tags: mine', 'name: The second', 'id: web'].map((key) => `{ include: a.yml, ${key} }`));
    const { playbook, inventory } = await load(text, {
      files: { 'a.yml': list('{ id: a, command: a }', '{ id: b, command: b, tags: slow }') },
    });
    expect(selectPlays(playbook, inventory, selection)[0].tasks.map(({ id }) => id)).toEqual(ids.split(' '));
  });

  it.each([
    ['include: gone.yml', '', 'site.yml:3:7: include: gone.yml: no such file'],
    ['include: .', '', 'this is a folder'],
    ['include: a.yml', 'a: b', 'a.yml:1:1: an included file is a list of tasks'],
    ['include: a.yml', '- { hosts: all, tasks: [] }', 'a.yml:1:5: an included file is a list of tasks, and this is'],
    ['include: a.yml', '- swap\n- fiel: a', 'a.yml:2:3: unknown key "fiel"'],
    ['include: a.yml', '- swap\n- command: <%= mtod %>', 'a.yml:2:3: the variable "mtod" is not defined'],
    ['include: a.yml', '- include: b.yml', 'b.yml:1:3: include: a file cannot include itself: a.yml > b.yml > a.yml'],
    ['{ include: a.yml, vars: { x: "<%= mtod %>" } }', '- command: <%= x %>', 'site.yml:3:33: the variable "mtod"'],
    ['{ include: a.yml, vars: { x: "<%= 1 + %>" } }', '', 'site.yml:3:33: broken template'],
    ['{ include: a.yml, vars: { item: 1 } }', '', '"item" is reserved'],
    ['{ include: a.yml, loop: "<%= mtod %>" }', '- swap', 'site.yml:3:25: the variable "mtod" is not defined'],
    ['{ include: a.yml, loop: "<%= [facts.arch] %>" }', '', "an include's list cannot depend on facts"],
    ['{ include: a.yml, command: ls }', '', 'unknown key "command"'],
    ['include: <%= motd %>.yml', '', 'the path cannot be a template'],
    ['include_tasks: a.yml', '', 'did you mean "include"?'],
  ])('%s of %j is refused', async (entry, text, message) => {
    expect(await problems(tasks(entry), { files: { 'a.yml': text, 'b.yml': '- include: a.yml' } })).toContain(message);
  });

  it('knows a file under another name', async () => {
    const { folder, inventory } = await load('[]', {
      files: { 'a.yml': '- include: here/a.yml', 'b.yml': tasks('include: a.yml') },
    });
    symlinkSync('.', join(folder, 'here'));
    await expect(loadPlaybook(join(folder, 'b.yml'), inventory)).rejects.toThrow('cannot include itself');
  });

  it('stops at its limit when loops multiply', async () => {
    const loop = (name) => `{ include: ${name}, loop: "<%= Array(1000).fill(0) %>" }`;
    const message = await problems(tasks(loop('a.yml')), { files: { 'a.yml': list(loop('b.yml')), 'b.yml': '' } });
    expect(message).toContain('more than 10000 tasks');
  });
});

describe('an include in a template', () => {
  const entry = 'file: { path: /a, template: t/main.ejs }';

  it('sees the variables and its own, and starts at the including file', async () => {
    const files = {
      't/main.ejs': `<%- include('parts/head', { port: 80 }) %> <%= vars.port ?? 'none' %>`,
      't/parts/head.ejs': `<%= motd %> <%= include('../tail.txt') %>`,
      't/tail.txt': `<%= port %> <%= facts.os.id %> <%= tag %>`,
    };
    const inventory = 'vars: { tag: "<%= 1 %>", unused: { env: UNSET } }';
    expect(written(await plan(tasks(entry), { files, inventory }))).toBe('hello 80 rocky <%= 1 %> none');
    const inline = `file: { path: /a, content: "<%= include('t/tail.txt', { port: 1 }) %>" }`;
    expect(written(await plan(tasks(inline), { files, inventory }))).toBe('1 rocky <%= 1 %>');
  });

  it('makes the file secret if it uses a secret', async () => {
    vi.stubEnv('WORD', 'open sesame');
    const files = { 't/main.ejs': `<%- include('b') %>`, 't/b.ejs': '<%= btoa(word) %>' };
    const steps = await plan(tasks(entry), { files, inventory: 'vars: { word: { env: WORD } }' });
    expect(commands(steps)).toEqual(['create /a (secret, so no diff)']);
  });

  it.each([
    [`<%- include('gone') %>`, 't/b.ejs:2: cannot include t/gone.ejs: no such file'],
    [`<%= mtod %>`, 't/b.ejs:2: the variable "mtod" is not defined; did you mean "motd"?'],
    [`<%- include('main') %>`, 't/b.ejs:2: a template cannot include itself: main.ejs > b.ejs > main.ejs'],
    [`<%- include() %>`, 't/b.ejs:2: include takes a path'],
  ])('%s is refused with its own place', async (text, message) => {
    const files = { 't/main.ejs': `<%- include('b') %>`, 't/b.ejs': `one\n${text}` };
    expect((await problems(tasks(entry), { files })).slice(0, message.length)).toBe(message);
  });
});

it('a playbook lists the local files that it has read', async () => {
  const files = {
    'site.yml': tasks('include: a.yml'),
    'a.yml': list('file: { path: /a, template: "<%= host.name %>.ejs" }', 'file: { path: /b, source: data }'),
    'one.ejs': `<%- include('part') %>`,
    'part.ejs': '',
    data: '',
  };
  const listed = await fakeHosts({ one: bare() }).withFleet(
    async ({ reader }, folder) => {
      const playbook = await loadPlaybook(join(folder, 'site.yml'), reader.inventory);
      for (const { task } of playbook[0].tasks) await task.prepare(reader, reader.inventory.hosts[0]);
      return filesOf(playbook).map((file) => relative(folder, file));
    },
    { files },
  );
  expect(listed).toEqual(Object.keys(files).sort());
});

it('a playbook lists the source of a task that cannot be rendered before its turn', async () => {
  const waiting = 'file: { path: "<%= JSON.parse(found.stdout).dirs.etc %>/a", source: data }';
  const files = { 'site.yml': tasks('{ command: list-dirs, register: found }', waiting), data: '' };
  const listed = await fakeHosts({ one: bare() }).withFleet(
    async ({ reader }, folder) =>
      filesOf(await loadPlaybook(join(folder, 'site.yml'), reader.inventory)).map((file) => relative(folder, file)),
    { files },
  );
  expect(listed).toEqual(['data', 'site.yml']);
});
