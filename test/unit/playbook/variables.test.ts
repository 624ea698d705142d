import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { folderWith, plan, problems, tasks } from './support.js';

const fileWith = (content) => `file: { path: /a, content: ${JSON.stringify(content)} }`;
const written = ([step]) => step.changes[0].diff.match(/(?<=^\+)(?!\+\+ ).*/gm).join('\n');

afterEach(() => vi.unstubAllEnvs());

describe('a template', () => {
  const inventory = 'vars: { list: [a, b], db: { port: 5 }, tag: "<%= 1 + 1 %> <b>&", my-key: x }';

  it.each([
    ['<%= motd %> <%- db.port %>', 'hello 5'],
    [
      '<%= host.name %> <%= host.address %> <%= host.roles[0] %> <%= host.groups[0] %>',
      'one 192.0.2.1 control-plane rack1',
    ],
    [`<%= hosts('worker').map((other) => other.address).join() %>`, '192.0.2.2'],
    ['<% for (const name of list) { -%>\n<%= name %>\n<% } -%>', 'a\nb'],
    ['<%= JSON.stringify({ list, db }) %>', '{"list":["a","b"],"db":{"port":5}}'],
    [`<%= vars['my-key'] %> <%= vars.unset ?? 'default' %>`, 'x default'],
    ['<%= facts.os.id %> <%= facts.os.version %> <%= facts.os.major + 1 %>', 'rocky 9.4 10'],
    ['<%= tag %>', '<%= 1 + 1 %> <b>&'],
    ['<%%= motd %> {{ motd }} <%# note %>.', '<%= motd %> {{ motd }} .'],
    ['<%= motd; %> <%= motd // why %> <%= (1, 2) -%>\n.', 'hello hello 2.'],
  ])('%j gives %j, inline and from a file', async (template, text) => {
    expect(written(await plan(tasks(fileWith(template)), { inventory }))).toBe(text);
    const files = { 'a.ejs': template };
    expect(written(await plan(tasks('file: { path: /a, template: a.ejs }'), { inventory, files }))).toBe(text);
  });

  it.each([
    ['<%= mtod %>', 'the variable "mtod" is not defined; did you mean "motd"? (for one)'],
    ['<%= db.prot %>', 'this expression has no value'],
    ['<%- db.prot %>', 'this expression has no value'],
    ['<%= list %>', 'this expression is not text'],
    ['<%= item %>', '"item" is defined only in a task with a loop'],
  ])('%j is refused with its place, before any connection', async (template, message) => {
    expect(await problems(tasks(fileWith(`a ${template}`)), { inventory })).toContain(`site.yml:3:25: ${message}`);
    const files = { 'a.ejs': `one\n\n${template}\n` };
    expect(await problems(tasks('file: { path: /a, template: a.ejs }'), { inventory, files })).toContain(
      `a.ejs:3: ${message}`,
    );
  });

  it('that uses facts has its mistakes told with their place too', async () => {
    const [step] = await plan(tasks(fileWith('<%= facts.os.id %> <%= mtod %>')));
    expect(step.error.message).toContain('site.yml:3:25: the variable "mtod" is not defined');
  });

  it('reads facts only if it uses them', async () => {
    const seen = [];
    await plan(tasks(fileWith('<%= motd %> has no facts')), { seen });
    expect(seen).toContain('file /a');
    expect(seen).not.toContain('OS release');
  });

  it('takes -e over the play, the play over the host, and the host over the inventory', async () => {
    const text = `${tasks(fileWith('<%= a %> <%= b %> <%= motd %> <%= c %>'))}  vars: { a: play, b: play }`;
    const options = { inventory: 'vars: { a: all, b: all, motd: all, c: all }', extraVars: { a: 'flag' } };
    expect(written(await plan(text, options))).toBe('flag play hello all');
  });

  it('that is one tag keeps its type, and is then checked', async () => {
    const [step] = await plan(tasks('package: <%= list %>'), { inventory });
    expect(step.changes[0].summary).toBe('install a, b');
    expect(await problems(tasks('directory: <%= motd %>'))).toContain('directory.path: expected an absolute path');
  });
});

