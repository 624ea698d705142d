import { readFileSync } from 'node:fs';
import Ajv from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { inventoryJsonSchema } from '../../../scripts/inventory-schema.js';
import { allSections } from '../../../src/playbook/section.js';
import { fixtures } from './support.js';

const shipped = JSON.parse(readFileSync(new URL('../../../schema/inventory.schema.json', import.meta.url), 'utf8'));
const accepts = new Ajv().compile(shipped);

test('the shipped JSON Schema is current; "npm run schema" renews it', () => {
  expect(shipped).toEqual(inventoryJsonSchema(allSections));
});

test.each([
  readFileSync(`${fixtures}native.yml`, 'utf8'),
  'hosts: { a: }',
  'hosts: { a: { roles: worker } }\naddons: { dashboard: false }',
  'ssh: { user: a-base-has-no-hosts }\ndb2: { acceptLicense: true }',
  'extends: base.yml\nhosts: { a: null, b: { roles: null } }\nssh: { hostKeys: null, port: null, password: null }',
])('it accepts a valid inventory (%#)', (text) => {
  expect(accepts(parse(text)), JSON.stringify(accepts.errors)).toBe(true);
});

test.each([
  'extends: [a.yml, b.yml]',
  'addons: { helm: [{ name: web }] }',
  'hosts: { a: { adress: 192.0.2.1 } }',
  'hosts: { a: { roles: [wroker] } }',
  'hosts: { a: { ssh: { port: 70000 } } }',
  'hosts: { a: { ssh: { password: { vault: x } } } }',
  'hosts: { a: }\naddons: { dashbord: false }',
])('it refuses %j', (text) => {
  expect(accepts(parse(text))).toBe(false);
});
