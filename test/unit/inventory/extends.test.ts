import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { describeInventory, loadInventory } from '../../../src/inventory/load.js';
import { resolveSecrets } from '../../../src/inventory/secrets.js';
import { allSections } from '../../../src/playbook/section.js';
import { cli, inFolderWith } from '../cli/support.js';
import { dashboard, db2, folderWith, kubernetes, load, refusal, sections } from './support.js';

const over = (base: string, child: string, options = {}) =>
  load({ 'prod/prod.yml': `extends: ../base.yml\n${child}`, 'base.yml': base }, options);

test('mappings merge, lists are replaced, and the child wins', async () => {
  const inventory = await over(
    `ssh: { user: base, port: 2200 }
kubernetes: { version: 1.30, podCidr: 10.1.0.0/16 }
vars: { env: dev, ntp: [a, b], app: { port: 1, debug: true } }
hosts: { a: { address: 192.0.2.1, roles: [control-plane, db2], labels: { env: dev } } }`,
    `ssh: { user: child }
kubernetes: { podCidr: 10.2.0.0/16 }
vars: { ntp: [c], app: { debug: false } }
hosts: { b: , a: { roles: [control-plane], labels: { file: big } } }`,
  );
  expect(inventory.name).toBe('prod');
  expect(inventory.get(kubernetes)).toEqual({ version: '1.30', podCidr: '10.2.0.0/16' });
  expect(inventory.hosts).toMatchObject([
    { name: 'a', address: '192.0.2.1', roles: ['control-plane'], labels: { env: 'dev', file: 'big' } },
    { name: 'b', ssh: { user: 'child', port: 2200 } },
  ]);
  expect(inventory.hosts[1]!.vars).toEqual({ env: 'dev', ntp: ['c'], app: { port: 1, debug: false } });
  expect([inventory.names('kubernetes.version'), inventory.names('kubernetes.serviceCidr')]).toEqual([true, false]);
});

test('each file may be incomplete, and a base may have only variables', async () => {
  const inventory = await load({
    'prod.yml': 'extends: site.yml\ndb2: { password: hunter2 }',
    'site.yml': '\uFEFFextends: base.yml\r\nhosts: { a: }\r\ndb2: { acceptLicense: true }\r\n',
    'base.yml': 'vars: { hosts: many }',
  });
  expect([inventory.get(db2)!.acceptLicense, inventory.hosts[0]!.vars]).toEqual([true, { hosts: 'many' }]);
});

describe('taking back', () => {
  const base =
    'ssh: { user: u, jump: gate }\nhosts: { a: { groups: [g] }, b: }\naddons: { dashboard: { nodePort: 30001 } }';

  test('null removes a host or a key', async () => {
    const inventory = await over(base, 'ssh: { jump: ~ }\nhosts: { b: null }\naddons: { dashboard: null }\ndb2: null');
    expect(inventory.hosts.map(({ ssh }) => ssh)).toEqual([{ host: 'a', user: 'u' }]);
    expect([inventory.get(dashboard), inventory.names('addons.dashboard')]).toEqual([{ nodePort: 31000 }, false]);
  });

  test('a key with nothing after it inherits', async () => {
    const inventory = await over(base, 'ssh:\nhosts:\n  a:\n  c:\naddons:\n  dashboard:');
    expect(inventory.hosts).toMatchObject([{ groups: ['g'], ssh: { jump: 'gate' } }, { name: 'b' }, { name: 'c' }]);
    expect(inventory.get(dashboard)).toEqual({ nodePort: 30001 });
  });

  test.each([
    ['false', '', { nodePort: 31000 }],
    ['false', '{ nodePort: 30002 }', { nodePort: 30002 }],
    ['{ nodePort: 30001 }', 'false', false],
  ])('an add-on that is %s in the base and "%s" in the child', async (below, above, expected) => {
    const inventory = await over(`addons: { dashboard: ${below} }`, `hosts: { a: }\naddons: { dashboard: ${above} }`);
    expect(inventory.get(dashboard)).toEqual(expected);
  });

  test('a misspelt name is refused', async () => {
    expect(await refusal(over(base, 'hosts: { gone: null }\nssh: { jmp: null }'))).toEqual([
      expect.stringMatching(/^prod\/prod.yml:2:10: hosts.gone: null takes back .* no base sets this/),
      expect.stringMatching(/^prod\/prod.yml:3:8: ssh.jmp: .*did you mean "jump"\?/),
    ]);
  });
});

