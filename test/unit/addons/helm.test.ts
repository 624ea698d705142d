// What the Helm task plans and sends on fake hosts. The releases' Secrets are stand-ins, and no Helm runs: the lab does that.
import { createHash } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { withOwnerLabelAndDigest } from '../../../src/cluster/objects/object.js';
import { helm } from '../../../src/tasks/addons/helm/index.js';
import { descriptionOf } from '../../../src/tasks/addons/helm/wanted.js';
import { bare, cluster, controlPlaneOf, fails, fakeHosts, prints } from '../../support/fake-host.js';
import { decisionsOf } from '../decisions/table.js';
import { folderWith } from './support.js';

// Every download gives these bytes, and none leaves this process.
vi.mock('undici', async (original) => ({
  ...(await original<object>()),
  fetch: async () => new Response('an archive'),
}));
afterEach(() => void vi.unstubAllEnvs());

const WEB = { name: 'web', namespace: 'shop', chart: 'web', repo: 'https://charts.example.com', version: '1.0.0' };
const listing = (more: object = {}, addons: object = {}) => ({ addons: { helm: [{ ...WEB, ...more }], ...addons } });

const object = (kind: string, more: object = {}, metadata: object = {}) => ({
  apiVersion: /Deployment|StatefulSet/.test(kind) ? 'apps/v1' : kind === 'Job' ? 'batch/v1' : 'v1',
  kind,
  metadata: { name: 'web', namespace: 'shop', ...metadata },
  ...more,
});
const workload = (kind: string, availableReplicas = 1) =>
  object(kind, { spec: { replicas: 1 }, status: { observedGeneration: 1, availableReplicas } });
const MAP = object('ConfigMap', { data: { a: 'one' } });

const MARKER = withOwnerLabelAndDigest(
  object('ConfigMap', {}, { name: 'provision-helm', namespace: 'kube-system' }),
  'helm',
  true,
);
Object.assign(MARKER.metadata, {
  managedFields: [
    { manager: 'provision-helm', fieldsV1: { 'f:metadata': { 'f:labels': { 'f:provision/addon': {} } } } },
  ],
});

/** The Secret in which Helm keeps a revision. */
function revision({
  version = 1,
  status = 'deployed',
  ours = true,
  namespace = 'shop',
  config = {},
  objects = [MAP],
  description = '',
} = {}) {
  const release = {
    ...{ name: 'web', namespace, version, config },
    info: {
      status,
      description: description || (ours ? descriptionOf({ ...WEB, merged: config } as never) : 'Install complete'),
    },
    chart: { metadata: { name: 'web', version: '1.0.0' } },
    manifest: objects.map((one) => `---\n${JSON.stringify(one)}\n`).join(''),
  };
  const labels = { status, ...(ours && { 'provision/helm': 'true' }) };
  const data = { release: btoa(gzipSync(JSON.stringify(release)).toString('base64')) };
  return { metadata: { name: `sh.helm.release.v1.web.v${version}`, namespace, labels }, data };
}

function having(revisions: ReturnType<typeof revision>[], live: object[] = [MAP], more: object = {}) {
  const facts = {
    Helm: '/usr/bin/helm',
    'Helm releases': { value: revisions.filter(({ metadata }) => 'provision/helm' in metadata.labels) },
    "others' Helm releases": { value: revisions },
    ...more,
  };
  return { cp: controlPlaneOf(cluster({ objects: [MARKER, ...live] as never }), { facts }) };
}

const INSTALL = 'install the release shop/web of web 1.0.0 from https://charts.example.com';
const upgrade = (why: string) => `upgrade the release shop/web: ${why}`;
const DATABASE = workload('StatefulSet');
const RESTART = /^let Helm restart the pods of StatefulSet shop\/web/;
const BROKEN = fails(1, 'Error from server: etcdserver: leader changed');
const NO_HELM = { Helm: prints('') };

