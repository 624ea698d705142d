import { describe, expect, test } from 'vitest';
import { loadControlPlaneFiles } from '../../../src/cluster/control-plane-files.js';
import { kubeadmOverlay, kubeletOverlay } from '../../../src/cluster/overlays/implied.js';
import { kubernetesSettings } from '../../../src/cluster/settings/kubernetes.js';
import { loadAddons, refusal } from '../addons/support.js';

const FOLDER = '/etc/kubernetes/pki/provision';
const oidc = { issuer: 'https://id.example.com', clientId: 'k8s' };
const flag = (name: string, value: string) => ({ extraArgs: [{ name, value }] });
const cis = (more: object) => ({ hardening: 'cis', ...more });
const load = (kubernetes: object, files = {}) => loadAddons({}, { kubernetes }, { 'a.yml': 'a: 1\n', ...files });
const saysWithLine = (text: string) =>
  expect.arrayContaining([expect.stringMatching(new RegExp(`^inventory\\.yml:\\d+.*${text}`))]);

describe('refused offline, with file and line', () => {
  test.each([
    [{ hardening: 'stig' }, 'cis'],
    [cis({ audit: false }), 'needs this'],
    [cis({ podSecurity: false }), 'needs this'],
    [cis({ encryptSecrets: false }), 'needs this'],
    [cis({ audit: { maxAge: 7 } }), 'at least 30'],
    [cis({ kubelet: { serverTLSBootstrap: false } }), 'certificates that can be checked'],
    [cis({ kubelet: { rotateCertificates: false } }), 'breaks item 4.2.10'],
    [cis({ kubeadm: { scheduler: flag('profiling', 'true') } }), 'take profiling out'],
    [{ audit: { policy: './gone.yml' } }, 'no such file'],
    [{ audit: true, kubeadm: { apiServer: flag('audit-log-path', '-') } }, 'kubernetes.audit sets it'],
    [{ podSecurity: 'strict' }, 'podSecurity'],
    [{ podSecurity: { level: 'baseline', exempt: ['Two Words'] } }, 'exempt'],
    [{ files: { '../ca.key': './a.yml' } }, 'without a folder'],
    [{ files: { 'encryption.yaml': './a.yml' } }, 'has a file of this name'],
    [{ files: { a: './gone.yml' } }, 'no such file'],
    [{ files: { a: './a.yml' }, kubeadm: { etcd: { local: flag('config-file', 'a') } } }, 'etcd cannot read'],
    [{ oidc: { ...oidc, issuer: 'http://id.example.com' } }, 'https://'],
    [{ oidc: { issuer: oidc.issuer } }, 'clientId'],
    [{ oidc: { ...oidc, groupsPrefix: 'system:' } }, "the cluster's own names"],
    [{ oidc: { ...oidc, ca: './a.yml' } }, 'as a CA'],
    [{ oidc, kubeadm: { apiServer: flag('authentication-config', '/a') } }, 'either this file or'],
    [{ networkPorts: ['70000/tcp'] }, 'networkPorts'],
  ])('kubernetes: %j', async (kubernetes, text) => {
    expect(await refusal(load(kubernetes))).toEqual(saysWithLine(text));
  });

  test.each([
    [{ storage: { path: 'volumes' } }, {}, 'absolute path'],
    [{ storage: { path: '/opt/../var/lib/kubelet/volumes' } }, {}, 'would not last'],
    [{ metrics: true }, { kubernetes: { kubelet: { serverTLSBootstrap: false } } }, 'addons.metrics needs'],
    [{ ingress: { address: '192.0.2.50' } }, {}, 'needs addons.metallb'],
    [{ ingress: { address: '192.0.2.50' }, metallb: { addresses: ['192.0.2.60'] } }, {}, 'is not in addons.metallb'],
    [{ ingress: { httpPort: 31000 } }, {}, 'is taken by'],
    [{ ingress: { gatewayApi: './gone.yml' } }, {}, 'no such file'],
    [{}, { registries: { 'https://r.example.com/v2': { username: 'a', password: 'secret' } } }, 'registries'],
    [{}, { registries: { 'r.example.com': { username: 'a:b', password: 'secret' } } }, 'without a colon'],
  ])('%j %j', async (addons, more, text) => {
    expect(await refusal(loadAddons(addons, more))).toEqual(saysWithLine(text));
  });
});

describe('an audit policy', () => {
  const HEAD = 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:';
  const read = async (text: string) =>
    loadControlPlaneFiles({ inventory: await load({ audit: { policy: './policy.yml' } }, { 'policy.yml': text }) });

  test.each([
    [`${HEAD} []\n`, /^policy.yml:3.*has no rule/],
    [`${HEAD}\n  - level: None\n    user: [a]\n`, /^policy.yml:5.*user/],
    [`${HEAD}\n  - level: Everything\n`, /^policy.yml:4.*level/],
    [`${HEAD}\n  - level: None\n    level: Metadata\n`, /^policy.yml:5/],
  ])('%j is refused', async (text, message) => {
    expect((await refusal(read(text)))[0]).toMatch(message);
  });

  test('may have a byte order mark and CRLF', async () => {
    const files = await read(`\uFEFF${HEAD}\n  - level: Metadata\n`.replaceAll('\n', '\r\n'));
    expect(files.map(({ path }) => path)).toEqual([`${FOLDER}/audit-policy.yaml`]);
  });
});

describe("kubeadm's config", () => {
  const overlayOf = async (kubernetes: object) => kubeadmOverlay((await load(kubernetes)).get(kubernetesSettings));

  test('gets nothing from settings that are off', async () => {
    const inventory = await load({});
    const settings = inventory.get(kubernetesSettings);
    expect([kubeadmOverlay(settings), kubeletOverlay(settings, inventory)]).toEqual([{}, {}]);
    expect(await loadControlPlaneFiles({ inventory })).toEqual([]);
  });

  test("keeps the user's flags beside those of the audit log, whose folder it mounts", async () => {
    const { apiServer } = await overlayOf({ audit: true, kubeadm: { apiServer: flag('v', '2') } });
    expect(apiServer.extraArgs.slice(0, 2)).toEqual([
      { name: 'v', value: '2' },
      { name: 'audit-policy-file', value: `${FOLDER}/audit-policy.yaml` },
    ]);
    expect(apiServer.extraVolumes).toMatchObject([{ hostPath: '/var/log/kubernetes/audit' }]);
  });

  test('gives the scheduler its own file, and not the folder with the key', async () => {
    const { scheduler } = await overlayOf({ files: { a: './a.yml' }, kubeadm: { scheduler: flag('config', 'a') } });
    expect(scheduler).toMatchObject({
      extraArgs: [{ name: 'config', value: `${FOLDER}/a` }],
      extraVolumes: [{ hostPath: `${FOLDER}/a`, readOnly: true, pathType: 'File' }],
    });
  });

  test("prefixes the issuer's users and groups", async () => {
    const { apiServer } = await overlayOf({ oidc: { ...oidc, groupsClaim: 'groups' } });
    const prefixes = apiServer.extraArgs.filter(({ name }) => name.endsWith('-prefix'));
    expect(prefixes.map(({ value }) => value)).toEqual(['oidc:', 'oidc:']);
  });
});
