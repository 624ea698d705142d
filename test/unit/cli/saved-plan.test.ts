import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { loadInventory } from '../../../src/api.js';
import { differences } from '../../../src/cli/saved-plan/compare.js';
import { savedSteps } from '../../../src/cli/saved-plan/file.js';
import { inputDigests } from '../../../src/cli/saved-plan/inputs.js';
import { release } from '../../../src/package-root.js';
import { bare, cluster, controlPlaneOf, fakeHosts, memberOf, RECORDED, recorded } from '../../support/fake-host.js';
import { cli, inFolderWith } from './support.js';

const step = (task, ...changes) => ({ host: 'node1', play: 'main', task, changes });
const EDIT = { summary: 'edit /etc/motd', diff: '-old\n+new\n' };
const INSTALL = { summary: 'install a, b' };

describe('a plan against the saved one', () => {
  const saved = [step('motd', EDIT), step('packages', INSTALL), step('db2', { summary: 'create it', deferred: true })];
  const [motd, packages, db2] = saved;

  test.each([
    ['the same', saved, [], []],
    ['with a further step', [...saved, step('swap', INSTALL)], ['is not in the plan'], ['is not in the plan']],
    [
      'with another diff',
      [step('motd', { ...EDIT, diff: '-theirs\n+new\n' }), packages, db2],
      ['differs'],
      ['differs'],
    ],
    ['with a new risk', [motd, step('packages', { ...INSTALL, risk: 'upgrade' }), db2], ['differs'], ['differs']],
    [
      'with another verb',
      [motd, step('packages', { summary: 'remove b' }), db2],
      ['not in the plan', 'no longer due'],
      ['not in the plan'],
    ],
    ['with a step that is done', [packages, db2], ['no longer due'], []],
    [
      'with half a step done',
      [motd, step('packages', { summary: 'install b' }), db2],
      ['not in the plan', 'no longer due'],
      [],
    ],
    [
      'with a deferred step settled',
      [motd, packages, step('db2', { summary: 'create it', diff: '+x\n' })],
      ['differs'],
      [],
    ],
  ])('%s', (_, now, fresh, resumed) => {
    const containing = (texts) => texts.map((text) => expect.stringContaining(text));
    expect(differences(saved, now, false)).toEqual(containing(fresh));
    expect(differences(saved, now, true)).toEqual(containing(resumed));
  });
});

describe('the plan of up', () => {
  const built = cluster({ version: '1.33.4' });
  const TEAM = { kubernetes: { hardening: 'cis' }, addons: { storage: true, metrics: true, headlamp: true } };

  test.each([
    ['bare hosts', { cp: bare(), node1: bare({ roles: ['worker', 'db2'] }) }, TEAM],
    ['a host of the first release', { [RECORDED.name]: recorded() }, {}],
    ['an upgrade', { cp: controlPlaneOf(built), node1: memberOf(built) }, { kubernetes: { version: '1.34' } }],
  ])('for %s is the same when it is applied, and holds no secret', async (_, states, settings) => {
    const hosts = fakeHosts(states, settings);
    const saved = savedSteps((await hosts.planPlaybook('cluster')).planned);
    expect(saved.length).toBeGreaterThan(0);
    expect(JSON.stringify(saved)).not.toContain(RECORDED.db2Password);
    // A name with the time in it would make every saved plan out of date.
    vi.setSystemTime(Date.now() + 90_000);
    onTestFinished(() => void vi.useRealTimers());
    let found;
    const approve = async (steps) => !(found = differences(saved, savedSteps(steps), false));
    expect(await hosts.run('cluster', { approve, allow: ['restart', 'upgrade'] })).toMatchObject({
      outcome: 'declined',
      writes: [],
    });
    expect(found).toEqual([]);
  });
});

const INVENTORY = `
ssh: { user: centos }
hosts: { cp: { address: 192.0.2.1, roles: [control-plane, db2], labels: { disk: ssd }, vars: { motd: hello } } }
addons: { manifests: [manifests] }
db2: { acceptLicense: true, password: First-password-1 }
`;

