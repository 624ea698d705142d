import { describe, expect, it } from 'vitest';
import { clusterSpec } from '../../../src/cluster/spec.js';
import { checkTask } from '../../../src/engine/check.js';
import { task } from '../../../src/engine/task.js';
import { membership } from '../../../src/facts/kubeadm.js';
import { installedPackages, packages, repo } from '../../../src/platform/index.js';
import { MANAGED_NOTE } from '../../../src/resources/file.js';
import { trustedCa } from '../../../src/tasks/closed-network/index.js';
import { os } from '../../../src/tasks/os/index.js';
import { rebootIfNeeded } from '../../../src/tasks/os/reboot.js';
import { swap } from '../../../src/tasks/os/swap.js';
import { oldRepositories, osUpdate } from '../../../src/tasks/software/index.js';
import { repositoryFor } from '../../../src/tasks/upgrade/control-plane.js';
import { hostWith, osNamed, output, repoFile } from './support.js';

// rpm 4.18 printed this for a damaged database.
const DAMAGED = 'error: cannot open Packages database in /var/lib/rpm\n';
const NO_MANAGER = { 'installed packages': output(3) };

const plan = async (what, answers, settings = {}) => (await checkTask(hostWith(answers, settings), what)).changes;
const summaries = async (...given: Parameters<typeof plan>) => (await plan(...given)).map(({ summary }) => summary);
const only = (resource) => task('one', 'One resource', () => [resource]);

describe('the list of packages', () => {
  it.each([1, 0])('stops the step, with the cause, if rpm prints errors and exits %i', async (code) => {
    const host = hostWith({ 'installed packages': output(code, 'bash 5.1.8\n', DAMAGED) });
    await expect(installedPackages(host)).rejects.toMatchObject({
      message: expect.stringContaining('cannot read installed packages'),
      output: DAMAGED.trim(),
    });
  });

  it("does not hide the cluster from other hosts' steps if a control plane's cannot be read", async () => {
    const reader = hostWith({ 'installed packages': output(1, '', DAMAGED) });
    const own = { controlPlane: true, origin: 'built', version: '1.34.3' };
    const read = async (fact) => (fact === membership ? own : ((await reader.read(fact)) ?? { problem: 'down' }));
    const fleet = {
      inventory: { ...reader.inventory, hosts: [{ name: 'cp1', roles: ['control-plane'] }] },
      on: () => ({ read }),
      once: (compute) => compute(fleet),
      parameter: () => undefined,
    };
    expect(await clusterSpec(fleet as never)).toMatchObject({ origin: 'built', version: '1.34.3' });
  });

  it('is read in spite of a warning', async () => {
    const host = hostWith({ 'installed packages': output(0, 'bash 5.1.8\n', 'warning: Found bdb_ro Packages\n') });
    expect(await installedPackages(host)).toEqual(new Map([['bash', '5.1.8']]));
  });

  it('must be there on a supported OS, and is empty on another, which preflight refuses by name', async () => {
    await expect(installedPackages(hostWith(NO_MANAGER))).rejects.toThrow('no package manager');
    expect((await installedPackages(hostWith({ ...NO_MANAGER, ...osNamed('alpine', 3) }))).size).toBe(0);
  });
});

describe('packages', () => {
  it.each(['present', 'absent'] as const)('cannot be %s on a host with no package manager', async (state) => {
    const answers = { ...NO_MANAGER, ...osNamed('alpine', 3), 'provider of socat': output(127) };
    await expect(plan(only(packages({ packages: ['socat'], state })), answers)).rejects.toThrow('no package manager');
  });

  it.each(['fedora', 'openEuler'])('works on %s, which `up` does not support', async (id) => {
    const answers = { ...osNamed(id, 43), 'provider of socat': output(1) };
    expect(await summaries(only(packages({ packages: ['bash', 'socat'] })), answers)).toEqual(['install socat']);
  });

  it.each([
    ['yum 3.4.3', '24.0', 'downgrade'],
    ['yum 3.4.3', '9.3.1', 'downgrade'],
    ['yum 3.4.3', '26.10', 'install'],
    ['yum 4.14.0\ndnf 4.14.0', '24.0', 'install'],
  ])('has %j move from 26.2.4 to %s with %s', async (manager, version, verb) => {
    const answers = { 'installed packages': output(0, `docker-ce 26.2.4\n${manager}\n`) };
    const pinned = only(packages({ packages: [{ name: 'docker-ce', version }] }));
    expect(await summaries(pinned, answers)).toEqual([`${verb} docker-ce ${version}`]);
  });

  it('tells a path that nothing provides from a damaged database', async () => {
    const nc = only(packages({ packages: ['/bin/nc'] }));
    const noFile = output(1, '', 'error: file /bin/nc: No such file or directory\n');
    expect(await summaries(nc, { 'provider of /bin/nc': noFile })).toEqual(['install /bin/nc']);
    await expect(plan(nc, { 'provider of /bin/nc': output(1, '', DAMAGED) })).rejects.toThrow('cannot read');
  });

  it('does not take documentation for installed if rpm fails', async () => {
    const answers = { 'documentation of bash': output(1, 'package bash is not installed\n', DAMAGED) };
    await expect(plan(only(packages({ packages: ['bash'], docs: true })), answers)).rejects.toThrow('cannot read');
  });
});

