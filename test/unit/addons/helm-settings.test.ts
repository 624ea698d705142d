// What `addons.helm` comes to on this machine, before any host is asked.
import { list } from 'tar';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { describeInventory } from '../../../src/inventory/load.js';
import { resolveSecrets } from '../../../src/inventory/secrets.js';
import { helmSettings } from '../../../src/tasks/addons/helm/settings.js';
import { chartArchive, descriptionOf, loadReleases, revealed } from '../../../src/tasks/addons/helm/wanted.js';
import { sections } from '../../../src/tasks/features.js';
import { load, refusal, type Files } from '../inventory/support.js';

const LOCAL = 'name: web, chart: ./web';
const REPO = 'repo: "https://charts.example.com"';

/** The release is on line 4. */
function inventoryWith(release: string, files: Files = {}, more = '') {
  const text = `hosts: { cp: { address: 192.0.2.1, roles: control-plane } }\naddons:\n  helm:\n    - { ${release} }\n${more}`;
  return load({ 'inventory.yml': text, 'web/Chart.yaml': 'name: web', ...files }, { sections });
}

async function wanted(release: string, files: Files = {}) {
  const inventory = await inventoryWith(release, files);
  await resolveSecrets(inventory, ['addons.helm']);
  return (await loadReleases({ inventory }))[0];
}

afterEach(() => void vi.unstubAllEnvs());

describe('refused offline', () => {
  test.each([
    ['chart: ./web', 'name: this is required'],
    ['name: Web, chart: ./web', 'not the name of a release'],
    ['name: a..b, chart: ./web', 'not the name of a release'],
    [`name: ${'a'.repeat(54)}, chart: ./web`, 'not the name of a release'],
    [`${LOCAL}, namespace: a.b`, 'namespace: '],
    [`${LOCAL}, vaules: {}`, 'did you mean "values"'],
    [`${LOCAL}, values: [a]`, 'expected a mapping'],
    [`${LOCAL}, version: 1.0.0`, 'in its Chart.yaml'],
    [`${LOCAL}, valuesFiles: gone.yml`, 'no such file'],
    [`${LOCAL}, secretValues: { a: { b: "" } }`, 'secretValues.a.b: '],
    ['name: web, chart: bitnami/nginx', 'needs `repo`'],
    [`name: web, chart: web, ${REPO}`, 'version: this is required'],
    [`name: web, chart: web, ${REPO}, version: ^1.2.0`, 'not one exact version'],
    [`name: web, chart: --help, ${REPO}, version: 1.0.0`, "the chart's name in that repository"],
    ['name: web, chart: web, version: 1.0.0, repo: "https://me:hunter2@a.example"', 'put the login in `registries`'],
    ['name: web, chart: web, version: 1.0.0, repo: "https://:hunter2@a.example"', 'put the login in `registries`'],
    ['name: web, chart: web, version: 1.0.0, repo: "oci://a.example"', 'write an OCI chart whole'],
    ['name: web, chart: "oci://a.example/web"', 'version: this is required'],
    ['name: web, chart: "oci://a.example/web:1.0.0"', 'with its version in `version`'],
    [`name: net, chart: cilium, ${REPO}, version: 1.20.2`, 'set `addons.flannel: false`'],
  ])('at its line: %s', async (release, message) => {
    const lines = await refusal(inventoryWith(release));
    expect(lines).toEqual([expect.stringMatching(/^inventory\.yml:4:\d+: addons\.helm\.0(?!.*hunter2)/)]);
    expect(lines[0]).toContain(message);
  });

  test('a release that is listed twice in one namespace', async () => {
    const more = `    - { ${LOCAL}, namespace: other }\n    - { ${LOCAL} }`;
    expect(await refusal(inventoryWith(LOCAL, {}, more))).toEqual([
      expect.stringMatching(/^inventory\.yml:6:.*listed twice/),
    ]);
  });

  const FILE = `${LOCAL}, valuesFiles: v.yml`;
  test.each([
    ['name: web, chart: ./empty', { 'empty/values.yaml': '' }, /^empty: .*no Chart\.yaml/],
    ['name: web, chart: ./web.tgz', { 'web.tgz': '<html>' }, /^web\.tgz: .*`helm package`/],
    [LOCAL, { 'web/.helmignore': '**/a' }, /^web: .*\.helmignore/],
    [FILE, { 'v.yml': '- a' }, /^v\.yml: expected a mapping/],
    [FILE, { 'v.yml': 'a: 1\na: 2' }, /^v\.yml:2:1: duplicate key/],
    [FILE, { 'v.yml': 'a: *hunter2' }, /^v\.yml:1:4: (?!.*hunter2)/],
    [FILE, { 'v.yml': 'a: !vault abc' }, /^v\.yml:1:\d+: !vault works only/],
    [`${LOCAL}, values: { a: [{ env: NOT_SET }] }`, {}, /^inventory\.yml:4:.*values\.a\.0: .*NOT_SET is not set/],
  ])('a file or a secret that cannot be used: %s %j', async (release, files, message) => {
    expect(await refusal(wanted(release, files))).toEqual([expect.stringMatching(message)]);
  });
});

