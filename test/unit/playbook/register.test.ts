import { afterEach, describe, expect, it, vi } from 'vitest';
import { bare, fails, fakeHosts, prints } from '../../support/fake-host.js';
import { problems, tasks } from './support.js';

const USE = 'command: use <%= id.stdout %>';
const FILE = 'file: { path: /etc/id, content: "<%= id.stdout %>" }';
const ALWAYS = '{ command: make, register: id }';
const GUARDED = '{ command: { run: make, creates: /made }, register: id }';
const READS = '{ command: { run: look, readOnly: true }, register: id }';

const kept = (answer) => ({ 'the output of "run make"': answer });
const looks = (answer) => ({ 'the result of "run look"': answer });
const NOTHING_KEPT = kept(fails(3, ''));
const hostWith = (facts, files = {}) => fakeHosts({ one: bare({ facts, files }) });
const summaries = ({ steps }) => steps.flatMap(({ changes }) => changes.map(({ summary }) => summary));
const succeed = { onWrite: () => undefined };

afterEach(() => vi.unstubAllEnvs());

describe('a command that runs every time', () => {
  it('defers what depends on it in a plan, and nothing else', async () => {
    const text = tasks(ALWAYS, FILE, `{ command: b, when: "id.stdout === 'x'" }`, 'file: { path: /c, content: c }');
    const { steps, writes } = await hostWith({}).planPlaybook(text);
    expect(steps.map(({ changes }) => changes.map(({ summary, deferred }) => [summary, deferred]))).toEqual([
      [['run make', undefined]],
      [['file /etc/id, depending on the output in id', true]],
      [['command b, depending on the output in id', true]],
      [['create /c', undefined]],
    ]);
    expect(writes).toEqual([]);
  });

  it("gives each host's own output to later tasks and plays", async () => {
    const hosts = fakeHosts({ one: bare({ facts: kept(prints('1\n')) }), two: bare({ facts: kept(prints('2\r\n')) }) });
    const { step, errors } = await hosts.run((tasks(ALWAYS) + tasks(USE)).replaceAll('one', 'all'), succeed);
    expect(errors).toEqual([]);
    expect(['one', 'two'].map((host) => step(host, 'command:use').changes[0].summary)).toEqual([
      'run use 1',
      'run use 2',
    ]);
  });

  it('has a risk that depends on it asked about before any change', async () => {
    const text = tasks(ALWAYS, 'command: { run: "drop <%= id.stdout %>", risk: remove }');
    const hosts = hostWith(kept(prints('db')));
    expect(await hosts.run(text, succeed)).toMatchObject({ outcome: 'declined', writes: [] });
    expect(summaries(await hosts.run(text, { ...succeed, confirm: async () => true }))).toContain('run drop db');
  });

  it('lets a plan foresee the restart for a file that depends on it', async () => {
    const hosts = fakeHosts({ one: bare({ units: { 'app.service': 'running' } }) });
    const plan = await hosts.planPlaybook(tasks(ALWAYS, FILE, 'service: { name: app, watch: /etc/id }'));
    expect(summaries(plan).at(-1)).toMatch(/^restart app/);
  });
});

describe('a command with a guard', () => {
  it('runs as a job, and its output is read back', async () => {
    const hosts = hostWith(NOTHING_KEPT);
    const onWrite = () => {
      hosts.state.one.files['/made'] = '';
      Object.assign(hosts.state.one.facts, kept(prints('42\n')));
    };
    const result = await hosts.run(tasks(GUARDED, USE), { onWrite });
    expect(summaries(result)).toEqual(['run make', 'run use 42']);
    expect(result.writes[0].script).toContain('systemd-run');
  });

  it('gives the output of its last run when it is skipped, so a stopped run can be finished', async () => {
    const plan = await hostWith(kept(prints('42\n')), { '/made': '' }).planPlaybook(tasks(GUARDED, FILE));
    expect(plan.steps[1].changes).toMatchObject([{ summary: 'create /etc/id', deferred: undefined }]);
    const done = hostWith(kept(prints('42\n')), { '/made': '', '/etc/id': '42' });
    expect((await done.planPlaybook(tasks(GUARDED, FILE))).changed).toEqual([]);
  });

  it('finds that output after the command is edited or its secret changes, but not under another guard', async () => {
    const pathFor = async (run, unless, word, user = 'ann') => {
      vi.stubEnv('WORD', word);
      let script;
      const hosts = hostWith({ 'the output of "run make ..."': (fact) => ((script = fact.script.source), prints('')) });
      const command = `{ run: "make\\n${run}", unless: ${unless}, env: { WORD: { env: WORD }, WHO: ${user} } }`;
      await hosts.planPlaybook(tasks(`{ command: ${command}, register: id }`));
      return script;
    };
    const first = await pathFor('a', 'there', 'one');
    expect(first).toContain('/var/lib/provision/output/id-');
    expect(await pathFor('b', 'there', 'two')).toBe(first);
    expect(await pathFor('a', 'elsewhere', 'one')).not.toBe(first);
    expect(await pathFor('a', 'there', 'one', 'bob')).not.toBe(first);
  });

  it('that has never run has no output, rather than an empty one', async () => {
    const hosts = hostWith(NOTHING_KEPT, { '/made': '' });
    const { errors, writes } = await hosts.run(tasks('command: first', GUARDED, FILE));
    expect(errors).toEqual([expect.stringMatching(/site.yml:5:\d+: "id" has no output, as its guard is met/)]);
    expect(writes).toEqual([]);
    const { steps } = await hosts.run(tasks(GUARDED, `{ ${FILE}, when: "!id.skipped" }`));
    expect(steps[1]).toMatchObject({ status: 'skipped' });
  });
});

