import { stringify as toToml } from 'smol-toml';
import { describe, expect, test, vi } from 'vitest';
import { stringify as toYaml } from 'yaml';
import { objectDiff } from '../../../src/cluster/objects/compare.js';
import { recordedRefs, recordOf } from '../../../src/cluster/objects/difference.js';
import { parseManifests } from '../../../src/cluster/objects/parse.js';
import { kubernetesObjects } from '../../../src/cluster/objects/resource.js';
import { madeIn, pendingAt } from '../../../src/cluster/overlays/notes.js';
import { failureOf, StepError } from '../../../src/engine/errors.js';
import { Redactor } from '../../../src/engine/redactor.js';
import { clusterObjects } from '../../../src/facts/cluster-objects.js';
import { containerState } from '../../../src/facts/docker-containers.js';
import { describeInventory } from '../../../src/inventory/load.js';
import { repo } from '../../../src/platform/el/repo.js';
import { describeSettings } from '../../../src/resources/container-settings.js';
import { file, MANAGED_NOTE } from '../../../src/resources/file.js';
import { unitWord } from '../../../src/resources/service-watch.js';
import { line } from '../../../src/resources/shared-file.js';
import { proxy } from '../../../src/tasks/closed-network/index.js';
import { sections } from '../../../src/tasks/features.js';
import { kubeadmInit } from '../../../src/tasks/kubernetes/kubeadm.js';
import { clusterSettings } from '../../../src/tasks/reconfigure/cluster-settings.js';
import { kubeletSettings } from '../../../src/tasks/reconfigure/kubelet.js';
import { containerd, withCgroupDriver } from '../../../src/tasks/runtime/containerd.js';
import { docker } from '../../../src/tasks/runtime/docker.js';
import { changesOf, contextOf, fileWith, inventoryWith, runningCluster, scriptsOf } from './support.js';

const SECRET = 'hunter2-hunter2';
const PROXY = `http://me:${SECRET}@proxy.example.com:3128`;
const DAEMON_JSON = '/etc/docker/daemon.json';
const CONFIG_TOML = '/etc/containerd/config.toml';

const holding = (path, text, mode?) => ({ [`file ${path}`]: fileWith(text, mode), [`text of ${path}`]: text });
const plan = async (task, settings, facts?) => changesOf(task, contextOf(await inventoryWith(settings), facts));
const about = (path, changes) => changes.find(({ summary }) => new RegExp(`^\\w+ ${path}`).test(summary));