describe('what is relative starts at the file that wrote it', () => {
  test('in every setting that names a path, even where both files write the same text', async () => {
    const root = folderWith({
      'prod/prod.yml': `extends: ../base.yml
ssh: { knownHosts: same }
hosts: { a: { ssh: { config: same } } }
kubernetes: { files: { own: same } }
db2: { scripts: sql }`,
      'base.yml': `ssh: { key: same }
hosts: { a: { address: 192.0.2.1, roles: [control-plane] } }
kubernetes: { files: { shared: same }, audit: { policy: same } }
playbooks: site.yml
addons: { manifests: [same], helm: [{ name: web, chart: ./chart, valuesFiles: same }] }
db2: { acceptLicense: true, password: { file: pw } }`,
      ...Object.fromEntries(['same', 'prod/same', 'chart/Chart.yaml', 'prod/sql/1.sql'].map((f) => [f, ''])),
    });
    const inventory = await loadInventory(`${root}/prod/prod.yml`, { sections: allSections });
    const described = JSON.stringify(describeInventory(inventory, allSections)).replaceAll(root, '');
    expect(JSON.parse(described)).toMatchObject({
      hosts: [{ ssh: { key: '/same', knownHosts: '/prod/same', config: '/prod/same' } }],
      kubernetes: { files: { own: '/prod/same', shared: '/same' }, audit: { policy: '/same' } },
      addons: { helm: [{ chart: '/chart', valuesFiles: ['/same'] }], manifests: ['/same'] },
      db2: { scripts: '/prod/sql' },
    });
    expect(described).toContain('["/site.yml"]');
    expect(inventory.secrets.map(({ source }) => source)).toEqual([{ file: `${root}/pw` }]);
    expect([...inventory.localPaths]).toEqual(expect.arrayContaining([`${root}/chart`, `${root}/prod/sql`]));
  });

  test('a command runs in the folder of its file', async () => {
    const inventory = await over(
      'ssh: { password: { command: pwd } }\nhosts: { a: }',
      'ssh: { sudoPassword: { command: pwd } }',
    );
    await resolveSecrets(inventory, ['ssh']);
    const { password, sudoPassword } = inventory.hosts[0]!.ssh;
    expect([password!.reveal(), sudoPassword!.reveal()]).toEqual([dirname(inventory.folder), inventory.folder]);
  });

  test('a reference among the variables knows its folder', async () => {
    const inventory = await over(
      'vars: { a: { file: x }, list: [{ file: x }] }',
      'hosts: { h: { vars: { b: { file: x } } } }',
    );
    const { a, b, list } = inventory.hosts[0]!.vars as { a: object; b: object; list: object[] };
    const [base, own] = [dirname(inventory.folder), inventory.folder];
    expect([a, list[0]!, b].map((reference) => inventory.folderOf(reference))).toEqual([base, base, own]);
  });

  test('a Vagrant project', async () => {
    const [problem] = await refusal(over('vagrant: machines', 'hosts: { a: }'));
    expect(problem).toBe('base.yml:1:1: vagrant: the folder machines does not exist');
  });

  test("-e starts at the child's folder", async () => {
    const overrides = { extraVars: { provision: { ssh: { key: 'id' } } } };
    const inventory = await over('hosts: { a: { ssh: { key: old, config: c } } }', '', { overrides });
    expect(inventory.hosts[0]!.ssh).toMatchObject({
      key: `${inventory.folder}/id`,
      config: `${dirname(inventory.folder)}/c`,
    });
  });
});

test('a secret is replaced whole', async () => {
  const inventory = await over(
    'db2: { acceptLicense: true, password: { env: PW } }\nvars: { token: { env: TOKEN } }\nhosts: { a: }',
    'db2: { password: { file: pw } }\nvars: { token: { command: pass } }',
  );
  expect(inventory.secrets.map(({ source }) => source)).toEqual([{ file: `${inventory.folder}/pw` }]);
  expect(inventory.hosts[0]!.vars).toEqual({ token: { command: 'pass' } });
});

