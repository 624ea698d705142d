import { describe, expect, it } from 'vitest';
import { upPlaybook } from '../../../src/playbook/load.js';
import { selectPlays } from '../../../src/playbook/select.js';
import { builtInTasks } from '../../../src/tasks/features.js';
import { load, plan, problems, tasks } from './support.js';

describe('a bad playbook', () => {
  it.each([
    ['hosts: all', 'site.yml:1:1: a playbook is a list of plays'],
    ['', 'site.yml:1:1: a playbook is a list of plays'],
    ['- hosts: [', 'broken YAML'],
    ['- name: a\n\thosts: all', 'site.yml:2:2: broken YAML: a tab is used for indentation; use spaces'],
    ['- hosts: all\n  taks: []', 'site.yml:2:3: unknown key "taks"; did you mean "tasks"?'],
    ['- { hosts: all, handlers: [], tasks: [] }', `site.yml:1:17: unknown key "handlers"; a service's watch`],
    ['- tasks: []', 'site.yml:1:3: hosts: this is required'],
    ['- hosts: wroker\n  tasks: []', 'site.yml:1:3: no host, group or role matches "wroker"; did you mean "worker"?'],
    ['- { hosts: all, tasks: [], serial: 0 }', 'serial: expected a whole number'],
    ['- { hosts: all, tasks: [], serial: 2, once: true }', 'cannot be serial'],
    ['- { name: a, hosts: all, tasks: [], needs: b }\n- { name: b, hosts: all, tasks: [] }', 'must come before'],
    ['- { name: web, hosts: all, tasks: [] }\n- { hosts: all, tasks: [], after: [wbe] }', 'did you mean "web"?'],
    ['- { name: a, hosts: all, tasks: [] }\n- { name: a, hosts: all, tasks: [] }', 'already named "a" at site.yml:1:5'],
    ['- { hosts: all, vars: { host: x }, tasks: [command: ls] }', '"host" is reserved'],
  ])('%j is refused', async (text, message) => {
    expect(await problems(text)).toContain(message);
  });

  it.each([
    ['no-such-task', 'site.yml:3:7: task.name: no built-in task is named "no-such-task"'],
    ['fiel: { path: /a }', 'site.yml:3:7: unknown key "fiel"; did you mean "file"?'],
    ['copy: { dest: /a }', 'site.yml:3:7: unknown key "copy"; did you mean "file"?'],
    ['lineinfile: { path: /a }', 'unknown key "lineinfile"; did you mean "line"?'],
    ['ansible.builtin.copy: { dest: /a }', 'did you mean "file"?'],
    ['ansible.builtin.user: { name: a }', 'did you mean "user"?'],
    ['command: { cmd: ls }', 'site.yml:3:18: command: unknown key "cmd"; did you mean "run"?'],
    ['{ command: ls, changed_when: false }', 'give the command unless, creates or readOnly'],
    ['mount: { path: /a, state: unmounted }', 'mount.state: "unmounted" is not valid; absent unmounts it'],
    ['block: [command: ls]', 'to group tasks, include a file'],
    ['{ command: ls, when: motd is defined }', 'when is JavaScript'],
    ['archive: { path: /a, source: "https://example.com/a.tgz" }', 'use download'],
    ['file: { path: /a/, content: x }', 'file.path: this names a folder'],
    ['line: { path: /a/, line: x }', 'line.path: this names a folder'],
    ['block: { path: /a/, content: x }', 'block.path: this names a folder'],
    [`download: { path: /a/, url: "http://example.com/a", sha256: ${'a'.repeat(64)} }`, 'this names a folder'],
    ['name: nothing', 'a task needs one of: file, '],
    ['[a]', 'site.yml:3:7: expected a mapping'],
    ['{ package: a, command: b }', 'site.yml:3:21: a task does one thing'],
    ['file: { path: /a, contnet: x }', 'site.yml:3:25: file: unknown key "contnet"; did you mean "content"?'],
    ['file: { path: /a, content: x, template: y }', 'give one of content, template, source'],
    ['file: { path: /a }', 'give one of content, template, source'],
    ['file: { path: a, content: x }', 'file.path: expected an absolute path'],
    ['file: { path: /a, content: x, mode: rw }', 'file.mode: expected an octal mode'],
    ['file: { path: /a, template: gone.ejs }', 'site.yml:3:25: file.template: gone.ejs: no such file'],
    ['file: { path: /a, source: gone }', 'file.source: gone: no such file'],
    ['file: { path: /a, content: "<%= motd" }', 'site.yml:3:25: broken template'],
    ['file: { path: /a, content: "<%= 1 + %>" }', 'site.yml:3:25: broken template'],
    ['line: { path: /a, line: "a\\nb" }', 'line.line: expected a single line'],
    ['line: { path: /a, line: a, match: "(" }', 'line.match: Invalid regular expression'],
    ['line: { path: /a, state: absent }', 'give line or match'],
    ['package: --installroot=/x', 'is not a package name'],
    ['service: chronyd', 'give state, enabled or watch'],
    ['service: { name: a, state: runing }', 'did you mean "running"?'],
    ['sysctl: { ../../etc/passwd: 1 }', 'this is not a key such as vm.swappiness'],
    ['user: { name: a, passwordHash: hunter2 }', 'expected a hash'],
    ['user: { name: a, sshKeys: ~/.ssh/id.pub }', 'expected public keys, one a line'],
    ['command: { run: ls, env: { "A B": c } }', 'this is not a variable name'],
    ['{ command: ls, when: "motd ==" }', 'site.yml:3:22: broken template'],
    ['{ command: ls, when: motd }', 'neither true nor false'],
    ['{ command: ls, loop: motd }', 'loop: expected a list'],
    ['container: web', 'give an image'],
    [
      'container: { name: web, image: a, ports: ["80"] }',
      'container.ports.0: expected [ADDRESS:]HOST_PORT:CONTAINER_PORT',
    ],
    ['container: { name: web, image: a, ports: "70000:80" }', 'a port is from 1 to 65535'],
    ['container: { name: web, image: a, volumes: ./data:/data }', 'expected PATH_OR_VOLUME:PATH[:ro]'],
    ['manifest: { objects: [{ kind: Pod }] }', 'site.yml:3:19: manifest.objects: apiVersion: this is required'],
    ['manifest: site.yml', 'site.yml:1:1: expected a Kubernetes object'],
    ['{ task: swap, id: mine }', 'a built-in task keeps its own id'],
    ['swap: {}', 'did you mean "task: swap"?'],
    ['custom: ./gone.js', 'custom.module: gone.js: no such file'],
  ])('task %s is refused', async (entry, message) => {
    expect(await problems(tasks(entry))).toContain(message);
  });

  it('cannot have a private key among sshKeys, and does not repeat it', async () => {
    const files = { id: '-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaA\n' };
    const [{ error }] = await plan(tasks('user: { name: a, sshKeys: { file: id } }'), { files }).catch((error) => [
      { error },
    ]);
    expect(error.message).toContain('expected public keys');
    expect(error.message).not.toContain('b3BlbnNzaA');
  });

  it('does not quote a piece of a secret that is no JSON', async () => {
    const text =
      '- { hosts: one, vars: { pw: { file: pw } }, tasks: [file: { path: /a, content: "<%= JSON.parse(pw) %>" }] }';
    const message = await problems(text, { files: { pw: `hunter2${'x'.repeat(60)}` } });
    expect(message).toContain('not valid JSON');
    expect(message).not.toContain('hunter2');
  });

  it('has all its problems told together, in order', async () => {
    const message = await problems(tasks('fiel: a', 'package: a', 'usr: b') + '- hosts: nobody\n  tasks: []');
    expect(message.match(/site\.yml:\d+/g)).toEqual(['site.yml:3', 'site.yml:5', 'site.yml:6']);
  });
});

