import { readdirSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';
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
      name: basename(process.cwd()),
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

  it('writes what a team needs', async () => {
    inFolderWith();
    const result = await init(
      '--host 192.0.2.1-2 --addons storage,metrics,ingress --security audit,pod-security,hardening',
    );
    expect(result.code, result.stderr).toBe(0);
    expect(written().addons).toEqual({ dashboard: false, storage: true, metrics: true, ingress: true });
    expect(written().kubernetes).toEqual({ version: '1.36', hardening: 'cis', audit: true, podSecurity: 'baseline' });
  });

  it.each(['--security none', '--security audit,pod-security --addons storage'])(
    'keeps the imported settings of those features: %s',
    async (flags) => {
      const vars = [
        'kubernetes_audit=true audit_log_maxage=90',
        'kube_pod_security_use_default=true kube_pod_security_default_enforce=restricted',
        'local_path_provisioner_enabled=true local_path_provisioner_claim_root=/data',
      ];
      inFolderWith({ hosts: `[masters]\na ${vars.join(' ')}` });
      expect((await init(`--from-ansible hosts ${flags}`)).code).toBe(0);
      expect(await resolved('inventory.yml')).toMatchObject({
        kubernetes: { audit: { maxAge: 90 }, podSecurity: { level: 'restricted' } },
        addons: { storage: { path: '/data' } },
      });
    },
  );

  it("gives each imported registry's password a variable, whether it can be read or not", async () => {
    const unset = "{{ lookup('env', 'NOT_SET') }}";
    const logins = ['hush-hush', unset, unset].map((password, n) => ({
      registry: `r${n}.example`,
      username: 'ci',
      password,
    }));
    inFolderWith({
      'hosts.yml': JSON.stringify({ kube_control_plane: { hosts: { a: { containerd_registry_auth: logins } } } }),
    });
    expect((await init('--from-ansible hosts.yml')).code).toBe(0);
    expect(Object.values(written().registries)).toEqual(
      ['', '_2', '_3'].map((end) => ({ username: 'ci', password: { env: `REGISTRY_LOGIN_PASSWORD${end}` } })),
    );
  });

  it('imports a Kubespray inventory to the same hosts and cluster', async () => {
    inFolderWith();
    expect((await init(`--from-ansible ${fixtures}kubespray --addons none`)).code).toBe(0);
    const [ours, theirs] = [await resolved('inventory.yml'), await resolved(`${fixtures}kubespray`)];
    const facts = (hosts: object[]) => hosts.map((host) => ({ ...host, vars: {}, groups: [] }));
    expect(facts(ours.hosts)).toEqual(facts(theirs.hosts));
    expect([ours.kubernetes, ours.addons.dashboard]).toEqual([theirs.kubernetes, false]);
  });

  it.each([
    ['--host a --name shop', 'inventory.yml', 'shop'],
    ['staging.yml --host a', 'staging.yml', 'staging'],
  ])('names the cluster: %s', async (line, file, name) => {
    inFolderWith();
    await init(line);
    expect(parse(readFileSync(file, 'utf8')).name).toBe(name);
  });

  it.each([
    ['name: old\nhosts: { a: }', 'old'],
    ['hosts: { a: }', undefined],
  ])('gives no new name to the cluster of the file that it replaces: %j', async (text, name) => {
    inFolderWith({ 'inventory.yml': text });
    expect((await init('--host a --force')).code).toBe(0);
    expect(written().name).toBe(name);
  });

  it('does not put Flannel in the place of an imported Calico', async () => {
    inFolderWith({ hosts: '[masters]\na kube_network_plugin=calico' });
    const { stdout, stderr } = await init('--from-ansible hosts');
    expect(written().addons.flannel).toBe(false);
    expect(stdout + stderr).toContain('Flannel is off');
  });

  it('imports a local connection', async () => {
    inFolderWith({ hosts: '[masters]\na ansible_connection=local\n[workers]\nb' });
    await init('--from-ansible hosts');
    expect([written().ssh, written().hosts.a.ssh, written().hosts.b.ssh]).toEqual([
      undefined,
      { client: 'local' },
      undefined,
    ]);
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
    ['--host a --security audti', 'did you mean "audit"?'],
    ['--host a --kubernetes-version 1.20', 'not supported'],
    ['no/such/inventory.yml --host a', 'no such folder'],
  ])('refuses "%s" and writes nothing', async (line, message) => {
    inFolderWith();
    expect(await init(line)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
    expect(readdirSync('.')).toEqual([]);
  });
});