const rows: Parameters<typeof decisionsOf>[1] = {
  'installs a new release': { hosts: having([]), plans: [INSTALL] },
  'plans it for a cluster that is yet to be built': { hosts: { cp: bare() }, plans: [INSTALL] },
  'fetches Helm first if the host has none': {
    hosts: having([], [], NO_HELM),
    plans: [/^install Helm from https:\/\/get\.helm\.sh\/helm-v4.*amd64/, INSTALL],
  },
  'leaves an unchanged release alone, and needs no Helm for that': { hosts: having([revision()], [MAP], NO_HELM) },
  'waits for the pods of an unchanged release': {
    hosts: having([revision({ objects: [workload('Deployment')] })], [workload('Deployment', 0)]),
    waits: [/Deployment shop\/web/],
  },
  'shows changed values': {
    hosts: having([revision({ config: { replicas: 1 } })]),
    inventory: listing({ values: { replicas: 2 } }),
    plans: [upgrade('its values changed')],
    diff: ['-replicas: 1\n+replicas: 2'],
  },
  'names a new version': {
    hosts: having([revision()]),
    inventory: listing({ version: '1.1.0' }),
    plans: [upgrade('web 1.0.0 to 1.1.0')],
  },
  'puts back an edited object': {
    hosts: having([revision()], [{ ...MAP, data: { a: 'edited' } }]),
    plans: [upgrade('ConfigMap shop/web changed')],
    diff: [/-.*a: edited\n\+.*a: one/],
  },
  'puts back a deleted object': { hosts: having([revision()], []), plans: [upgrade('ConfigMap shop/web missing')] },
  'does not run a Job again that was cleared away': { hosts: having([revision({ objects: [object('Job')] })]) },
  'undoes a rollback by hand': {
    hosts: having([revision({ version: 3, description: 'Rollback to 1' })]),
    plans: [upgrade('revision 3 was made by hand')],
  },
  ...Object.fromEntries(
    ['pending-install', 'pending-upgrade', 'failed', 'uninstalling'].map((status) => [
      `finishes a release that is ${status}`,
      {
        hosts: having([revision({ version: 10, status }), revision({ version: 9 })], []),
        plans: [upgrade(`revision 10 is ${status}`)],
      },
    ]),
  ),
  'asks before it may restart a database': {
    hosts: having([revision({ objects: [DATABASE] })], [DATABASE]),
    inventory: listing({ values: { a: 1 } }),
    plans: [RESTART, upgrade('its values changed')],
    risks: ['restart'],
  },
  'asks for that after a failed revision too': {
    hosts: having([revision({ status: 'failed', objects: [DATABASE] })], [DATABASE]),
    plans: [RESTART, upgrade('revision 1 is failed')],
    risks: ['restart'],
  },
  "asks before it takes over someone else's": {
    hosts: having([revision({ ours: false })]),
    plans: [/^take over the release shop\/web/, upgrade('revision 1 was made by hand')],
    risks: ['adopt'],
  },
  "does not mind someone else's in another namespace": {
    hosts: having([revision({ ours: false, namespace: 'other' })]),
    plans: [INSTALL],
  },
  'asks before it uninstalls, and names the data that would go': {
    hosts: having([
      revision({
        objects: [
          object('PersistentVolumeClaim'),
          object('PersistentVolumeClaim', {}, { name: 'kept', annotations: { 'helm.sh/resource-policy': 'keep' } }),
        ],
      }),
    ]),
    inventory: {},
    plans: ['uninstall the release shop/web, with PersistentVolumeClaim shop/web and all that is in it'],
    risks: ['remove'],
  },
  'uninstalls a failed release too': {
    hosts: having([revision({ status: 'failed' })]),
    inventory: {},
    plans: ['uninstall the release shop/web'],
    risks: ['remove'],
  },
  'uninstalls a renamed release before it installs the new one': {
    hosts: having([revision({ namespace: 'old' })]),
    plans: ['uninstall the release old/web', INSTALL],
    risks: ['remove'],
  },
  'does not uninstall one that its owner rolled back after a failed takeover': {
    hosts: having([revision({ version: 2, status: 'failed' }), revision({ version: 3, ours: false })]),
    inventory: {},
  },
  'does not search a cluster that never had a release': {
    hosts: { cp: controlPlaneOf(cluster()) },
    inventory: {},
    skips: 'lists no release',
  },
  ...Object.fromEntries(
    ['Helm releases', "others' Helm releases"].map((fact) => [
      `does not install when it cannot list the ${fact}`,
      { hosts: having([], [], { [fact]: BROKEN }), refuses: 'leader changed' },
    ]),
  ),
  'does not take objects that it cannot read for missing': {
    hosts: having([revision()], [], { 'named objects': BROKEN }),
    refuses: 'leader changed',
  },
  'does not take a release that it cannot read for missing': {
    hosts: having([{ ...revision(), data: { release: btoa(btoa('hunter2')) } }]),
    refuses: /^cannot read the Helm release in the Secret shop\/sh.helm.release.v1.web.v1$/,
  },
  'changes nothing while the API is down': {
    hosts: { cp: controlPlaneOf(cluster(), { apiDown: true }) },
    refuses: 'the API does not answer',
  },
};
decisionsOf(
  'helm',
  Object.fromEntries(Object.entries(rows).map(([name, row]) => [name, { inventory: listing(), ...row }])),
);