describe('runtime settings', () => {
  const login = (auth) => ({ plugins: { cri: { registry: { configs: { 'example.com': { auth } } } } } });

  test.each([
    ['https-proxy', docker, DAEMON_JSON, { docker: { proxies: { 'https-proxy': PROXY } } }],
    ['any-name', docker, DAEMON_JSON, { docker: { 'log-opts': { 'any-name': SECRET } } }],
    ['identitytoken', containerd, CONFIG_TOML, { containerd: login({ identitytoken: SECRET }) }],
  ])('%s is named without its value, in a file for root alone', async (key, task, path, runtime) => {
    const change = about(path, await plan(task, { runtime }));
    expect(change.diff).toMatch(new RegExp(`^\\+.*${key}.*hidden`, 'm'));
    expect(change.diff).not.toContain(SECRET);
    expect(await scriptsOf(change)).toContain('chmod -- 00600');
  });

  test('a diff tells a changed value from a kept one, and shows those that are harmless', async () => {
    const before = { proxies: { 'http-proxy': PROXY, 'https-proxy': PROXY } };
    const runtime = { docker: { proxies: { 'https-proxy': `${PROXY}0` }, 'log-driver': 'local', mtu: 1400 } };
    const { diff } = about(DAEMON_JSON, await plan(docker, { runtime }, holding(DAEMON_JSON, JSON.stringify(before))));
    expect(diff.match(/(?<=^\+ +)".*/gm)).toEqual([
      '"https-proxy": "(hidden, changed)"',
      '"log-driver": "local",',
      '"mtu": 1400',
    ]);
    expect(diff).not.toContain(SECRET);
  });

  test('a broken config.toml is replaced without being shown', async () => {
    const change = about(CONFIG_TOML, await plan(containerd, {}, holding(CONFIG_TOML, `token = ${SECRET}`)));
    expect(change).toMatchObject({ summary: expect.stringContaining('edit'), diff: undefined });
  });

  test('files that were written with mode 0644 get a change of mode, and nothing else', async () => {
    for (const [task, path] of [
      [docker, DAEMON_JSON],
      [containerd, CONFIG_TOML],
    ]) {
      const settings = { runtime: { docker: { mtu: 1400 } } };
      let written;
      await about(path, await plan(task, settings)).apply({ run: (_, options) => (written ??= options?.stdin) });
      const changes = await plan(task, settings, holding(path, written.toString()));
      expect(about(path, changes).summary).toBe(`change ${path}: mode 0644 to 0600`);
      expect(changes.filter(({ summary, writes }) => writes?.[path] || summary.includes('restart'))).toEqual([]);
    }
  });

  test("an adopted node's own config.toml keeps its mode until it has to be rewritten", async () => {
    const own = toToml({ version: 2, ...login({ identitytoken: SECRET }) });
    const adopted = (cgroupDriver) => ({
      ...holding(CONFIG_TOML, own),
      membership: { joined: true, controlPlane: true, origin: 'adopted', cgroupDriver },
    });
    expect(own).not.toContain(MANAGED_NOTE);
    expect(about(CONFIG_TOML, await plan(containerd, {}, adopted('cgroupfs')))).toBeUndefined();
    const change = about(CONFIG_TOML, await plan(containerd, {}, adopted('systemd')));
    expect(change.diff).toContain('+SystemdCgroup = true');
    expect(change.diff).not.toContain(SECRET);
    expect(await scriptsOf(change)).toContain('chmod -- 00600');
  });
});

describe('overlays', () => {
  const apiServer = {
    extraArgs: [
      { name: 'oidc-client-secret', value: SECRET },
      { name: 'audit-log-maxage', value: '3000' },
    ],
    extraEnvs: [{ name: 'ANY_NAME', value: SECRET }],
  };
  const kubelet = { staticPodURLHeader: { 'X-Login': [SECRET] }, staticPodURL: PROXY, maxPods: 150 };
  const kubernetes = { kubeadm: { apiServer }, kubelet };

  test.each([
    ['kubeadm init', kubeadmInit, {}, ['oidc-client-secret', 'ANY_NAME', '3000', 'maxPods: 150']],
    ['a change of settings', clusterSettings, runningCluster(), ['oidc-client-secret', '3000', 'maxPods: 150']],
    [
      "a node's kubelet",
      kubeletSettings,
      { ...runningCluster(), 'text of /var/lib/kubelet/config.yaml': 'maxPods: 110\n' },
      ['X-Login', '+maxPods: 150'],
    ],
  ])('the diff of %s shows all but the credentials', async (_, task, facts, shown) => {
    const diffs = (await plan(task, { kubernetes }, facts)).map(({ diff }) => diff).join('');
    for (const text of shown) expect(diffs).toContain(text);
    expect(diffs).not.toContain(SECRET);
  });

  test('validate --json masks them, and keeps every key', async () => {
    const runtime = { docker: { 'log-driver': 'splunk', 'log-opts': { 'any-name': SECRET } } };
    const described = describeInventory(await inventoryWith({ kubernetes, runtime }), sections);
    expect(JSON.stringify(described)).not.toContain(SECRET);
    expect(described).toMatchObject({
      runtime: { docker: { 'log-driver': 'splunk', 'log-opts': { 'any-name': '********' } } },
      kubernetes: { kubelet: { maxPods: 150, staticPodURL: 'http://********@proxy.example.com:3128' } },
    });
  });
});