test.each([
  ['oci://quay.io/cilium/charts/cilium', true],
  [`oci://a.example/tigera-operator@sha256:${'a'.repeat(64)}`, true],
  ['./cilium-1.20.2.tgz', true],
  ['oci://quay.io/cilium/charts/tetragon', false],
  ['oci://a.example/cilium-dashboards', false],
])('whether %s is a pod network', async (chart, expected) => {
  const release = `name: a, chart: "${chart}"${chart.startsWith('oci') ? ', version: 1.0.0' : ''}`;
  const inventory = await inventoryWith(release, { 'cilium-1.20.2.tgz': '' }, '  flannel: false');
  expect(inventory.get(helmSettings)[0].podNetwork).toBe(expected);
});

describe('values', () => {
  test.each([
    ['{ a: 2, b: 0.5, c: false, d: null, e: [], f: {} }', { a: 2, b: 0.5, c: false, d: null, e: [], f: {} }],
    ['{ a: "2", b: 1.30, c: 0123, d: no }', { a: '2', b: '1.30', c: '0123', d: 'no' }],
    ['{ a.b: "{{ x }} $(id), <%= y %>" }', { 'a.b': '{{ x }} $(id), <%= y %>' }],
    [
      '{ a: { env: prod }, b: { command: ls }, c: { file: x } }',
      { a: { env: 'prod' }, b: { command: 'ls' }, c: { file: 'x' } },
    ],
    ['{ a: { env: PIN }, password: { file: pin } }', { a: '0042', password: 'from a file' }],
  ])('in the inventory keep their type: %s', async (values, expected) => {
    vi.stubEnv('PIN', '0042');
    expect(revealed(await wanted(`${LOCAL}, values: ${values}`, { pin: 'from a file\n' }))).toEqual(expected);
  });

  test.each([
    ['[yes, Off, "yes", !!str on, yEs]', [true, false, 'yes', 'on', 'yEs']],
    ['[0644, "0644", 0o17, 0x1f, 089, -010, 1_000, 0]', [0o644, '0644', 15, 31, 89, -8, 1000, 0]],
    ['[1.30, null, 2026-01-02, "12:30", { env: PIN }]', [1.3, null, '2026-01-02', '12:30', { env: 'PIN' }]],
  ])('in a file are read as Helm reads them: %s', async (text, a) => {
    expect(revealed(await wanted(`${LOCAL}, valuesFiles: v.yml`, { 'v.yml': `a: ${text}` }))).toEqual({ a });
  });

  test('are merged: the files in order, then values, then secretValues', async () => {
    const files = { 'a.yml': 'x: { a: 1, b: 1, c: 1, d: 1 }', 'b.yml': 'x: { b: 2 }', 'c.yml': '# nothing' };
    const release = `${LOCAL}, valuesFiles: [a.yml, b.yml, c.yml], values: { x: { c: null } }, secretValues: { x: { d: four } }`;
    expect(revealed(await wanted(release, files))).toEqual({ x: { a: 1, b: 2, c: null, d: 'four' } });
  });

  test('that are secret are masked by `validate --json`', async () => {
    const inventory = await inventoryWith(
      `${LOCAL}, values: { a: shown, token: hush-1 }, secretValues: { b: [hush-2] }`,
    );
    expect(JSON.stringify(describeInventory(inventory, sections))).toMatch(/^(?!.*hush).*"a":"shown"/);
  });
});

describe("a chart's folder", () => {
  const NAMES = ['.git/HEAD', 'a.bak', 'ci/x.yml', 'docs/ci', 'docs/key', 'key', 'templates/.a.swp', 'templates/a.bak'];

  test.each([
    ['', 'a.bak ci/x.yml docs/ci docs/key key templates/a.bak'],
    ['# key\r\n*.bak\r\n\r\nci/\r\n', 'docs/ci docs/key key'],
    ['/key\ntemplates/[a-c].b?k\nci', 'a.bak docs/key'],
  ])('is packed without what .helmignore leaves out: %j', async (rules, expected) => {
    const files = { ...Object.fromEntries(NAMES.map((name) => [`web/${name}`, name])), 'web/.helmignore': rules };
    const names: string[] = [];
    const archive = await chartArchive(await wanted(LOCAL, files));
    const reader = list({ onReadEntry: ({ path }) => void names.push(path.replace(/^chart\/(\.\/)?/, '')) });
    await new Promise((resolve) => reader.on('end', resolve).end(archive));
    expect(names.join(' ')).toBe(`.helmignore Chart.yaml ${expected}`);
  });

  test.each([
    ['a copy, with values in another order', '{ b: 2, a: 1 }', {}, true],
    ["an editor's swap file", '{ a: 1, b: 2 }', { 'web/templates/.a.swp': '' }, true],
    ['a new template', '{ a: 1, b: 2 }', { 'web/templates/a.yaml': '' }, false],
    ['a value of another type', '{ a: "1", b: 2 }', {}, false],
  ])('makes a revision only if it matters: %s', async (_, values, files, same) => {
    const first = descriptionOf(await wanted(`${LOCAL}, values: { a: 1, b: 2 }`));
    expect(descriptionOf(await wanted(`${LOCAL}, values: ${values}`, files)) === first).toBe(same);
  });
});
