// What provision does with Jinja. real-ansible.test.ts compares the values themselves with Ansible's.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { describeInventory } from '../../../src/inventory/load.js';
import { selectHosts } from '../../../src/inventory/patterns.js';
import { resolveSecrets } from '../../../src/inventory/secrets.js';
import { dashboard, db2, inProject, kubernetes, load, refusal, sections } from './support.js';

const withVars = (vars: object, hosts = 'a') => load({ hosts, 'group_vars/all.json': JSON.stringify(vars, null, 1) });

test('settings take their values from templates', async () => {
  const inventory = await load({
    hosts: '[masters]\ncp ip=192.0.2.1\n[workers]\nw ip=192.0.2.2\n[gates]\ngate ansible_host=192.0.2.9',
    'group_vars/all.yml': `
ansible_port: "{{ ssh_port | default('2200') | int }}"
kube_version: "{{ wanted | default(1.30) }}"
provision: { addons: { dashboard: "{{ with_ui | default('no') | bool }}" } }`,
    'group_vars/workers.yml': `ansible_ssh_common_args: "-J {{ hostvars[groups['gates'][0]].ansible_host }}"`,
  });
  expect(inventory.hosts[1]!.ssh).toEqual({ host: 'w', port: 2200, jump: '192.0.2.9' });
  expect([inventory.get(kubernetes).version, inventory.get(dashboard)]).toEqual(['1.30', false]);
});

test("a subscript counts a group's hosts in Ansible's order", async () => {
  const inventory = await load({ hosts: '[one]\na\n[two]\nb\n[both:children]\ntwo\none' });
  expect(selectHosts(inventory, 'both[0]')).toMatchObject([{ name: 'b' }]);
});

test('a thousand hosts can each list them all, and still have values of their own', async () => {
  const vars = {
    id: '{{ inventory_hostname | upper }}',
    all: '{% for h in groups.all %}{{ hostvars[h].id }},{% endfor %}',
    own: '{{ hostvars[inventory_hostname].id }}',
  };
  const { hosts } = await withVars(vars, 'n[1:1000]');
  expect(hosts.at(-1)!.vars).toEqual({ id: 'N1000', own: 'N1000', all: expect.stringMatching(/^N1,N2,.*,N1000,$/) });
});

test('one key of a mapping may refer to another', async () => {
  expect((await withVars({ m: { a: 1, b: '{{ m.a + 1 }}' } })).hosts[0]!.vars.m).toEqual({ a: 1, b: 2 });
});

