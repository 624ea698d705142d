import { describe, expect, test } from 'vitest';
import { addressIn, certificateNames, initialEndpoint, servingAddress } from '../../../src/cluster/endpoint.js';
import { sections } from '../../../src/tasks/features.js';
import { parseKeepalived } from '../../../src/cluster/virtual-ip.js';
import { keepalivedConfig } from '../../../src/tasks/ha/keepalived.js';
import { load, refusal } from '../inventory/support.js';

function inventoryWith(kubernetes, count = 3) {
  const host = (_, index) => [`cp${index + 1}`, { address: `192.0.2.${index + 1}`, roles: ['control-plane'] }];
  const hosts = Object.fromEntries(Array.from({ length: count }, host));
  return load(JSON.stringify({ name: 'Prod East', hosts, kubernetes }), { sections });
}

describe('settings', () => {
  test.each([
    [{}, 'api.prod-east.internal:6443', []],
    [{ virtualIp: '192.0.2.9' }, 'api.prod-east.internal:6443', ['192.0.2.9']],
    [{ endpoint: '192.0.2.9:8443' }, 'api.prod-east.internal:8443', ['192.0.2.9']],
    [{ endpoint: 'LB.example.com' }, 'lb.example.com:6443', ['lb.example.com']],
    [
      { endpoint: 'k.example.com', virtualIp: '192.0.2.9', certificateNames: ['k.example.com', 'more.example.com'] },
      'k.example.com:6443',
      ['k.example.com', 'more.example.com', '192.0.2.9'],
    ],
  ])('%j gives a new cluster %s', async (settings, endpoint, names) => {
    const inventory = await inventoryWith(settings);
    const { name, port } = initialEndpoint(inventory);
    expect([`${name}:${port}`, certificateNames(inventory)]).toEqual([endpoint, names]);
  });

  test.each([
    [{ endpoint: 'https://lb.example.com:6443' }, 'is a URL'],
    [{ endpoint: 'lb.example.com:' }, 'not an IPv4 address or a DNS name'],
    [{ endpoint: 'lb.example.com:70000' }, 'from 1 to 65535'],
    [{ endpoint: '192.0.2.300' }, 'not an IPv4 address or a DNS name'],
    [{ endpoint: '2001:db8::1' }, 'not an IPv4 address or a DNS name'],
    [{ endpoint: '<LB_IP>:6443' }, 'placeholder'],
    [{ endpoint: 'localhost' }, 'each node to itself'],
    [{ virtualIp: '192.0.2.9/24' }, 'not an IPv4 address'],
    [{ virtualIp: '192.0.2.2' }, 'is the address of cp2'],
    [{ virtualIp: '10.9.0.1', podCidr: '10.9.0.0/16' }, 'is in kubernetes.podCidr'],
    [{ virtualIp: '192.0.2.9', endpoint: '192.0.2.8' }, 'can only be a DNS name for 192.0.2.9'],
    [{ virtualIp: '192.0.2.9', endpoint: 'k.example.com:443' }, 'on port 6443'],
  ])('%j is refused', async (settings, cause) => {
    expect(await refusal(inventoryWith(settings))).toEqual([expect.stringContaining(cause)]);
  });

  test.each([
    [1, {}, []],
    [3, { endpoint: 'lb.example.com' }, []],
    [3, {}, ['set kubernetes.virtualIp or kubernetes.endpoint']],
    [2, { virtualIp: '192.0.2.9' }, ['2 control planes survive no more failures than 1']],
  ])('%i control planes with %j warn of %j', async (count, settings, warnings) => {
    const inventory = await inventoryWith(settings, count);
    expect(inventory.warnings.map(({ message }) => message)).toEqual(
      warnings.map((text) => expect.stringContaining(text)),
    );
  });
});

test('a hosts file gives the first address of a name, and comments give none', () => {
  const text = '# 192.0.2.1 api\n192.0.2.2 other # api\n192.0.2.3\tfirst api\r\n192.0.2.4 api\n';
  expect([addressIn(text, 'api'), addressIn(text, 'ap')]).toEqual(['192.0.2.3', undefined]);
});

test.each([
  ['bare bare', [], 'a'],
  ['up up', ['b'], 'b'],
  ['dead up up', ['a', 'a'], 'b'],
  ['bare up', ['a'], 'b'],
  ['down down', ['b'], 'b'],
  ['bare down', [], 'b'],
])('with control planes %s, a name at %j goes to %s', (states, pointedAt, wanted) => {
  const planes = states.split(' ').map((state, index) => ({
    host: { address: 'abc'[index] },
    api: state === 'up' ? {} : undefined,
    membership: state === 'dead' ? undefined : { controlPlane: state !== 'bare' },
  }));
  expect(servingAddress(planes, pointedAt)).toBe(wanted);
});

describe("keepalived's config", () => {
  const addresses = ['192.0.2.10', '192.0.2.2', '192.0.2.3'];
  const configOf = (address, all = addresses) =>
    keepalivedConfig({ virtualIp: '192.0.2.9', nic: 'eth1', address, peers: all.filter((peer) => peer !== address) });

  test('gives each host its own priority, whatever the order of the inventory', () => {
    expect(new Set(addresses.map((address) => /priority (\d+)/.exec(configOf(address))[1])).size).toBe(3);
    expect(configOf('192.0.2.2', addresses.toReversed())).toBe(configOf('192.0.2.2'));
  });

  test("is read back, and someone else's is not", () => {
    const config = configOf('192.0.2.2');
    expect(parseKeepalived(config)).toMatchObject({ virtualIp: '192.0.2.9', peers: ['192.0.2.10', '192.0.2.3'] });
    expect(parseKeepalived(config.replace(/^#.*/, ''))).toBeUndefined();
  });
});
