// Saved plans and patches, on a host without a cluster.
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { inventoryFor, provision, scratchFolder, startProvision, succeeds, useHosts } from './support/index.js';
import { offerStandIns } from './support/sample-packages.js';

const hosts = useHosts('daily', 1);
const plainHost = (more = {}) =>
  inventoryFor(hosts, { hosts: { [hosts[0].name]: { roles: [] } }, db2: undefined, addons: undefined, ...more });

test('a saved plan is applied as it was reviewed, or not at all, and finished after a kill', async () => {
  const [host] = hosts;
  const inventory = await plainHost({ playbooks: ['site.yml'] });
  const [site, template, plan] = ['site.yml', 'motd.ejs', 'plan.json'].map((name) => join(dirname(inventory), name));
  const tasks = [
    { file: { path: '/etc/motd', template: 'motd.ejs' } },
    { command: { run: 'test -e /run/go && touch /root/done || sleep 2', unless: 'test -e /root/done' } },
    { file: { path: '/root/token', content: '<%= token %>' } },
  ];
  writeFileSync(site, JSON.stringify([{ hosts: 'all', vars: { token: { env: 'TOKEN' } }, tasks }]));
  writeFileSync(template, 'reviewed\n');
  await host.write('/etc/motd', 'old\n');
  const env = { TOKEN: 'not-for-the-plan' };
  const apply = () => provision(['up', '--plan', plan], { env });

  const made = await provision(['plan', inventory, '--out', plan, '--markdown'], { env });
  expect(made.stdout, made.output).toMatch(/^## Plan for `lab`\n\n\*\*3 changes on 1 host[^]*```diff[^]*\+reviewed/);
  expect(readFileSync(plan, 'utf8') + made.output).not.toContain(env.TOKEN);
  expect(statSync(plan).mode & 0o777).toBe(0o600);

  await host.write('/etc/motd', 'theirs\n');
  expect(await apply()).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('differs from the plan: edit /etc/motd'),
  });
  expect(await host.sh('cat /etc/motd')).toBe('theirs');
  await host.write('/etc/motd', 'old\n');
  writeFileSync(template, 'reviewed\n<% /* unseen */ -%>');
  expect(await apply()).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('a file that it or the inventory names'),
  });
  writeFileSync(template, 'reviewed\n');

  const killed = startProvision(['up', '--plan', plan], { env });
  await killed.waitFor(/command.*started/);
  killed.kill('SIGKILL');
  await killed.done;
  await host.sh('touch /run/go');
  const finished = await apply();
  expect(finished.code, finished.output).toBe(0);
  expect(await host.sh('cat /etc/motd /root/token')).toBe(`reviewed\n${env.TOKEN}`);
  expect(await apply()).toMatchObject({ code: 2, stderr: expect.stringContaining('is no longer due') });
});

test('a plan that could not read a host is not saved', async () => {
  const plan = join(scratchFolder(), 'plan.json');
  const { code } = await provision(['plan', await inventoryFor(hosts, { ssh: { user: 'nobody' } }), '--out', plan]);
  expect([code, statSync(plan, { throwIfNoEntry: false })]).toEqual([1, undefined]);
});

test('patch --security refuses without advisories, and with them installs only the fixes', async () => {
  const [host] = hosts;
  const inventory = await plainHost();
  const names = ['lab-fixed', 'lab-plain'];
  const versions = ['1.0', '2.0'].flatMap((version) => names.map((name) => [name, version]));
  await offerStandIns(hosts, 'daily', versions);
  await host.sh('dnf -y update; dnf -y install lab-fixed-1.0 lab-plain-1.0');
  const blind = await provision(['patch', inventory, '--security', '--yes']);
  expect([blind.code, blind.output]).toEqual([1, expect.stringContaining('cannot tell which of the updates')]);

  await offerStandIns(hosts, 'daily', versions, [['lab-fixed', '2.0']]);
  expect((await succeeds('patch', inventory, '--security', '--yes', '--json')).changed).toEqual([`${host.name} patch`]);
  expect(await host.sh('lab-fixed; lab-plain; ls /var/lib/provision/round.json 2>/dev/null || true')).toBe('2.0\n1.0');
});