describe('a fact that cannot be read', () => {
  it.each([
    ['packages updated since boot', rebootIfNeeded, { update: true }, output(1)],
    ['packages updated since boot', rebootIfNeeded, { update: true }, output(0, '100\n', DAMAGED)],
    ['boot arguments', rebootIfNeeded, { selinux: 'disabled' }, output(1)],
    ['netfilter modules', os.tasks.find(({ id }) => id === 'extra-modules'), {}, output(127)],
    ['enabled swap units', swap, {}, output(2)],
    ['trust store', trustedCa, { ca: true }, output(2)],
  ])('stops the step: %s', async (name, what, settings, answer) => {
    const answers = { ...osNamed('rocky', 10), [name]: answer };
    await expect(plan(what, answers, settings)).rejects.toThrow(`cannot read ${name}`);
  });

  it('is not "up to date" if dnf says that there are updates and names none', async () => {
    const answers = { 'available updates': output(100, 'something new\n') };
    await expect(plan(osUpdate, answers, { update: true })).rejects.toThrow('cannot list the updates');
  });
});

describe('the reboot', () => {
  it('is for the core packages that were installed after the boot', async () => {
    const answers = { 'packages updated since boot': output(0, '100\n101 glibc\n99 systemd\n99 kernel\n102 kernel\n') };
    expect(await summaries(rebootIfNeeded, answers, { update: true })).toEqual(['reboot for the new kernel, glibc']);
  });

  it.each([
    [9, output(0, 'args="ro quiet"\n'), ["add selinux=0 to the kernel's arguments"]],
    [9, output(0, 'args="ro selinux=0"\n'), []],
    [9, output(3), []],
    [8, output(0, 'args="ro quiet"\n'), []],
  ])('disables SELinux on EL%i, with an argument where one is needed and can be set', async (major, grubby, first) => {
    const answers = { ...osNamed('rocky', major), 'boot arguments': grubby };
    const planned = await summaries(rebootIfNeeded, answers, { selinux: 'disabled' });
    expect(planned).toEqual([...first, 'reboot for SELinux to be disabled']);
  });
});

describe('the diff of a repo file', () => {
  const theirs = '[kubernetes]\nbaseurl=https://mirror.example.com/t0ken/core:/stable:/v1.33/rpm/\n';
  const corp = only(repo({ id: 'corp', baseurl: 'https://mirror.example.com/new/' }));

  it.each([
    ['repaired', oldRepositories, repoFile('k8s', theirs), {}],
    ['replaced', only(repositoryFor('1.34')), repoFile('kubernetes', theirs), {}],
    ['moved to the next minor', only(repositoryFor('1.34')), repoFile('kubernetes', theirs), { adopted: true }],
    ['replaced by a playbook', corp, repoFile('corp', theirs), {}],
    ['ours, with a login', corp, repoFile('corp', `# ${MANAGED_NOTE}\npassword=x\n`), {}],
  ])('is hidden if the file is %s', async (_, what, answers, settings) => {
    expect((await plan(what, answers, settings)).map(({ diff }) => diff)).toEqual([undefined]);
  });

  it('is shown for our own file', async () => {
    const [change] = await plan(corp, repoFile('corp', `# ${MANAGED_NOTE}\n[corp]\n`));
    expect(change?.diff).toContain('+baseurl=https://mirror.example.com/new/');
  });
});
