import fc from 'fast-check';
import { stringify } from 'yaml';

const LEVELS = 5;

const value = fc.oneof(
  fc.integer({ min: -99, max: 9999 }),
  fc.boolean(),
  fc.stringMatching(/^[a-z][a-z =,;:$/-]{0,8}[a-z]$/),
  fc.array(fc.nat(9), { maxLength: 2 }),
  fc.dictionary(fc.constantFrom('j', 'k'), fc.nat(9), { noNullPrototype: true }),
);
// Few names, so that levels of precedence collide.
const vars = fc.dictionary(fc.constantFrom('v0', 'v1', 'v2'), value, { noNullPrototype: true });
const host = fc.record({
  name: fc.constantFrom('a', 'b', 'c', 'c:2222', 'n[1:3]', 'n2', 'm[08:11:3]', '[a:b]x[0:1]'),
  vars,
});
const group = fc.record({
  hosts: fc.uniqueArray(host, { selector: ({ name }) => name, maxLength: 3 }),
  children: fc.subarray([1, 2, 3, 4]),
  priority: fc.option(fc.nat(3), { freq: 2 }),
  vars,
  fileVars: fc.option(vars, { freq: 2 }),
});

const python = (data: unknown) => (typeof data === 'boolean' ? (data ? 'True' : 'False') : JSON.stringify(data));
const yaml = (data: unknown) => stringify(data, { version: '1.1', aliasDuplicateObjects: false });

/** Random inventories, as functions from a prefix for every name to the files. */
export function generatedInventory(format: 'ini' | 'yml') {
  const groups = fc.array(group, { minLength: LEVELS, maxLength: LEVELS });
  return fc
    .tuple(groups, fc.shuffledSubarray([...'pqrst'], { minLength: LEVELS }), vars)
    .map(([drawn, letters, hostVars]) => (prefix: string) => {
      const named = drawn.map((item, level) => ({
        ...item,
        name: `${prefix}_${letters[level]}`,
        hosts: item.hosts.map((entry) => ({ ...entry, name: `${prefix}-${entry.name}` })),
        children: item.children.filter((child) => child > level).map((child) => `${prefix}_${letters[child]}`),
        vars: { ...item.vars, ...(item.priority === null ? {} : { ansible_group_priority: item.priority }) },
      }));
      const ini = named.flatMap((item) => [
        `[${item.name}]`,
        ...item.hosts.map((entry) =>
          [entry.name, ...Object.entries(entry.vars).map(([key, data]) => `${key}='${python(data)}'`)].join(' '),
        ),
        `[${item.name}:children]`,
        ...item.children,
        `[${item.name}:vars]`,
        ...Object.entries(item.vars).map(([key, data]) => `${key}=${python(data)}`),
      ]);
      const tree = named.map((item) => [
        item.name,
        {
          hosts: Object.fromEntries(item.hosts.map((entry) => [entry.name, entry.vars])),
          children: Object.fromEntries(item.children.map((child) => [child, null])),
          vars: item.vars,
        },
      ]);
      return {
        // Older releases of Ansible skip .ini files in a folder.
        ...(format === 'ini' ? { [prefix]: ini.join('\n') } : { [`${prefix}.yml`]: yaml(Object.fromEntries(tree)) }),
        ...Object.fromEntries(
          named.filter((item) => item.fileVars).map((item) => [`group_vars/${item.name}.yml`, yaml(item.fileVars)]),
        ),
        [`host_vars/${prefix}-n2.yml`]: yaml(hostVars),
      };
    });
}