describe('objects other than Secrets', () => {
  const object = (kind, rest) => ({ apiVersion: 'v1', kind, metadata: { name: 'a' }, ...rest });
  const pod = (container) => object('Pod', { spec: { containers: [{ name: 'a', image: 'shown:1', ...container }] } });

  test.each([
    pod({ env: [{ name: 'ANY_NAME', value: SECRET }] }),
    pod({ args: [`--db-password=${SECRET}`] }),
    pod({ args: ['--token', SECRET] }),
    object('ConfigMap', { data: { url: `postgres://me:${SECRET}@db/shown` } }),
    object('ConfigMap', { data: { 'app.ini': `user = shown\npassword = "a ${SECRET}"\n` } }),
    object('ConfigMap', { data: { 'tls.key': SECRET, shown: 'yes' } }),
    object('BGPPeer', { spec: { password: SECRET, passwordSecret: { name: 'shown' } } }),
  ])('%j', async (one) => {
    const diff = await objectDiff(undefined, one);
    expect(diff).toContain('shown');
    expect(diff).not.toContain(SECRET);
  });

  test("nor does a container's command show a password, though a new one still counts as a change", () => {
    const [old, next] = [SECRET, 'other'].map((text) => ({ image: 'a', command: ['serve', `--password=${text}`] }));
    expect(describeSettings(old)).not.toContain(SECRET);
    expect(describeSettings(next, old)).not.toBe(describeSettings(old));
  });
});

describe('an error of another program', () => {
  test.each([
    [docker, { docker: { 'log-opts': { 'splunk-token': SECRET } } }],
    [containerd, { containerd: { auth: { identitytoken: SECRET } } }],
  ])('does not repeat a credential of the runtime settings (%#)', async (task, runtime) => {
    const context = contextOf(await inventoryWith({ runtime }));
    await changesOf(task, context);
    expect(context.redactor.text(`from file: map[${SECRET}]`)).toBe('from file: map[********]');
  });

  test('does not repeat the environment of an object that the API server refuses', async () => {
    const spec = { containers: [{ name: 'a', env: [{ name: 'ANY_NAME', value: SECRET }] }] };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec };
    const output = `Invalid value: core.EnvVar{Name:"ANY_NAME", Value:"${SECRET}"}`;
    const context = contextOf(await inventoryWith({}), {
      ...runningCluster(),
      'owned objects': { value: [] },
      'named objects': { value: [{ ...pod, spec: {} }] },
      'dry run of a': { problem: output },
    });
    Object.assign(context, { warn: vi.fn(), run: () => Promise.reject(new StepError('failed', { output })) });
    const [change] = await kubernetesObjects({ name: 'a', objects: [pod], prune: true })(context);
    const masked = expect.stringContaining('Name:"ANY_NAME", Value:"********"');
    expect(context.warn).toHaveBeenCalledWith(masked);
    await expect(change.apply(context)).rejects.toMatchObject({ output: masked });
  });
});

describe('files', () => {
  const changeTo = async (resource, state) => (await resource({ read: async () => state }))[0];

  test.each([
    file({ path: '/a', content: 'new\n' }),
    line({ path: '/a', line: 'new' }),
    line({ path: '/a', line: 'new', match: /hunter/ }),
  ])('no old line of a file that others cannot read is shown (%#)', async (resource) => {
    const { diff } = await changeTo(resource, fileWith(`first ${SECRET}\nlast ${SECRET}`, '0640'));
    expect(diff).toContain('+new');
    expect(diff).not.toContain(SECRET);
  });

  test.each([{ baseurl: PROXY }, { baseurl: 'http://example.com', options: { password: SECRET } }])(
    'a repository with a login is for root alone: %j',
    async (spec) => {
      const change = await changeTo(repo({ id: 'a', ...spec }), undefined);
      expect(change.diff).toBeUndefined();
      expect(await scriptsOf(change)).toContain('chmod -- 00600');
    },
  );
});