describe('what is not understood is an error at its line', () => {
  test.each([
    ['{{ x | ipaddr }}', 'the filter "ipaddr" is not supported'],
    ['{{ x is divisibleby(2) }}', 'the test "is divisibleby" is not supported'],
    ['{{ x | int(base=16) }}', 'arguments that are wrong or not supported'],
    ['{{ x | replace("a", "b", 1) }}', 'arguments that are wrong or not supported'],
    ['{{ nope | int }}', 'uses "nope"'],
    ['{{ nope | bool }}', 'uses "nope"'],
    ['a{{ [nope] | join }}', 'uses "nope"'],
    ['{{ "a" if nope else "b" }}', 'uses "nope"'],
    ['{{ hostvars.a.nope }}', 'uses "hostvars.a.nope"'],
    ['{{ ansible_default_ipv4.address | default("a") }}', 'knows "ansible_default_ipv4" only during a play'],
    ['{{ hostvars.a.ansible_hostname is defined }}', 'only during a play'],
    ['{{ hard | default("a") }}', 'the filter "hash" is not supported'],
    ['{{ hostvars }}', 'hostvars as a whole'],
    ['{{ 1 < 2 < 3 }}', 'chain of comparisons'],
    ['{{ nope | default(1_000) }}', 'not in plain digits'],
    ['{{ 1.0 + 2.0 }}', 'may be text or a number'],
    ['{{ 1 / 0 }}', 'out of range'],
    ['{{ x * 2 }}', 'not a number'],
    ['{{ x | regex_replace("\\Aa") }}', 'regular expression in it is wrong or not supported'],
    ['{{ x', 'its syntax is wrong'],
    ['{% macro m() %}{% endmacro %}', 'only "if", "for" and "set"'],
    ['{% include "/etc/hostname" %}', 'its syntax is wrong'],
    ['{{ lookup("pipe", "true") }}', "only 'env' is supported"],
    ['{{ x.constructor }}', 'uses "x.constructor"'],
    ['{{ groups.__proto__ }}', 'uses "groups.__proto__"'],
    ['{{ x.constructor("1") }}', 'the method "constructor" is not supported'],
    ['{{ x | constructor }}', 'the filter "constructor" is not supported'],
    ['{{ ansible_user | default("a") }}', 'refers to itself'],
    ['{% for n in range(5000) %}[{% endfor %}', 'nests too deeply'],
    ['{% for n in range(5000) %}[{% endfor %}{% for n in range(5000) %}]{% endfor %}', 'nests too deeply'],
    ['{{ range(99999999999) }}', 'limit of 10 MB'],
    ['{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}', 'limit of 10 MB'],
    [`{{ x${' | replace("a", "aaaaaaaaaa")'.repeat(12)} }}`, 'limit of 10 MB'],
    [`{{ ${'('.repeat(5000)}1${')'.repeat(5000)} }}`, 'limit of 2,000'],
  ])('%#', async (template, cause) => {
    const [message, ...others] = await refusal(withVars({ ansible_user: template, x: 'a', hard: '{{ x | hash }}' }));
    expect([message, others]).toEqual([expect.stringMatching(/^group_vars\/all.json:2:2: ansible_user: /), []]);
    expect(message).toContain(cause);
  });

  test('variables that double each other end at the limit', async () => {
    const vars = Array.from({ length: 8 }, (_, n) => [`v${n + 1}`, Array(10).fill(`{{ v${n} }}`)]);
    const problems = await refusal(
      withVars({ ansible_user: '{{ v8 | length }}', v0: 'x'.repeat(50_000), ...Object.fromEntries(vars) }),
    );
    expect(problems).toEqual([expect.stringContaining('limit of 10 MB')]);
  });

  test('any run of words gives a value or a reason', async () => {
    const words =
      `x l hostvars groups nope 1 2.0 'a' none ( ) [ ] { } , . : | = + - ~ * == < in is not if else or default map
      join first int select extract combine split defined attribute }} {{ {% %} for endfor set`.split(/\s+/);
    const templates = fc.sample(fc.array(fc.constantFrom(...words), { maxLength: 7 }), { seed: 1, numRuns: 3000 });
    const { hosts } = await withVars({ x: 'a', l: [1, {}], all: templates.map((some) => `{{ x ${some.join(' ')} }}`) });
    expect(hosts[0]!.vars.all).not.toContain(undefined);
    expect(hosts[0]!.vars.all).toContain('a');
  });
});

describe('secrets', () => {
  test('default does not replace a vault that was not opened', async () => {
    const inventory = await load({
      hosts: 'a',
      'group_vars/all.yml': `pw: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  00
provision: { db2: { acceptLicense: true, password: "{{ pw | default('weak') }}" } }`,
    });
    expect(inventory.get(db2)!.password.resolved).toBe(false);
    expect(await refusal(resolveSecrets(inventory, ['db2']))).toEqual([expect.stringContaining('--ask-vault-pass')]);
  });

  test('validate --json masks what came from the environment, and shows what could not be evaluated', async () => {
    inProject({}, { TEST_VALUE: 'hunter2' });
    const inventory = await withVars({
      a: "{{ lookup('env', 'TEST_VALUE') | upper }}",
      b: '{{ a }}!',
      c: '{{ a | hash }}',
    });
    expect(describeInventory(inventory, sections).hosts).toMatchObject([
      { vars: { a: '********', b: '********', c: '{{ a | hash }}' } },
    ]);
  });
});
