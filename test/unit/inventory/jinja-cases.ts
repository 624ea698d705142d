// Templates whose values are compared with those of the real Ansible.
const HOSTS = `lonely
[db]
db1 ip=192.0.2.21 ansible_host=198.51.100.21
[site:children]
late
web
db
[web]
web1.example.com ip=192.0.2.11 rack=01
web2 ip=192.0.2.12 own="{{ inventory_hostname }}-{{ ip }}"
[late]
192.0.2.30
[all]
first
`;

const VARS = {
  port: 2200,
  digits: '42',
  word: 'Hello',
  empty: '',
  nothing: null,
  on: true,
  list: ['b', 'A', 'c', 'a', 'b'],
  numbers: [3, 1, 2],
  map: { x: 1, inner: { y: 'deep', z: [1] } },
  people: [
    { name: 'ann', admin: true, id: 2 },
    { name: 'bob', admin: false },
  ],
  indirect: '{{ word | lower }}',
  broken: '{{ missing }}',
  fromEnv: "{{ lookup('env', 'JINJA_UNSET') }}",
};

const EXPRESSIONS = String.raw`
missing | default('x')
missing.a.b | d(port)
broken | default('x')
empty | default('x')
empty | default('x', true)
0 | default(5, boolean=true)
nothing | default('x')
missing | default(also_missing) | default([])
word | default(missing)
word | ansible.builtin.regex_replace('l') | ansible.builtin.b64encode
['yes', 'On', 'TRUE', '1', 1, true, 'no', 'y', '', 0, 2, false] | map('bool') | list
digits | int + 1
['12', ' 7 ', '3.9', '-3.9', 'x', '', '08', '1e2', true, none, 2.5, [1]] | map('int') | list
'x' | int(5)
rack | int
digits | float
(port / 2) | int
port / 100
port * 0.5 + 1
[7 // 2, -7 // 2, -7 % 3, 2 ** 3, 1 + 2 * 3, 10 - 2 - 3, -port, -3 | abs, 7 / 2]
'n' ~ port ~ on ~ nothing ~ 2 * 3
word + '!'
list + numbers
[1 < 2, 'a' < 'B', 1 == true, digits == 42, numbers == [3, 1, 2], map.inner != {}, not empty, not []]
['ell' in word, 'z' not in list, 'x' in map, 'db1' in groups.db, 'db1' in hostvars, 'web' in group_names]
empty or 'fallback'
word and port
missing is defined and missing > 1
'a' if on else 'b'
'a' if not on else 'b' if port > 1 else 'c'
'a' if not on
('a' if not on) | default('b')
on | ternary('y', 'n')
missing is defined | ternary('y', 'n')
nothing | ternary('y', 'n', 'none')
[missing is undefined, word is not defined, nothing is none, word is string, port is number, map is mapping, on is boolean]
[word is match('H.l'), word is match('ell'), word is search('ELL', ignorecase=true), port is eq(2200), 'a' is in(list)]
['1.30' is version('1.4', '>='), '1.4' is version('1.4.0', 'lt'), '2.0.1' is version('2.0.1')]
inventory_hostname_short
hostvars['192.0.2.30'].inventory_hostname_short
inventory_file | basename
inventory_file | dirname == inventory_dir
group_names
hostvars.lonely.group_names
groups
groups['web'][0]
groups.web | first ~ groups.web | last ~ groups.web[-1] ~ groups.web.0
groups.none | default([]) | length
groups.web.index(inventory_hostname) + 1
hostvars[groups['db'][0]]['ip']
hostvars.web2.own
hostvars.web2.ansible_host | default('unset')
hostvars.db1.get('ansible_host', 'unset')
hostvars.nobody.ip | default('unset')
ansible_host | default('unset')
ansible_user | default('unset')
groups.web | map('extract', hostvars, 'ip') | join(',')
groups.web | map('extract', hostvars, ['map', 'inner', 'y']) | list
groups.all | map('extract', hostvars) | selectattr('ip', 'defined') | map(attribute='ip') | list
groups.all | difference(groups.web) | sort
groups.site | intersect(groups.db) | union(['x']) | sort
people | selectattr('admin') | map(attribute='name') | list
people | rejectattr('name', 'equalto', 'ann') | map(attribute='id', default=0) | list
list | select('match', '[ab]') | reject('==', 'a') | list
[list | sort, list | sort(reverse=true), list | unique, list | min, numbers | max, numbers | sum, list | count]
[list[1:3], list[:-1], word[1:], word[-1], word | length, word | list, list[9] | default('none')]
[[1, [2, [3]]], none] | flatten
map | combine({'inner': {'y': 2}})
map | combine({'inner': {'y': 2}}, recursive=true)
[map.keys() | list, map.inner.values() | list, map | list, map.get('q'), map.get('x', 2)]
inventory_hostname.split('.')[1]
['a,b,c'.split(',', 1), ' a  b '.split(), 'a:b' | split(':'), '-'.join(list), word.startswith('He'), word.endswith('x')]
word.lower().replace('l', 'L') ~ ' x '.strip() ~ ' y ' | trim
word | replace('l', '$&')
ip | regex_replace('^(\d+)\.(\d+)\..*$', '\2-\1')
word | regex_replace('(?P<first>h)', '\g<first>\g<first>', ignorecase=true)
word | regex_replace('l*', '-')
'a-b_c' | regex_replace('[\-\_]')
inventory_hostname | regex_search('\d+') | int
word | regex_search('z') | default('none', true)
'a\nb' | length
word | b64encode | b64decode
['/a/b/c.d' | dirname, '/a' | dirname, 'a' | dirname, 'a//b' | dirname, 'a/' | basename]
port | string | length
indirect | mandatory
range(1, 4) | list
lookup('env', 'JINJA_SET') | upper
lookup('env', 'JINJA_UNSET') | default('x', true)
lookup('ansible.builtin.env', 'JINJA_UNSET') | default('x')
lookup('env', 'JINJA_UNSET') or 'x'
lookup('env', 'JINJA_UNSET', default='x')
fromEnv | default('x', true)
`;

