import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { fixtures } from '../inventory/support.js';
import { cli, inFolderWith } from './support.js';

const init = (line: string, input = '') => cli(['init', '--offline', ...line.split(' ').filter(Boolean)], input);
const written = () => parse(readFileSync('inventory.yml', 'utf8'));
const resolved = async (file: string) => JSON.parse((await cli(['validate', file, '--json'])).stdout);

describe('init without a terminal', () => {
  it('writes a short inventory with comments, and no secret', async () => {
    inFolderWith({ key: '' });
    const line =
      '--control-plane cp=192.0.2.10 --worker 192.0.2.11-12 --db2 cp --accept-db2-license -u centos --private-key key -K';
    const result = await init(line, 'hunter2\n');
    expect(result, result.stderr).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('SUDO_PASSWORD, DB2_PASSWORD'),
    });
    expect(readFileSync('inventory.yml', 'utf8')).toMatch(
      /^# .*\n {2}node1: \{ address: 192.0.2.11, roles: \[ worker \] \}\n.*version: "1.36"/s,
    );
    expect(written()).toEqual({
      ssh: { user: 'centos', key: './key', sudoPassword: { env: 'SUDO_PASSWORD' } },
      hosts: {
        cp: { address: '192.0.2.10', roles: ['control-plane', 'db2'] },
        node1: { address: '192.0.2.11', roles: ['worker'] },
        node2: { address: '192.0.2.12', roles: ['worker'] },
      },
      kubernetes: { version: '1.36' },
      addons: { dashboard: true },
      db2: { acceptLicense: true, password: { env: 'DB2_PASSWORD' }, database: 'sample' },
    });
  });

  it('writes the address of the API for several control planes', async () => {
    inFolderWith();
    expect(await init('--control-plane 192.0.2.1-3 --virtual-ip 192.0.2.9')).toMatchObject({ code: 0, stderr: '' });
    expect(written().kubernetes.virtualIp).toBe('192.0.2.9');
  });

  it('writes every add-on', async () => {
    inFolderWith();
    const result = await init(
      '--host 192.0.2.1-3 --addons headlamp,metallb,dse --metallb-addresses 192.0.2.15-192.0.2.19 --accept-dse-license',
    );
    expect(result.code, result.stderr).toBe(0);
    expect(written().addons).toEqual({
      dashboard: false,
      headlamp: true,
      metallb: { addresses: ['192.0.2.15-192.0.2.19'] },
      dse: { acceptLicense: true },
    });
  });

  it('imports a Kubespray inventory to the same hosts and cluster', async () => {
    inFolderWith();
    expect((await init(`--from-ansible ${fixtures}kubespray --addons none`)).code).toBe(0);
    const [ours, theirs] = [await resolved('inventory.yml'), await resolved(`${fixtures}kubespray`)];
    const facts = (hosts: object[]) => hosts.map((host) => ({ ...host, vars: {}, groups: [] }));
    expect(facts(ours.hosts)).toEqual(facts(theirs.hosts));
    expect([ours.kubernetes, ours.addons.dashboard]).toEqual([theirs.kubernetes, false]);
  });

  it('gives hosts with different passwords different variables', async () => {
    inFolderWith({ hosts: 'a ansible_password=one\nb ansible_password=two\nc ansible_password=one' });
    await init('--from-ansible hosts');
    expect(Object.values(written().hosts)).toMatchObject(
      ['SSH_PASSWORD', 'SSH_PASSWORD_2', 'SSH_PASSWORD'].map((env) => ({ ssh: { password: { env } } })),
    );
  });

  it('replaces a file only with --force, and keeps the old one', async () => {
    inFolderWith({ 'inventory.yml': 'mine' });
    expect(await init('--host a')).toMatchObject({ code: 2, stderr: expect.stringContaining('--force') });
    expect(written()).toBe('mine');
    expect((await init('--host a --force')).code).toBe(0);
    expect([Object.keys(written().hosts), readFileSync('inventory.yml.bak', 'utf8')]).toEqual([['a'], 'mine']);
  });

  it.each([
    ['', 'flags must name the hosts'],
    ['--host x.x.x.x', 'placeholder'],
    ['--worker 192.0.2.1', 'no control plane'],
    ['--db2 192.0.2.1', '--accept-db2-license'],
    ['--db2 192.0.2.1 --accept-db2-license --db2-installer none.tar.gz', 'there is no file'],
    ['--host a --addons dse', '--accept-dse-license'],
    ['--host a --addons metallb', '--metallb-addresses'],
    ['--host a --addons dashbord', 'did you mean "dashboard"?'],
    ['--host a --kubernetes-version 1.20', 'not supported'],
    ['no/such/inventory.yml --host a', 'no such folder'],
  ])('refuses "%s" and writes nothing', async (line, message) => {
    inFolderWith();
    expect(await init(line)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    expect(readdirSync('.')).toEqual([]);
  });
});