describe('an error names its own file and line', () => {
  test('in settings', async () => {
    const base = 'ssh:\n  usr: a\n  port: 0\n  timeout: 0\nhosts:\n  a: { address: "<ip>" }\nname: x\nname: y';
    expect(await refusal(over(base, 'ssh: { port: -1, timeout: }\nhosts: { a: { roles: wroker } }'))).toEqual([
      expect.stringMatching(/^base.yml:2:3: ssh: unknown key "usr"/),
      expect.stringMatching(/^base.yml:4:3: ssh.timeout: /),
      expect.stringMatching(/^base.yml:6:8: hosts.a.address: /),
      expect.stringMatching(/^base.yml:8:1: duplicate key/),
      expect.stringMatching(/^prod\/prod.yml:2:8: ssh.port: /),
      expect.stringMatching(/^prod\/prod.yml:3:15: hosts.a.roles: /),
    ]);
  });

  test('for a secret that cannot be read', async () => {
    const inventory = await over('\nssh: { password: { env: NOT_SET_ANYWHERE } }', 'hosts: { a: }\nssh: { user: u }');
    expect(await refusal(resolveSecrets(inventory, ['ssh']))).toEqual([expect.stringMatching(/^base.yml:2:8: /)]);
  });

  test.each([
    [{ 'a.yml': 'hosts: { a: }\nextends: none.yml' }, 'a.yml:2:1: extends: none.yml: no such file'],
    [{ 'a.yml': 'extends: d', 'd/x': '' }, 'a.yml:1:1: extends: d: this is a folder'],
    [{ 'a.yml': 'extends: [b.yml, c.yml]' }, 'a.yml:1:1: extends: expected the path of one file'],
    [{ 'a.yml': 'extends: b.yml', 'b.yml': 'a:\n\tb: 1' }, 'b.yml:2:1: broken YAML'],
    [{ 'a.yml': 'extends: b.yml', 'b.yml': 'all: { hosts: { a: } }' }, "b.yml is not an inventory in provision's own"],
    [{ 'a.yml': 'extends: b.ini', 'b.ini': '[web]\na x=1' }, "b.ini is not an inventory in provision's own"],
    [{ 'a.yml': 'extends: b.yml', 'b.yml': 'hosts: { a: }\nextend: c.yml' }, 'did you mean "extends"?'],
    [{ hosts: 'a\n[all:vars]\nprovision={"extends": "b.yml"}' }, 'hosts:3:1: provision.extends: only a file'],
    [{ 'a.yml': 'extends: ./a.yml' }, 'a.yml:1:1: extends: the files form a cycle: a.yml extends a.yml'],
    [
      { 'a.yml': 'extends: b.yml', 'b.yml': 'extends: c.yml', 'c.yml': '\nextends: b.yml' },
      'c.yml:2:1: extends: the files form a cycle: b.yml extends c.yml extends b.yml',
    ],
  ])('for %j', async (files, message) => {
    expect(await refusal(load(files))).toEqual([expect.stringContaining(message)]);
  });
});

test('a cycle through a link is refused', async () => {
  const folder = folderWith({ 'a.yml': 'extends: again/a.yml' });
  symlinkSync('.', join(folder, 'again'));
  expect(await refusal(loadInventory(join(folder, 'a.yml'), { sections }))).toEqual([
    'a.yml:1:1: extends: the files form a cycle: a.yml extends again/a.yml, which is the first',
  ]);
});

test('a chain has at most ten files', async () => {
  const chain = (length: number) =>
    Object.fromEntries(
      Array.from({ length }, (_, n) => [`f${n}.yml`, n + 1 < length ? `extends: f${n + 1}.yml` : 'hosts: { a: }']),
    );
  expect((await load(chain(10))).hosts).toHaveLength(1);
  expect(await refusal(load(chain(11)))).toEqual([expect.stringMatching(/^f9.yml:1:1: .*limit of 10 files/)]);
});

test('validate --json prints the whole, with the secrets of a base masked', async () => {
  inFolderWith({ 'base.yml': 'ssh: { user: shared, password: hunter2 }' });
  mkdirSync('dev');
  writeFileSync('dev/dev.yml', 'extends: ../base.yml\nhosts: { a: { address: 192.0.2.1 } }');
  const { stdout } = await cli(['validate', 'dev/dev.yml', '--json']);
  expect(JSON.parse(stdout)).toMatchObject({ name: 'dev', hosts: [{ ssh: { user: 'shared', password: '********' } }] });
});
