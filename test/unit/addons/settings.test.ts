import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { durationSeconds } from '../../../src/cli/user-flags.js';
import { loadInventory } from '../../../src/inventory/load.js';
import { dseSettings } from '../../../src/tasks/addons/dse/section.js';
import { partsOf } from '../../../src/tasks/addons/dse/settings.js';
import { addons } from '../../../src/tasks/addons/index.js';
import { metallbObjects } from '../../../src/tasks/addons/metallb/index.js';
import { sections } from '../../../src/tasks/features.js';
import { hosts, loadAddons, plane, refusal, surveyOf } from './support.js';

const pool = { addresses: ['192.0.2.15-192.0.2.19'] };
const dse = (settings: object) => ({ metallb: pool, dse: { acceptLicense: true, ...settings } });

describe('refused offline, with the place', () => {
  test.each([
    [{ metallb: { addresses: ['192.0.2.8/29'] } }, {}, 'overlaps the address of plane'],
    [{ metallb: { addresses: '10.244.3.1-10.244.3.9' } }, {}, 'overlaps the default of kubernetes.podCidr'],
    [
      { metallb: { addresses: ['172.20.0.1'] } },
      { kubernetes: { serviceCidr: '172.20.0.0/16' } },
      'overlaps kubernetes.serviceCidr',
    ],
    [{ metallb: pool }, { kubernetes: { virtualIp: '192.0.2.19' } }, 'overlaps kubernetes.virtualIp'],
    [{ metallb: { addresses: [...pool.addresses, '192.0.2.17'] } }, {}, 'overlaps an earlier range'],
    [{ metallb: { addresses: ['192.0.2.19-192.0.2.15'] } }, {}, 'is not an IPv4 address, a CIDR or a range'],
    [{ metallb: { addresses: [] } }, {}, 'at least one range'],
    [{ metallb: true }, {}, 'addresses'],
    [{ metallb: { ...pool, manifest: 'gone.yaml' } }, {}, 'no such file'],
    [{ metallb: pool }, { kubernetes: { kubeProxy: { mode: 'ipvs' } } }, 'strictARP'],
    [{ manifests: ['https://example.com/a.yaml'] }, {}, 'a URL needs its checksum'],
    [{ manifests: [{ url: 'https://example.com/a.yaml' }] }, {}, 'sha256'],
    [{ manifests: [{ url: 'https://example.com/a.yaml', sha256: 'abc' }] }, {}, '64 hexadecimal digits'],
    [{ manifests: [{ url: 'https://me:pw@example.com/a', sha256: 'a'.repeat(64) }] }, {}, 'must not hold a password'],
    [{ dashboard: { nodePort: 3100 } }, {}, 'from 30000 to 32767'],
    [{ dashboard: { image: 'two words' } }, {}, 'is not an image name'],
    [{ headlamp: { nodePort: 31000 } }, {}, '31000 is taken by the Dashboard'],
    [{ dse: true }, {}, 'acceptLicense'],
    [dse({ databse: true }), {}, 'database'],
    [dse({ database: false }), {}, 'every part is off'],
    [dse({ search: { address: '192.0.2.30' } }), {}, 'is not in addons.metallb.addresses'],
    [{ ...dse({ search: { address: '192.0.2.16' } }), metallb: false }, {}, 'needs addons.metallb'],
    [dse({ search: { address: '192.0.2.16' }, graph: { address: '192.0.2.16' } }), {}, 'is taken by dse-search'],
    [dse({ studio: { nodePort: 31000 } }), {}, 'is taken by the Dashboard'],
    [dse({ serviceType: 'NodePort', graph: { address: '192.0.2.16' } }), {}, 'has no address of its own'],
    [dse({ heap: '4g', memory: '4g' }), {}, 'does not fit'],
    [dse({ database: { nodes: ['plane'] } }), {}, '"plane" is no untainted worker'],
    [dse({ dataDir: '/tmp/data' }), {}, 'would not last'],
    [dse({ datacenter: 'a/b&c' }), {}, 'may hold only letters'],
  ])('%j %j', async (written, more, message) => {
    const [line] = await refusal(loadAddons(written, more));
    expect(line).toContain(message);
    expect(line).toMatch(/^inventory\.yml:\d+:\d+: /);
  });
});

test('only Flannel, its enforcer and the Dashboard are on by default, and none without a cluster', async () => {
  const artifacts = async (more: object) => {
    const inventory = await loadAddons({}, more);
    return addons
      .flatMap((addon) => addon.artifacts?.(inventory) ?? [])
      .map(({ name }) => name.replace(/.*\/|:.*/g, ''));
  };
  expect(await artifacts({})).toEqual([
    'flannel',
    'flannel-cni-plugin',
    'kube-network-policies',
    'dashboard',
    'metrics-scraper',
  ]);
  expect(await artifacts({ hosts: { plain: { address: '192.0.2.10' } } })).toEqual([]);
});

test.each([
  [{}, ['dse-database']],
  [{ graph: true }, ['dse-graph']],
  [{ studio: null, analytics: { replicas: 1 } }, ['dse-analytics', 'dse-studio']],
])('DSE with %j runs %j', async (settings, names) => {
  const inventory = await loadAddons(dse(settings));
  expect(partsOf(inventory.get(dseSettings) as never, inventory).map(({ name }) => name)).toEqual(names);
});

describe("MetalLB's objects", () => {
  const standIn = readFileSync(new URL('../../lab/addons/metallb-stand-in.yml', import.meta.url));
  const objects = async (nodes: object, manifest: string | Buffer = standIn) => {
    const metallb = { addresses: ['192.0.2.20', '192.0.2.32/30'], manifest: 'metallb.yml' };
    return metallbObjects(surveyOf(await loadAddons({ metallb }, { hosts: nodes }, { 'metallb.yml': manifest })));
  };

  test('a single address becomes a /32', async () => {
    expect((await objects(hosts)).slice(-2)).toMatchObject([
      { kind: 'IPAddressPool', spec: { addresses: ['192.0.2.20/32', '192.0.2.32/30'] } },
      { kind: 'L2Advertisement' },
    ]);
  });

  test('control planes announce only where there is no other node', async () => {
    expect(JSON.stringify(await objects({ plane }))).toContain('--ignore-exclude-lb');
    expect(JSON.stringify(await objects(hosts))).not.toContain('--ignore-exclude-lb');
  });

  test('another file is refused', async () => {
    const other = '{ apiVersion: v1, kind: ConfigMap, metadata: { name: config } }';
    expect(await refusal(objects(hosts, other))).toEqual([expect.stringContaining('not metallb-native.yaml')]);
  });
});

test('the example of the whole stack is valid, without a warning', async () => {
  const file = fileURLToPath(new URL('../../../examples/full-stack.yml', import.meta.url));
  const inventory = await loadInventory(file, { sections });
  expect(inventory.warnings).toEqual([]);
  expect(addons.flatMap((addon) => addon.nextSteps?.(inventory) ?? []).map(({ text }) => text)).toEqual([
    expect.stringContaining('https://192.0.2.10:31000/'),
    ...[18, 16, 17, 19].map((last) => `cqlsh 192.0.2.${last} 9042`),
    'http://192.0.2.15:9091/',
  ]);
});

test("a token's duration", () => {
  expect(['10m', '1h30m', '7d'].map(durationSeconds)).toEqual([600, 5400, 604_800]);
  for (const text of ['', '60', '1.5h', '9m', '-1h', '99999d'])
    expect(() => durationSeconds(text)).toThrow('--duration');
});