describe('a command that only reads', () => {
  it('runs in a plan, and is no drift', async () => {
    const plan = await hostWith(looks(prints('42\n')), { '/etc/id': '42' }).planPlaybook(tasks(READS, FILE));
    expect(plan).toMatchObject({ outcome: 'done', changed: [] });
  });

  it('waits for the changes before it, and keeps the answer that it got at its turn', async () => {
    let version = 0;
    const hosts = hostWith(looks(() => prints(`${version}`)));
    const text = tasks('command: upgrade', READS, 'command: upgrade', USE);
    expect(summaries(await hosts.planPlaybook(text)).at(-1)).toContain('depending on the output in id');
    expect(hosts.reads.join()).not.toContain('run look');
    expect(summaries(await hosts.run(text, { onWrite: () => void (version += 1) })).at(-1)).toBe('run use 1');
  });

  it('fails its step if it fails', async () => {
    const { errors, writes } = await hostWith(looks(fails(2, 'no'))).run(tasks(READS, USE), succeed);
    expect({ errors, writes }).toEqual({ errors: ['one command:look: a command failed with exit code 2'], writes: [] });
  });

  it('is tried again until it answers', async () => {
    let tries = 0;
    const hosts = hostWith(looks(() => (++tries < 6 ? fails(7, 'refused') : prints('up'))));
    const text = tasks(READS.replace('true', 'true, retries: 5, delay: 0'), USE);
    expect(summaries(await hosts.run(text, succeed))).toEqual(['run use up']);
  });
});

describe('the output', () => {
  const planWith = (stdout, ...entries) => hostWith(looks(prints(stdout))).planPlaybook(tasks(READS, ...entries));

  it('of a loop has a result for each item', async () => {
    const hosts = hostWith({ 'the result of "run look a"': prints('1'), 'the result of "run look c"': prints('3') });
    const text = tasks(
      `{ command: { run: "look <%= item %>", readOnly: true }, loop: [a, b, c], when: "item !== 'b'", register: all }`,
      '{ command: "use <%= item.item %> <%= item.stdout %>", loop: "<%= all.results %>", when: "!item.skipped && !all.skipped" }',
    );
    expect(summaries(await hosts.planPlaybook(text))).toEqual(['run use a 1', 'run use c 3']);
  });

  it("belongs to one item of an include's loop", async () => {
    const hosts = hostWith({ 'the result of "run look a"': prints('1'), 'the result of "run look b"': prints('2') });
    const files = { 'a.yml': `- ${READS.replace('look', '"look <%= item %>"')}\n- ${USE}` };
    const result = await hosts.run(tasks('{ include: a.yml, loop: [a, b] }', USE), { ...succeed, files });
    expect(summaries(result)).toEqual(['run use 1', 'run use 2', 'run use 2']);
  });

  it('has lines, and none if it is empty', async () => {
    const entry = '{ command: "use <%= item %>", loop: "<%= id.stdout_lines %>" }';
    expect(summaries(await planWith('a\r\nb\n', entry))).toEqual(['run use a', 'run use b']);
    expect((await planWith('', entry)).steps[1].reason).toBe('its loop is empty');
  });

  it('is never a template, shell code or the name of a secret', async () => {
    expect(summaries(await planWith('<%= 1 + 1 %>; $(id)', USE))).toEqual([`run use '<%= 1 + 1 %>; $(id)'`]);
    const entry = '{ command: "use <%= item.command %>", loop: ["<%= JSON.parse(id.stdout) %>"] }';
    expect(summaries(await planWith('{"command":"echo ran"}', entry))).toEqual([`run use 'echo ran'`]);
  });

  it.each([
    ['echo', '{ file: { path: /a, content: "<%= item %>" }, loop: [command: "<%= id.stdout %>"] }', 'must not choose'],
    ['site.yml', 'file: { path: /a, source: "<%= id.stdout %>" }', 'cannot choose a path on this machine'],
    ['site.yml', '{ file: { path: /a, template: "<%= item %>" }, loop: "<%= id.stdout_lines %>" }', 'cannot choose'],
    ['/etc', 'fetch: { path: /a, to: "<%= id.stdout %>" }', 'must not choose where to write'],
    ['', '{ fetch: { path: /a, to: "<%= item %>" }, loop: "<%= [facts.hostname] %>" }', 'must not choose where'],
    ['a.mjs', 'custom: <%= id.stdout %>', 'cannot choose a path on this machine'],
  ])('%j is refused in %s', async (stdout, entry, message) => {
    expect((await planWith(stdout, entry)).errors).toEqual([expect.stringContaining(message)]);
  });

  it('can be 1 MB and no more', async () => {
    const entry = 'command: use <%= id.stdout.length %>';
    expect(summaries(await planWith('a'.repeat(2 ** 20), entry))).toEqual(['run use 1048576']);
    expect((await planWith('a'.repeat(2 ** 20 + 1), entry)).errors.join()).toContain('larger than the limit of 1 MB');
  });

  it.each([
    ['it is marked so', 'secret: true', 'new token'],
    ['its command has a secret', 'env: { A: { env: WORD } }', 'new token'],
    ['it holds a known secret', 'cwd: /', 'is open sesame'],
  ])('is secret if %s', async (_, key, stdout) => {
    vi.stubEnv('WORD', 'open sesame');
    const hosts = hostWith(looks(prints(stdout)));
    const reads = READS.replace('true', `true, ${key}`);
    const plan = await hosts.planPlaybook(tasks(reads, FILE, 'file: { path: /b, content: { env: WORD } }', USE));
    expect(plan.steps[1].changes[0].summary).toBe('create /etc/id (secret, so no diff)');
    expect(plan.errors).toEqual([expect.stringContaining("a secret here could show in the host's process list")]);
    expect(JSON.stringify(plan.events)).not.toContain(stdout);
  });

  it.each([
    ['secret: true', undefined],
    ['env: { A: { env: WORD } }', 'denied'],
    ['cwd: /', 'token denied'],
  ])('of a failure with %s shows %j', async (key, shown) => {
    vi.stubEnv('WORD', 'open sesame');
    const hosts = hostWith(looks(Object.assign(fails(1, 'denied'), { stdout: 'token ' })));
    const { steps } = await hosts.planPlaybook(tasks(READS.replace('true', `true, ${key}`)));
    expect([steps[0].status, steps[0].error.output]).toEqual(['failed', shown]);
  });

  it('is plain with secret: false', async () => {
    vi.stubEnv('WORD', 'open sesame');
    const reads = READS.replace('true', 'true, env: { A: { env: WORD } }, secret: false');
    expect(summaries(await hostWith(looks(prints('7'))).planPlaybook(tasks(reads, USE)))).toEqual(['run use 7']);
  });
});