describe('a secret', () => {
  test.each([
    [
      'new',
      undefined,
      { secretValues: { a: 'hush-1' }, values: { token: 'hush-2' } },
      '+a: (hidden)\n+token: (hidden)',
    ],
    ['changed', { a: 'hush-1' }, { secretValues: { a: 'hush-2' } }, '-a: (hidden)\n+a: (hidden, changed)'],
    ['unchanged', { a: 'hush-1' }, { secretValues: { a: 'hush-1' }, values: { b: 1 } }, ' a: (hidden)\n+b: 1'],
    ['dropped', { a: ['hush-1'] }, {}, '-  - (hidden)'],
    ['a number', { password: 24681357 }, { values: { password: 24681358 } }, '-password: (hidden)'],
  ])('is not in the plan: %s', async (_, config, more, diff) => {
    const { events, steps } = await fakeHosts(having(config ? [revision({ config })] : []), listing(more)).runTask(
      'helm',
      'cp',
      { check: true },
    );
    expect(steps[0].changes[0].diff).toContain(diff);
    expect(JSON.stringify(events)).not.toMatch(/hush|2468135/);
  });

  test("is in no command, nor in Helm's error, and its file is removed after that", async () => {
    const registries = { 'charts.example.com': { username: 'ci', password: 'hush-login' } };
    const hosts = fakeHosts(having([]), {
      ...listing({ secretValues: { a: 'hush "value"' }, values: { b: null } }),
      registries,
    });
    const onWrite = ({ stdin }) =>
      stdin?.includes('upgrade --install') && fails(1, 'Error: bad value "hush \\"value\\""');
    const { events, errors, writes } = await hosts.runTask('helm', 'cp', { onWrite });
    expect(errors).toEqual([expect.stringContaining('Helm could not install shop/web')]);
    expect(JSON.stringify([events, writes.map(({ script }) => script)])).not.toContain('hush');
    const carriers = writes.filter(({ stdin }) => stdin?.includes('hush'));
    expect(carriers.map(({ script, stdin }) => [script, JSON.parse(stdin)])).toEqual([
      ['set -euo pipefail; umask 077; cat >/run/provision/helm/values.json', { a: 'hush "value"', b: null }],
      [
        'set -euo pipefail; umask 077; cat >/run/provision/helm/repositories.yaml',
        { repositories: [expect.objectContaining(registries['charts.example.com'])] },
      ],
    ]);
    expect(writes.at(-1).script).toContain('rm -rf /run/provision/helm');
  });
});

test.each([
  ['pending-upgrade', true],
  ['failed', false],
  ['deployed', false],
])("whether the record of a %s revision is deleted before Helm's run", async (status, expected) => {
  const hosts = fakeHosts(having([revision({ version: 2, status })]), listing({ values: { a: 1 } }));
  const { writes } = await hosts.runTask('helm', 'cp', { onWrite: () => undefined });
  const job = writes.find(({ stdin }) => stdin?.includes('upgrade --install')).stdin;
  expect(job.includes('delete secret --ignore-not-found sh.helm.release.v1.web.v2')).toBe(expected);
});

test.each([
  ['an archive', ['an archive'], /holds no Helm 4/],
  ['another archive', [], /has the SHA-256 \w+, not \w+, so it is not used/],
])("Helm's archive reaches the host only with the right digest: that of %s", async (text, sent, error) => {
  vi.stubEnv('XDG_CACHE_HOME', folderWith({}));
  const helmArchive = { url: 'https://helm.invalid/helm.tgz', sha256: createHash('sha256').update(text).digest('hex') };
  const hosts = fakeHosts(having([], [], { ...NO_HELM, 'missing archive tools': [] }), listing({}, { helmArchive }));
  const { errors, writes } = await hosts.runTask('helm', 'cp');
  expect(errors).toEqual([expect.stringMatching(error)]);
  expect(writes.map(({ stdin }) => stdin)).toEqual(sent);
});

test.each([
  [[revision()], listing(), 'ok', 'web 1.0.0, revision 1'],
  [[], listing(), 'failed', 'not installed'],
  [[revision({ status: 'pending-install' })], listing(), 'failed', 'is pending-install'],
  [[revision()], {}, 'warning', 'no longer in the inventory'],
])('the status of a release: %#', async (revisions, inventory, state, detail) => {
  expect(await fakeHosts(having(revisions), inventory).read((fleet) => helm.status(fleet))).toEqual([
    { kind: 'release', name: 'shop/web', state, detail: expect.stringContaining(detail) },
  ]);
});
