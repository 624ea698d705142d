// Whole plans on fake hosts, each kept as a text file beside this one. After a change that is meant, read the
// difference and renew them with `npx vitest run --project unit test/golden --update`.
import { expect, test } from 'vitest';
import { bare, cluster, controlPlaneOf, down, fakeHosts, memberOf, RECORDED, recorded } from '../support/fake-host.js';

const indented = (text, depth) => text.trimEnd().replace(/^(?=.)/gm, ' '.repeat(depth));

function changeLines({ summary, risk, deferred, exposes = [], diff }) {
  const marks = [risk && `risk: ${risk}`, deferred && 'deferred', ...exposes.map((what) => `exposes ${what}`)];
  const line = [`    - ${summary}`, ...marks.filter(Boolean).map((mark) => `[${mark}]`)].join(' ');
  // The diffs of API objects would only repeat templates/, and those of the timers' programs their source.
  return / \/\S+$/.test(summary) && !/^create \/etc\/provision\/\S+\.sh$/.test(summary) && diff ? [line, indented(diff, 8)] : [line];
}

function stepLines({ task, status, reason, error, changes, checks = [] }) {
  const why = reason ?? error?.message;
  return [
    `  ${task}: ${status}${why ? ` (${why})` : ''}`,
    ...changes.flatMap(changeLines),
    ...checks.map((check) => `    - ${check} [changes nothing]`),
  ];
}

async function expectGolden(name, { steps, warnings, writes, errors }) {
  const hosts = [...new Set(steps.map(({ host }) => host))].sort();
  const parts = hosts.map((host) => [host, ...steps.filter((step) => step.host === host).flatMap(stepLines)]);
  if (warnings.length > 0) parts.push([...new Set(warnings)].sort().map((warning) => `warning: ${warning}`));
  const text = parts.map((lines) => `${lines.join('\n')}\n`).join('\n');
  await expect(text.replace(/\d{8}T\d{6}Z/g, 'TIME')).toMatchFileSnapshot(`${name}.txt`);
  expect({ errors, writes }).toEqual({ errors: [], writes: [] });
}

const changesOf = ({ steps }) => steps.flatMap(({ changes }) => changes);
const risksOf = (plan) => [...new Set(changesOf(plan).flatMap(({ risk }) => risk ?? []))].sort();
const smallCluster = (of, settings?) => fakeHosts({ cp: controlPlaneOf(of), node1: memberOf(of) }, settings);

test('bare hosts are built without any risk', async () => {
  const hosts = fakeHosts({ cp: bare({ roles: ['control-plane'] }), node1: bare({ roles: ['worker', 'db2'] }) });
  const plan = await hosts.planPlaybook('cluster');
  await expectGolden('bare', plan);
  expect(risksOf(plan)).toEqual([]);
});

test('a host that the released version built gets the safe defaults, with consent', async () => {
  // The recording has no answers about objects that are new, so an empty API gives those.
  const host = recorded({ cluster: cluster({ objects: [] }), membership: { controlPlane: true } });
  const hosts = fakeHosts({ [RECORDED.name]: host }, { kubernetes: { version: '1.34' } });
  const plan = await hosts.planPlaybook('cluster');
  await expectGolden('released', plan);
  expect(risksOf(plan)).toEqual(['restart', 'restrict']);
});

test('with those defaults off, it has nothing to change but the modes of its credentials', async () => {
  const settings = {
    kubernetes: { version: '1.34', encryptSecrets: false, renewCertificates: false },
    backup: { schedule: false },
    addons: { networkPolicy: false },
    db2: { allowFrom: ['0.0.0.0/0'], backup: false },
  };
  const hosts = fakeHosts({ [RECORDED.name]: recorded() }, settings);
  const plan = await hosts.planPlaybook('cluster');
  await expectGolden('unchanged', plan);
  expect(changesOf(plan).filter(({ summary, risk }) => risk || !/: mode 0644 to 0600$/.test(summary))).toEqual([]);
});

test('a cluster of plain kubeadm is adopted, and none of its services is restarted', async () => {
  const plan = await smallCluster(cluster({ origin: 'foreign' })).planPlaybook('cluster');
  await expectGolden('adopted', plan);
  expect(risksOf(plan)).toEqual(['adopt']);
});

test('an upgrade to the next minor', async () => {
  const plan = await smallCluster(cluster(), { kubernetes: { version: '1.35' } }).planPlaybook('cluster');
  await expectGolden('upgrade', plan);
  expect(risksOf(plan)).toEqual(['upgrade']);
});

test.each([
  ['remove-worker', 'node1', (state) => state],
  ['remove-control-plane', 'cp3', (state) => state],
  ['remove-dead-control-plane', 'cp3', down],
])('%s', async (name, leaving, condition) => {
  const ours = cluster();
  const states = {
    cp1: controlPlaneOf(ours),
    cp2: controlPlaneOf(ours),
    cp3: controlPlaneOf(ours),
    node1: memberOf(ours),
  };
  const hosts = fakeHosts({ ...states, [leaving]: condition(states[leaving]) });
  const plan = await hosts.planPlaybook('remove-node', { leaving });
  await expectGolden(name, plan);
  expect(risksOf(plan)).toEqual(['remove']);
});

test('reset', async () => {
  const plan = await smallCluster(cluster()).planPlaybook('reset');
  await expectGolden('reset', plan);
  expect(risksOf(plan)).toEqual(['remove']);
});
