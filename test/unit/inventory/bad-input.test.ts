import fc from 'fast-check';
import { expect, test } from 'vitest';
import { InputError } from '../../../src/inventory/errors.js';
import { loadInventory, parseInventory } from '../../../src/inventory/load.js';
import { load, refusal, sections } from './support.js';

const node = (fields: string) => `hosts:\n  a: { roles: control-plane, ${fields} }\n`;

test.each([
  ['hosts:\n  a: { address: [\n', /^inventory.yml:3:1: broken YAML/],
  ['hosts:\n\ta:\n', /^inventory.yml:2:1: broken YAML: a tab/],
  ['hosts: { a: }\n---\nname: x', /:2:1: broken YAML: a second document/],
  ['name:\u00a0a\nhosts: { a: }', /:1:1: broken YAML: this line has a no-break space/],
  ['```yaml\nhosts: { a: }\n```', /:1:1: broken YAML: remove the ``` lines/],
  ['', /hosts: at least one host is required/],
  ['hosts: [a, b]', /:1:1: hosts: at least one host is required, by name/],
  ['- a', /expected a mapping, not a list/],
  [`${node('')}kubernets: {}`, /:3:1: unknown key "kubernets"; did you mean "kubernetes"\?/],
  [node('adress: 192.0.2.1'), /:2:30: hosts.a: unknown key "adress"; did you mean "address"\?/],
  [`${node('')}addons: { dashbord: false }`, /:3:11: addons: unknown key "dashbord"; did you mean "dashboard"\?/],
  [`${node('')}addons: { dashboard: { node_port: 1 } }`, /:3:24: .*did you mean "nodePort"\?/],
  [`${node('')}addons: { dashboard: maybe }`, /expected true, false or a mapping/],
  [`${node('')}db2: { acceptLicense: true }`, /:3:1: db2.password: this is required/],
  [`${node('')}ssh: { password: { env: A, file: b } }`, /exactly one of env, file and command/],
  [`${node('')}ssh: { password: !vault abc }`, /!vault works only in Ansible inventories/],
  [`${node('')}ssh: { port: 70000 }`, /ssh.port: expected a whole number from 1 to 65535/],
  [`${node('')}ssh: { user: -oProxyCommand=x }`, /is not a user name/],
  [`${node('')}kubernetes: { podCidr: 10.244.0.1/16 }`, /did you mean 10.244.0.0\/16\?/],
  [`${node('address: 10.244.0.9')}kubernetes:\n  podCidr: 10.244.0.0/16`, /:4:3: kubernetes.podCidr: overlaps a/],
  ...['<ip>', 'x.x.x.x', '192.168.1.x', 'IP_Address_1', 'MASTER_IP', '0.0.0.0'].map(
    (address) => [node(`address: ${address}`), /:2:30: hosts.a.address: .* is a placeholder/] as const,
  ),
  ...['192.0.2.256', '192.0.2', '192.0.2.010', '192.0.2.1/24', '"192.0.2.1:22"'].map(
    (address) => [node(`address: ${address}`), /neither an IP address nor a DNS name/] as const,
  ),
  [node('address: 127.0.0.1'), /cannot reach a loopback address/],
  [node('address: localhost'), /cannot reach a loopback address/],
  [node('address: "2001:db8::1"'), /needs an IPv4 address/],
  [node('labels: { "a b": c }'), /"a b" is not a valid key/],
  [node('labels: { a: "b c" }'), /"b c" is not a valid value/],
  [node('taints: [gpu]'), /write key=value:Effect/],
  [node('taints: ["a=b:NoShedule"]'), /did you mean "NoSchedule"\?/],
  [node('groups: worker'), /the group "worker" is ambiguous/],
  ['hosts: { a: { roles: wroker } }', /did you mean "worker"\?/],
  ['hosts:\n  k8s_node:', /:2:3: .*cannot contain "_"; use "k8s-node"/],
  ['hosts:\n  a:\n  a:', /:3:3: duplicate key "a", first on line 2/],
  ['hosts:\n  a:\n  A:', /:3:3: .*duplicate name/],
  ['hosts:\n  a: { address: 192.0.2.1 }\n  b: { address: 192.0.2.1 }', /:3:8: .*also the address of a/],
  ['hosts:\n  a: { roles: worker }', /:2:8: .*workers but no control plane/],
  ['hosts: { db2: }', /"db2" is also a role.*rename the host, to "db2-1"/],
  ['hosts: { web: , b: { groups: web } }', /"web" is also a group/],
])('refuses %j', async (text, message) => {
  expect(await refusal(load(text))).toContainEqual(expect.stringMatching(message));
});

test('reports all problems together, in file order', async () => {
  const lines = await refusal(
    load('ssh: { usr: a }\nhosts:\n  a_b:\n  c: { address: <ip> }\nkubernetes: { version: new }'),
  );
  expect(lines.map((line) => line.split(':')[1])).toEqual(['1', '3', '4', '5']);
});

test('a name that Object has is an ordinary name', async () => {
  const { hosts } = await load('hosts: { constructor: { groups: [__proto__, toString] } }');
  expect(hosts).toMatchObject([{ name: 'constructor', groups: ['__proto__', 'toString'] }]);
});

test.each(['"hunter2\\q"', '!hunter2', '*hunter2', '[hunter2]', '"a"hunter2', '|hunter2'])(
  'the mistyped password %s is not repeated',
  async (password) => {
    expect((await refusal(load(`hosts: { a: }\nssh:\n  password: ${password}\n`))).join()).not.toContain('hunter2');
  },
);

test('names a file that is missing, or is not UTF-8', async () => {
  expect(await refusal(loadInventory('no/such.yml', { sections }))).toEqual(['no/such.yml: no such file']);
  expect(await refusal(load({ 'a.yml': Buffer.from('\uFEFFhosts:', 'utf16le') }))).toEqual([
    expect.stringContaining('not UTF-8'),
  ]);
});

test.each([
  ['10 MB', `hosts: { a: }\n#${'x'.repeat(10_000_000)}`],
  ['10,000', `hosts:\n${Array.from({ length: 10_001 }, (_, n) => `  n${n}:\n`).join('')}`],
  ['10,000', '[web]\nn[1:999999999999]'],
  ['10,000', '[web]\nn[1:200]-[1:200]'],
  ['10,000', '[web]\na[1:6000]\nb[1:6000]'],
  [
    '20 MB',
    `vars:\n  a0: &a0 [x]\n${Array.from({ length: 30 }, (_, n) => `  a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]\n`).join('')}`,
  ],
])('refuses input past the limit of %s', async (limit, text) => {
  expect(await refusal(load(text))).toEqual([expect.stringContaining(`limit of ${limit}`)]);
});

test('refuses an alias inside its own anchor, and endless nesting', async () => {
  expect(await refusal(load('vars: &a { b: *a }'))).toEqual([expect.stringContaining('no anchor is complete')]);
  expect(await refusal(load(`vars: ${'['.repeat(50_000)}${']'.repeat(50_000)}`))).toHaveLength(1);
});

test('any data gives an inventory or an InputError', async () => {
  const key = fc.constantFrom(
    ...'hosts ssh a roles vars labels taints address password addons dashboard children all provision ansible_host ansible_ssh_args node_labels masters __proto__'.split(
      ' ',
    ),
  );
  const { data } = fc.letrec((tie) => ({
    data: fc.dictionary(key, fc.oneof({ maxDepth: 5 }, fc.jsonValue({ maxDepth: 1 }), tie('data'), tie('data')), {
      maxKeys: 4,
    }),
  }));
  const property = fc.asyncProperty(data, fc.boolean(), async (value, native) => {
    const text = JSON.stringify(
      native ? { hosts: { a: value }, ...value } : { masters: { hosts: { a: value } }, all: value },
    );
    await parseInventory(text, 'none/a.json', { sections }).catch((error) => expect(error).toBeInstanceOf(InputError));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