describe('a task', () => {
  it('has an id that does not depend on variables or hosts', async () => {
    const { playbook } = await load(
      tasks(
        'file: { path: /etc/motd, content: a }',
        'file: { path: /etc/motd, content: b }',
        'package: [chrony, socat]',
        'sysctl: { vm.swappiness: 1 }',
        '{ name: Keep the time!, service: { name: chronyd, enabled: true } }',
        '{ id: mine, name: Other, command: ls }',
        'directory: /home/<%= motd %>',
        'command: echo hunter2',
      ),
    );
    expect(playbook[0].tasks.map(({ task }) => task.id)).toEqual([
      'file:/etc/motd',
      'file:/etc/motd-2',
      'package:chrony-socat',
      'sysctl:vm.swappiness',
      'keep-the-time',
      'mine',
      'directory:/home/-motd',
      'command:echo',
    ]);
  });

  it('may be built in, by its name alone or with a condition', async () => {
    const { playbook } = await load(tasks('swap'));
    expect(playbook[0].tasks[0].task).toBe(builtInTasks.get('swap'));
    expect(await plan(tasks('{ task: swap, when: no }'))).toMatchObject([{ task: 'swap', reason: 'when: no' }]);
  });

  it('is the same in a file with a byte-order mark, CRLF and unquoted modes', async () => {
    const clean = tasks('file:\n        path: /a\n        mode: "0640"\n        content: |\n          text');
    const saved = `\ufeff${clean.replaceAll('"', '').replaceAll('\n', '\r\n')}`;
    expect(await plan(saved)).toEqual(await plan(clean));
  });

  it.each([
    ['a task', `export default { resources: () => ({ skip: 'mine' }) };`, 'mine'],
    ['a function', `export default ({ to }, { task, skip }) => task('a', 'A', () => skip(to));`, 'hello'],
  ])('comes from a module that exports %s', async (_, code, reason) => {
    const entry = 'custom: { module: ./mine.mjs, options: { to: "<%= motd %>" } }';
    expect(await plan(tasks(entry), { files: { 'mine.mjs': code } })).toMatchObject([{ reason }]);
  });

  it('cannot come from a module that exports something else', async () => {
    const files = { 'mine.mjs': 'export const task = 1;' };
    expect(await problems(tasks('custom: mine.mjs'), { files })).toContain('its default export must be a task');
  });
});