describe('the digests of the inputs', () => {
  async function digestsOf({
    inventory = INVENTORY,
    manifest = 'a: 1',
    site = 'x',
    salt = 'salt',
    extraVars = {},
  } = {}) {
    const folder = `checkout-${crypto.randomUUID()}`;
    mkdirSync(`${folder}/manifests/deep`, { recursive: true });
    writeFileSync(`${folder}/inventory.yml`, inventory);
    writeFileSync(`${folder}/manifests/deep/web.yml`, manifest);
    writeFileSync(`${folder}/site.yml`, site);
    return inputDigests(
      await loadInventory(`${folder}/inventory.yml`, { extraVars }),
      [resolve(folder, 'site.yml')],
      salt,
    );
  }

  test.each([
    ['another checkout', {}, []],
    ['a comment', { inventory: `# Reviewed.${INVENTORY}` }, []],
    ['another login', { inventory: INVENTORY.replace('centos', 'rocky') }, []],
    ["a secret's value", { inventory: INVENTORY.replace('First', 'Other') }, []],
    ["a secret's source", { inventory: INVENTORY.replace('First-password-1', '{ env: PROD }') }, ['settings']],
    ["Ansible's login", { extraVars: { ansible_user: 'rocky' } }, []],
    ['a label', { inventory: INVENTORY.replace('ssd', 'hdd') }, ['settings']],
    ['an address', { inventory: INVENTORY.replace('2.1', '2.9') }, ['settings']],
    ['a variable of -e', { extraVars: { motd: 'bye' } }, ['settings']],
    ['a manifest', { manifest: 'a: 2' }, ['files']],
    ['a playbook', { site: 'y' }, ['files']],
    ['another plan', { salt: 'pepper' }, ['settings', 'files']],
  ])('with %s', async (_, edit, differing) => {
    inFolderWith();
    const [before, after] = await Promise.all([digestsOf(), digestsOf(edit)]);
    expect(Object.keys(before).filter((key) => before[key] !== after[key])).toEqual(differing);
  });
});

describe('before any connection', () => {
  const plan = (more = {}) =>
    JSON.stringify({
      ...{ format: 'provision-plan', version: 1, id: 'x', created: new Date(), release: release(), steps: [] },
      ...{ inventory: 'inventory.yml', selection: { limit: 'cp' }, digests: { settings: '', files: '' }, ...more },
    });

  test.each([
    ['is missing', undefined, [], 'no such file'],
    ['is cut short', plan().slice(0, 50), [], 'not a whole plan'],
    ['is other JSON', '{"type":"summary"}', [], 'this is not a plan'],
    ['is of another release', plan({ release: '99.0.0' }), [], 'provision 99.0.0 made this plan'],
    ['is damaged', plan({ steps: [{}] }), [], 'damaged at steps.0.host'],
    ['has another limit', `\uFEFF${plan()}\r\n`, ['--limit', 'all'], 'the plan was made with --limit cp'],
    ['has no tags', plan(), ['--tags', 'swap'], 'the plan was made without --tags'],
  ])('up refuses a plan that %s', async (_, text, flags, message) => {
    inFolderWith(text === undefined ? {} : { 'plan.json': text });
    const { code, stderr } = await cli(['up', '--plan', 'plan.json', ...flags]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  });

  test.each([
    ['inventory.yml', 'it exists and is not a plan'],
    ['missing/plan.json', 'no such file'],
    ['', '--out is empty'],
  ])('plan refuses --out "%s"', async (file, message) => {
    inFolderWith({ 'inventory.yml': INVENTORY });
    mkdirSync('manifests');
    const { code, stderr } = await cli(['plan', '--out', file]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
    expect(readFileSync('inventory.yml', 'utf8')).toBe(INVENTORY);
  });
});