const TEMPLATES = [
  '{{ word }}:{{ port }} {{ on }} {{ nothing }} x{{ numbers }} {{ list }} {{ map }} a\\b',
  '{% if on %}a{% elif port %}b{% else %}c{% endif %}',
  '{% if missing is defined %}True{% else %}False{% endif %}',
  "{% for h in groups['web'] %}{{ hostvars[h].ip }}:{{ loop.index }}{% if not loop.last %},{% endif %}{% endfor %}",
  "[{% for n in numbers if n > 1 %}'{{ n }}',{% endfor %}]",
  '{% for k, v in map.inner.items() %}{{ k }}={{ v }} {% endfor %}',
  '{% for n in [] %}x{% else %}none{% endfor %}',
  '{% set n = 1 %}{% for i in numbers %}{% set n = n + i %}{{ n }}{% endfor %}-{{ n }}',
  '{% for n in numbers %}\n  {% if n > 1 %}\n- {{ n }}\n  {% endif %}\n{% endfor %}\n',
  '{%- if on -%}\n  [1, 2]\n{%- else -%}\n  []\n{%- endif -%}',
  'a {{- word -}} b {# gone #}\nc\n\n',
  '{{ word }}\n',
];

export const JINJA_ENV = { JINJA_SET: 'set' };

export function jinjaFiles() {
  const templates = [
    ...EXPRESSIONS.trim()
      .split('\n')
      .map((expression) => `{{ ${expression} }}`),
    ...TEMPLATES,
  ];
  // Each is listed under its own text, less the braces that would make a template of the key.
  const cases = Object.fromEntries(templates.map((template) => [template.replace(/[{}]/g, ''), template]));
  return { hosts: HOSTS, 'group_vars/all.json': JSON.stringify({ ...VARS, cases }) };
}