describe('selecting', () => {
  const text = `
- { name: first, hosts: one, tags: base, tasks: [{ id: a, command: a }, { id: b, command: b, tags: [slow] }] }
- name: second
  hosts: all
  needs: first
  tasks: [{ id: c, command: c, tags: always }, { id: d, command: d, tags: [never, debug] }, { id: e, command: e }]`;

  it.each([
    [{}, 'a b c e'],
    [{ tags: ['all'] }, 'a b c e'],
    [{ tags: ['a'] }, 'a c'],
    [{ tags: ['first'] }, 'a b c'],
    [{ tags: ['base'], skipTags: ['slow'] }, 'a c'],
    [{ tags: ['debug'] }, 'c d'],
    [{ skipTags: ['always'] }, 'a b e'],
    [{ skipTags: ['all'] }, 'c'],
  ])('%j leaves %s', async (selection, ids) => {
    const { playbook, inventory } = await load(text);
    const plays = selectPlays(playbook, inventory, selection);
    expect(plays.flatMap((play) => play.tasks.map((task) => task.id)).join(' ')).toBe(ids);
  });

  it('keeps an emptied play, without hosts', async () => {
    const { playbook, inventory } = await load(text);
    const hostsWith = (selection) => selectPlays(playbook, inventory, selection).map((play) => play.hosts.length);
    expect(hostsWith({ selected: [inventory.hosts[1]] })).toEqual([0, 1]);
    expect(hostsWith({ tags: ['e'] })).toEqual([0, 2]);
  });

  it('refuses an unknown tag, with the nearest one', async () => {
    const { playbook, inventory } = await load(text);
    expect(() => selectPlays(playbook, inventory, { skipTags: ['sloww'] })).toThrow('did you mean "slow"?');
  });

  it("lets an inventory's playbooks name the plays before them", async () => {
    const files = { 'more.yml': '- { hosts: all, after: second, tasks: [command: ls] }' };
    const { playbook, inventory } = await load(text, { files, inventory: 'playbooks: [more.yml]' });
    const plays = selectPlays([...playbook, ...(await upPlaybook(inventory)).slice(-1)], inventory);
    expect(plays.at(-1)).toMatchObject({ name: 'more-1', after: ['second'] });
  });
});