describe('when and loop', () => {
  it.each([
    ['motd === "hello"', 'changed'],
    ['<%= host.roles.includes("worker") %>', 'skipped'],
    ['facts.os.major >= 9', 'changed'],
    ['debug', 'skipped'],
    ['no', 'skipped'],
  ])('when: %s makes a task %s, on it or on its play', async (when, status) => {
    const options = { extraVars: { debug: 'false' } };
    expect(await plan(tasks(`command: ls\n      when: ${when}`), options)).toMatchObject([{ status }]);
    expect(await plan(`${tasks('command: ls')}  when: ${when}`, options)).toMatchObject([{ status }]);
  });

  it('a false condition guards the variables of its task', async () => {
    const entry = `{ directory: "<%= item %>", loop: "<%= unset %>", when: "'unset' in vars" }`;
    expect(await plan(tasks(entry))).toMatchObject([{ status: 'skipped', reason: "when: 'unset' in vars" }]);
  });

  it('a loop is one step, and its condition picks items', async () => {
    const entry = `{ directory: "/<%= item.to %>", loop: [to: a, to: b, to: "<%= motd %>"], when: "item.to !== 'b'" }`;
    const [step] = await plan(tasks(entry));
    expect(step.changes.map((change) => change.summary.split(' ').at(-1))).toEqual(['/a', '/hello']);
  });
});

describe('a secret', () => {
  const inventory = 'vars: { db: { port: 5, password: { env: DB_PASSWORD } }, users: [{ key: { file: key } }] }';
  const files = { key: 'from a file\n', 'a.ejs': '<%= btoa(db.password.toUpperCase()) %>' };

  it.each([
    'file: { path: /a, content: { env: DB_PASSWORD } }',
    'file: { path: /a, content: { command: echo word } }',
    'file: { path: /a, template: a.ejs }',
    fileWith('<%= JSON.stringify(db) %>'),
    'block: { path: /a, content: "<%= db.password %>" }',
    'line: { path: /a, line: "<%= item.key %>" }\n      loop: <%= users %>',
    'line: { path: /a, line: "<%= item %>" }\n      loop: [file: key]',
    'repo: { id: a, baseurl: "https://example.org", options: { password: { env: DB_PASSWORD } } }',
  ])('in %j leaves no diff', async (entry) => {
    vi.stubEnv('DB_PASSWORD', 'open sesame');
    const [step] = await plan(tasks(entry), { inventory, files });
    expect(step.changes).toMatchObject([{ summary: expect.stringContaining('(secret, so no diff)'), diff: undefined }]);
  });

  it('that is not used is not read, and does not hide the values beside it', async () => {
    expect(written(await plan(tasks(fileWith('<%= db.port %>')), { inventory }))).toBe('5');
  });

  it.each([fileWith('<%= db.password %>'), 'file: { path: /a, content: { env: DB_PASSWORD } }'])(
    'that is missing from %s stops the run before it connects',
    async (entry) => {
      expect(await problems(tasks(entry), { inventory })).toMatch(/^site\.yml:3:25: .*DB_PASSWORD is not set/);
    },
  );

  it.each([
    'command: mysql -p<%= db.password %>',
    'command: { run: ls, unless: "grep <%= db.password %> /a" }',
    'directory: /<%= db.password %>',
    'user: { name: a, comment: "<%= db.password %>" }',
  ])('is refused in %j', async (entry) => {
    vi.stubEnv('DB_PASSWORD', 'open sesame');
    expect(await problems(tasks(entry), { inventory })).toContain(
      "a secret here could show in the host's process list",
    );
  });

  it('is masked in the error of a template', async () => {
    vi.stubEnv('DB_PASSWORD', 'open sesame');
    const message = await problems(tasks(fileWith('<%= BigInt(db.password) %>')), { inventory });
    expect(message).toContain('********');
    expect(message).not.toContain('open sesame');
  });

  it('is read once for all hosts and before connecting, in a task that uses facts too', async () => {
    const log = join(folderWith({ log: '' }), 'log');
    const atConnect = [];
    const seen = { push: (what) => what === 'connect' && atConnect.push(readFileSync(log, 'utf8')) };
    const text = tasks(fileWith('<%= facts.arch %> <%= word %>')).replace('one', 'all');
    await plan(text, { inventory: `vars: { word: { command: "echo read | tee -a ${log}" } }`, seen });
    expect([...atConnect, readFileSync(log, 'utf8')]).toEqual(['read\n', 'read\n', 'read\n']);
  });
});