describe('before any connection', () => {
  it.each([
    [tasks('{ package: a, register: id }'), 'site.yml:3:21: only a command has output'],
    [tasks('{ command: a, register: host }'), '"host" is reserved'],
    [tasks('{ command: a, register: ../a }'), 'a name starts with a letter'],
    [tasks(USE, ALWAYS), 'the variable "id" is not defined'],
    [tasks(ALWAYS).replace('one', 'two') + tasks(USE), 'the task that registers it does not run on this host'],
    [tasks(ALWAYS, '{ command: a, when: id.rc === 0 }'), 'there is no rc'],
    [tasks(ALWAYS, '{ command: a, when: id.changed }'), 'there is no "changed"'],
    [tasks('{ command: a, loop: [1], register: id }', USE), 'its output is in id.results'],
    [tasks(ALWAYS, '{ include: a.yml, loop: "<%= id.stdout_lines %>" }'), 'cannot depend on facts, secrets or'],
    [tasks('command: { run: a, readOnly: true, creates: /a }'), 'command.readOnly: this cannot go with creates'],
    [tasks('command: { run: a, retries: 1001 }'), 'expected a whole number from 0 to 1000'],
    [tasks('command: { run: a, delay: 1 }'), 'give retries'],
    [tasks('command: { run: a, user: -c }'), 'this is not a user'],
  ])('%j is refused', async (text, message) => {
    expect(await problems(text, { files: { 'a.yml': '' } })).toContain(message);
  });

  it('tags that leave out the command are refused, even if another variable has its name', async () => {
    const text = `${tasks(ALWAYS, `{ ${FILE}, tags: mine }`)}  vars: { id: { stdout: stale } }`;
    await expect(hostWith({}).run(text, { tags: ['mine'] })).rejects.toThrow('the tags leave out the task');
  });
});

describe('retries', () => {
  const text = tasks('command: { run: flaky, retries: 2, delay: 0 }');
  const failing = (times) => ({ onWrite: () => (times-- > 0 ? fails(7, 'refused') : undefined) });

  it('end at the first success', async () => {
    const { outcome, writes } = await hostWith({}).run(text, failing(1));
    expect([outcome, writes.length]).toEqual(['done', 2]);
  });

  it('end at their number, with the last output', async () => {
    const { steps, writes } = await hostWith({}).run(text, failing(3));
    const message = 'a command failed with exit code 7, on the last of 3 tries';
    expect([steps[0].error, writes.length]).toMatchObject([{ message, output: 'refused' }, 3]);
  });
});