describe('a parser tells only the position', () => {
  const answering = (stdout) => ({ code: 0, stdout, stderr: '', bytes: Buffer.from(stdout) });
  const stored = (text) =>
    JSON.stringify({ items: [{ kind: 'ConfigMap', metadata: { name: 'kube-proxy' }, data: { 'config.conf': text } }] });
  const yaml = `token: ${SECRET}\n  broken: [`;
  const kubeletWith = { ...runningCluster(), 'text of /var/lib/kubelet/config.yaml': yaml };

  test.each([
    ['config.toml', () => withCgroupDriver(`password = "${SECRET}"\nbroken`, 'systemd'), /line 2, column/],
    ['a config in the cluster', () => clusterObjects.parse(answering(stored(yaml))), /kube-proxy.*line 1, column/],
    ['the kubelet', () => plan(kubeletSettings, { kubernetes: { kubelet: { maxPods: 9 } } }, kubeletWith), /line 1/],
    ["kubectl's output", () => clusterObjects.parse(answering(SECRET)), /not valid JSON/],
    ["Docker's output", () => containerState('a').parse(answering(SECRET)), /not valid JSON/],
    ['the notes', () => madeIn({ notes: { made: SECRET } }), /provision-settings/],
    ['a mark', () => pendingAt({ notes: { mark: SECRET } }, 'mark'), /provision-settings/],
    ['a record', () => recordedRefs({ ...recordOf('a'), data: { version: '1', objects: SECRET } }), /addon-a/],
    ['an escape in a manifest', () => parseManifests(`a: "\\U${SECRET}"`, 'm.yml'), /m.yml:1/],
    ['a block in a manifest', () => parseManifests(`a: |${SECRET}\n  b`, 'm.yml'), /m.yml:1/],
    ['an alias in a manifest', () => parseManifests(`a: *${SECRET}`, 'm.yml'), /m.yml:1/],
  ])('%s', async (_, parse, says) => {
    const failure = await (async () => parse())().then(() => ({ message: 'it was accepted' }), failureOf);
    expect(JSON.stringify(failure)).not.toContain('hunter2');
    expect(failure.message).toMatch(says);
  });

  test('and prints no warning, which would quote the line', () => {
    const warning = vi.spyOn(process, 'emitWarning').mockImplementation(() => undefined);
    clusterObjects.parse(answering(stored(`token: !${SECRET} a`)));
    expect(warning.mock.calls).toEqual([]);
    warning.mockRestore();
  });
});

describe('the redactor', () => {
  const secret = `it's@"se\\cret"$1%(\x7f)`;
  const base64 = (text) => Buffer.from(text).toString('base64');

  test.each([
    ['a URL', encodeURIComponent(secret).replaceAll("'", '%27')],
    ['SQL or single-quoted YAML', secret.replaceAll("'", "''")],
    ['TOML', toToml({ a: secret }).trim().slice(5, -1)],
    ['double-quoted YAML', toYaml(secret, { defaultStringType: 'QUOTE_DOUBLE' }).trim().slice(1, -1)],
    ['a word of systemd', unitWord(secret).slice(1, -1)],
    ["a word of a unit's command", unitWord(secret).slice(1, -1).replaceAll('$', '$$$$')],
  ])('knows the spelling in %s', (_, spelling) => {
    const redactor = new Redactor();
    redactor.add(secret);
    expect(redactor.text(`<${spelling}>`)).toBe('<********>');
  });

  test.each(['a', 'ab', 'abc'])('finds it in the basic login of the user %s', (user) => {
    const redactor = new Redactor();
    redactor.add(secret);
    const [before, after] = redactor.text(base64(`${user}:${secret}`)).split('********');
    expect(before.length).toBeLessThanOrEqual(6);
    expect(after.replaceAll('=', '').length).toBeLessThanOrEqual(1);
  });

  test.each([
    [`-proxy=${PROXY}`, '-proxy=http://********@proxy.example.com:3128'],
    ["'http://me:it's@secret@example.com/a@b'", "'http://********@example.com/a@b'"],
    ['https://a-token@example.com/a.git', 'https://********@example.com/a.git'],
    ['redis://:secret@db', 'redis://********@db'],
    ['ssh://git@example.com docker://nginx:1@sha256:00 http://example.com:80/@me', undefined],
  ])('masks the login of any URL, known or not: %s', (text, masked = text) => {
    expect(new Redactor().data({ diff: text })).toEqual({ diff: masked });
  });

  test("is given the proxy's login in each form that is sent", async () => {
    const settings = { proxy: { url: 'http://proxy.example.com', username: 'me', password: "i'@" } };
    const context = contextOf(await inventoryWith(settings));
    await changesOf(proxy, context);
    expect(context.redactor.text(`i%27%40 ${base64("me:i'@")}`)).toBe('******** ********');
  });
});
