// `provision kubeconfig --as`: its flags, and what it asks of the cluster. The lab proves that the logins work.
import { describe, expect, test } from 'vitest';
import { userFrom } from '../../../src/cli/user-flags.js';
import { answeringCluster } from '../../../src/cluster/proof.js';
import { certificateLogin, oidcLogin, userRights, type Rights } from '../../../src/tasks/login/users.js';
import { cluster, controlPlaneOf, fails, fakeHosts, prints } from '../../support/fake-host.js';
import { cli, inFolderWith } from './support.js';

describe('the flags', () => {
  // There is no inventory, so nothing could be connected to.
  const refusalOf = (args: string[]) =>
    cli(['kubeconfig', ...args]).then(({ code, stdout, stderr }) => (code === 2 && !stdout ? stderr : ''), String);

  test.each([
    ['--role view', '--role needs --as'],
    ['--group ci', '--group needs --as'],
    ['--namespace web', '--namespace needs --as'],
    ['--duration 1h', '--duration needs --as'],
    ['--revoke', '--revoke needs --as'],
    ['--oidc --role edit', '--role needs --as'],
    ['--oidc --as me', 'cannot be used with'],
    ['--as me --revoke --namespace web', 'takes no --namespace'],
    ['--as me --role cluster-admin', 'one of view, edit, admin'],
    ['--as me --role=', 'one of view, edit, admin'],
    ['--as me --namespace Web', '--namespace: '],
    ['--as me --role admin --namespace=', 'It is empty'],
    ['--as=', '1 to 64 characters'],
    ['--as a\nb', '1 to 64 characters'],
    [`--as ${'a'.repeat(65)}`, '1 to 64 characters'],
    ['--as me --group \tsystem:masters', '1 to 64 characters'],
    ['--as me --group ci --group system:masters', "cluster's own names"],
    ['--as me --group kubeadm:cluster-admins', "cluster's own names"],
    ['--as system:node:one', "cluster's own names"],
    ['--as kubernetes-admin', "cluster's own names"],
    ['--as kube-apiserver-kubelet-client', "cluster's own names"],
    ['--as me --duration 720', 'not a time'],
    ['--as me --duration 1.5h', 'not a time'],
    ['--as me --duration 9m', 'at least 10m'],
    ['--as me --duration 99999d', 'no login lasts that long'],
  ])('%j are refused', async (line, message) => {
    inFolderWith();
    expect(await refusalOf(line.split(' '))).toContain(message);
  });

  test.each([
    [{}, { role: 'view', namespaces: [], seconds: 720 * 3600 }],
    [{ group: ['ci'] }, { role: undefined, groups: ['ci'] }],
    [
      { group: ['ci'], namespace: ['a', 'b', 'a'] },
      { role: 'view', namespaces: ['a', 'b'] },
    ],
    [
      { role: 'admin', duration: '1d12h' },
      { role: 'admin', seconds: 36 * 3600 },
    ],
    [{ revoke: true }, { role: undefined }],
  ])('%j describe a user', (flags, expected) => {
    expect(userFrom({ as: 'me', ...flags })).toMatchObject({ name: 'me', ...expected });
  });
});

describe("a user's rights", () => {
  const WEB = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'web' } };
  const hostsWith = (objects: object[] = [], facts = {}) =>
    fakeHosts({ cp: controlPlaneOf(cluster({ objects: [WEB, ...objects] as never }), { facts }) });
  const EDIT: Rights = { role: 'edit', namespaces: ['web'] };

  /** The objects that are sent to the API. */
  async function given(name: string, rights: Rights) {
    const { writes } = await hostsWith().runTask(userRights(name, rights), 'cp');
    const objects = writes[0].stdin
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    for (const { metadata } of objects) {
      const fieldsV1 = { 'f:metadata': { 'f:labels': { 'f:provision/addon': {} } } };
      metadata.managedFields = [{ manager: `provision-${metadata.labels['provision/addon']}`, fieldsV1 }];
    }
    return objects;
  }

  test.each([
    [EDIT, { kind: 'RoleBinding', metadata: { namespace: 'web' }, roleRef: { name: 'edit' } }],
    [{ role: 'view', namespaces: [] } as Rights, { kind: 'ClusterRoleBinding', roleRef: { name: 'view' } }],
  ])('are one binding: %j', async (rights, binding) => {
    expect(await given('ci/a: "b"', rights)).toMatchObject([
      { ...binding, subjects: [{ kind: 'User', name: 'ci/a: "b"' }] },
    ]);
  });

  test.each([
    ['the same again', 'a/b', EDIT, [], []],
    [
      'another role',
      'a/b',
      { ...EDIT, role: 'view' },
      [/^create RoleBinding.*:view:/, /^remove RoleBinding.*:edit:/],
      ['remove'],
    ],
    ['none', 'a/b', { namespaces: [] }, [/^remove RoleBinding/], ['remove']],
    ["a like-named user's", 'a-b', EDIT, [/^create RoleBinding/], []],
  ])('are replaced only with consent: %s', async (_, name, rights, plans, risks) => {
    const hosts = hostsWith(await given('a/b', EDIT));
    expect(await hosts.plan(userRights(name, rights as Rights), 'cp')).toMatchObject({
      error: undefined,
      plans: plans.map((plan) => expect.stringMatching(plan)),
      risks,
    });
  });

  test.each([
    [{}, 'the cluster has no namespace shop'],
    [{ 'named objects': fails(1, 'Error from server: etcdserver: leader changed') }, 'leader changed'],
  ])('need their namespaces, and a failed query is not taken for a missing one', async (facts, message) => {
    const rights = userRights('me', { ...EDIT, namespaces: ['web', 'shop'] });
    expect(await hostsWith([], facts).plan(rights, 'cp')).toMatchObject({
      plans: [],
      error: expect.stringContaining(message),
    });
  });
});

describe('a certificate', () => {
  const login = (answer: unknown, groups: string[] = []) =>
    fakeHosts({ cp: controlPlaneOf(cluster(), { facts: { 'login certificate': answer } }) }).read(async (fleet) =>
      certificateLogin(fleet, await answeringCluster(fleet), { name: 'me', groups, seconds: 600 }),
    );

  test('has a group with a comma as one group', async () => {
    const echo = ({ script }) => prints(JSON.stringify({ users: [{ user: { script: script.source } }] }));
    expect((await login(echo, ['a,system:masters', 'b"c'])).script).toContain(
      `'--org="a,system:masters"' '--org="b""c"'`,
    );
  });

  test('that kubeadm does not sign is an error', async () => {
    await expect(login(fails(1, 'no CA key'))).rejects.toThrow('signed no certificate');
  });
});

test('an OIDC login holds no credential, and asks for the scopes of its claims', () => {
  const oidc = { issuer: 'https://id.example.com', clientId: 'k8s', usernamePrefix: '', groupsPrefix: '' };
  const args = ['oidc-login', 'get-token', '--oidc-issuer-url=https://id.example.com', '--oidc-client-id=k8s'];
  expect(oidcLogin({ ...oidc, usernameClaim: 'email', groupsClaim: 'groups' })).toEqual({
    exec: expect.objectContaining({ args: [...args, '--oidc-extra-scope=email', '--oidc-extra-scope=groups'] }),
  });
});
