import { describe, expect, it } from 'vitest';
import type { RunEvent } from '../../../src/engine/events.js';
import { builtInPlays, upPlaybook, withPlaysBefore } from '../../../src/playbook/load.js';
import { selectPlays } from '../../../src/playbook/select.js';
import { startRun } from '../../../src/run/start.js';
import { bare, fakeHosts, prints } from '../../support/fake-host.js';

const DISKS = `
- name: disks
  hosts: control-plane
  tasks:
    - { id: mount, command: { run: mount-it, creates: /mounted } }
    - { id: wipe, command: wipe-it, tags: never }`;
const SITE = '- { name: site, hosts: all, tasks: [{ id: last, command: last }] }';
const files = { 'disks.yml': DISKS, 'after.yml': SITE };
const playbooks = { before: 'disks.yml', after: ['after.yml'] };
const READ_ONLY = { 'mount of /var/lib/etcd': { target: '/var/lib', type: 'xfs', options: ['ro'], freePercent: 80 } };

const cluster = (cp = {}, worker = {}, settings = { playbooks }) =>
  fakeHosts({ cp: bare({ roles: ['control-plane'], ...cp }), node: bare({ roles: ['worker'], ...worker }) }, settings);

/** Runs `up` as far as its first write to each host's /etc/hosts. */
function up(hosts, { tags = ['hosts-file'], ...options } = {}) {
  return hosts.withFleet(
    async (fleet) => {
      const events: RunEvent[] = [];
      fleet.emit = (event) => void events.push(event);
      const { inventory } = fleet.reader;
      const playbook = await upPlaybook(inventory, () => import('../../../src/index.js'));
      const plays = selectPlays(playbook, inventory, { tags, skipTags: ['proof'] });
      const { outcome } = await startRun(fleet, { plays, check: options.check });
      const steps = events.filter((event) => event.type === 'step');
      return {
        outcome,
        began: events.flatMap((event) => (event.type === 'step-start' ? `${event.host} ${event.task}` : [])),
        ended: steps.map(({ host, task }) => `${host} ${task}`),
        errors: steps.flatMap(({ host, task, error }) => (error ? `${host} ${task}: ${error.message}` : [])),
        warnings: events.flatMap((event) => (event.type === 'warning' ? event.message : [])),
      };
    },
    { files, ...options },
  );
}

const mounting = (hosts) => ({
  onWrite({ script }) {
    if (!script.includes('mount-it')) return;
    hosts.state.cp.files['/mounted'] = '';
  },
});

it('the plays of `before` end on all their hosts before a built-in play starts on any', async () => {
  const hosts = cluster();
  const { ended } = await up(hosts, mounting(hosts));
  expect(ended[0]).toBe('cp mount');
  expect(ended).toContain('node preflight');
});

it('a host on which they fail gets nothing more', async () => {
  const { began, errors } = await up(cluster());
  expect(errors[0]).toMatch(/^cp mount: /);
  expect(began.filter((step) => step.startsWith('cp'))).toEqual(['cp mount']);
});

it('nor does one on which they cannot tell', async () => {
  const unsure = `export default (_, { task }) => task('a', 'A', () => [async (c) => (c.cannotTell('it hangs'), [])]);`;
  const own = { ...files, 'a.mjs': unsure, 'disks.yml': '- { hosts: cp, tasks: [custom: a.mjs] }' };
  const { began, errors } = await up(cluster(), { files: own });
  expect(errors[0]).toContain('cannot tell what is to be done, as it hangs');
  expect(began.filter((step) => step.startsWith('cp'))).toEqual([]);
});

describe('preflight', () => {
  it('only warns in a plan of what they may mend', async () => {
    const { outcome, warnings } = await up(cluster({ facts: READ_ONLY }), { check: true });
    expect(outcome).toBe('done');
    expect(warnings).toEqual([expect.stringContaining('unless earlier tasks mend this: /var/lib is mounted ro')]);
  });

  it.each([
    ['disk', READ_ONLY],
    ['machine id', { 'machine id': 'machine-cp2' }],
  ])('passes once they have mended the %s', async (_, facts) => {
    const roles = ['control-plane'];
    const hosts = fakeHosts({ cp: bare({ roles, facts }), cp2: bare({ roles }) }, { playbooks });
    const onWrite = ({ host }) => (Object.assign(hosts.state[host], { facts: {} }).files['/mounted'] = '');
    const { began, errors } = await up(hosts, { onWrite });
    expect(errors.join()).not.toContain('preflight');
    expect(began).toContain('cp hosts-file');
  });

  it('stops the host if they have not', async () => {
    const hosts = cluster({ facts: READ_ONLY });
    const { began, errors } = await up(hosts, mounting(hosts));
    expect(errors[0]).toContain('cp preflight: /var/lib is mounted ro');
    expect(began).not.toContain('cp hosts-file');
  });

  it.each([
    ['a problem that they have nothing left to do about', { facts: READ_ONLY, files: { '/mounted': '' } }, {}],
    ['a problem on a host that they do not change', {}, { facts: { 'free space for /var/lib/containerd': 10 } }],
    ['too few CPUs', { facts: { 'CPU count': 1 } }, {}],
    ['another OS', { facts: { 'OS release': prints('ID=fedora\nVERSION_ID=43\n') } }, {}],
  ])('refuses the run before they change anything, for %s', async (_, cp, worker) => {
    const hosts = cluster(cp, worker);
    expect((await up(hosts)).errors[0]).toContain(' preflight: ');
    expect(hosts.writes).toEqual([]);
  });
});

describe('the order', () => {
  const ownTasks = (plays) =>
    plays
      .filter(({ name, hosts }) => ['disks', 'site'].includes(name) && hosts.length > 0)
      .flatMap(({ tasks }) => tasks.map(({ id }) => id));
  const withInventory = (action, settings = undefined, own = files) =>
    cluster({}, {}, settings).withFleet(({ reader }) => action(reader.inventory), { files: own });

  it.each([
    [{}, ['mount', 'last']],
    [{ tags: ['kubeadm-init'] }, ['mount']],
    [{ tags: ['kubeadm-init'], skipTags: ['disks'] }, []],
    [{ tags: ['site'] }, ['last']],
    [{ tags: ['wipe'] }, ['wipe']],
  ])('with %j has %j', async (selection, ids) => {
    const plays = await withInventory(async (inventory) =>
      selectPlays(await upPlaybook(inventory), inventory, selection),
    );
    expect(ownTasks(plays)).toEqual(ids);
  });

  it('of a plain list is after the built-in plays', async () => {
    const playbook = await withInventory(upPlaybook, { playbooks: ['disks.yml'] });
    expect([playbook[0].name, playbook.at(-1).name]).toEqual(['preflight', 'disks']);
  });

  it('keeps a play of `before` from waiting for a built-in one', async () => {
    const own = { ...files, 'disks.yml': '- { hosts: all, needs: os, tasks: [] }' };
    const select = async (inventory) => selectPlays(await upPlaybook(inventory), inventory);
    await expect(withInventory(select, undefined, own)).rejects.toThrow('the play "os" must come before this one');
  });

  it('of a restore has them first, on the wiped hosts alone', async () => {
    const playsFor = (wiped) =>
      withInventory(async (inventory) =>
        withPlaysBefore(inventory, inventory.hosts.slice(0, wiped), await builtInPlays('restore', inventory)),
      );
    expect((await playsFor(1)).slice(0, 2)).toMatchObject([
      { name: 'disks', hosts: [{ name: 'cp' }] },
      { name: 'restore-check', after: ['disks'] },
    ]);
    expect(ownTasks(await playsFor(0))).toEqual([]);
  });
});
