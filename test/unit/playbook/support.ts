import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { bundleSettings } from '../../../src/bundle/settings.js';
import { run } from '../../../src/engine/run.js';
import { parseInventory } from '../../../src/inventory/load.js';
import { loadPlaybook } from '../../../src/playbook/load.js';
import { playbooksSection } from '../../../src/playbook/section.js';
import { selectPlays } from '../../../src/playbook/select.js';
import { answer } from '../../support/fake-answers.js';
import { placed } from '../../support/fake-cluster.js';
import { bare, FakeFleet, prints } from '../../support/fake-host.js';

const INVENTORY = `
hosts:
  one: { address: 192.0.2.1, roles: [control-plane], groups: [rack1], vars: { motd: hello } }
  two: { address: 192.0.2.2, roles: [worker] }
`;

export function folderWith(files) {
  const folder = mkdtempSync(join(tmpdir(), 'provision-playbook-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export async function load(playbook, { files = {}, inventory: more = '', extraVars } = {}) {
  const folder = folderWith({ 'site.yml': playbook, ...files });
  const options = { sections: [playbooksSection, bundleSettings], overrides: { extraVars } };
  const inventory = await parseInventory(INVENTORY + more, join(folder, 'inventory.yml'), options);
  return {
    folder,
    inventory,
    playbook: await loadPlaybook(join(folder, 'site.yml'), inventory, () => import('../../../src/index.js')),
  };
}

/** A playbook of one play for the host `one`, whose first task is on line 3. */
export const tasks = (...entries) => `- hosts: one\n  tasks:\n${entries.map((entry) => `    - ${entry}\n`).join('')}`;

const ROCKY = { 'OS release': prints('ID=rocky\nVERSION_ID=9.4\n') };

/** Plans against a stand-in for bare Rocky 9.4 hosts, on which every `unless` fails. */
export async function plan(text, options = {}) {
  const { inventory, playbook } = await load(text, options);
  const { seen = [] } = options;
  const [host] = placed({ one: bare({ facts: ROCKY }) });
  const read = (_, fact) => (seen.push(fact.name), answer(host, [host], fact));
  const connector = { connect: async () => (seen.push('connect'), { roundTrips: 0 }) };
  const steps = [];
  const onEvent = (event) => event.type === 'step' && steps.push(event);
  const fleet = new FakeFleet({ inventory, connector, onEvent }, read);
  await run(fleet, { plays: selectPlays(playbook, inventory), check: true });
  return steps;
}

/** The message of the InputError that planning throws before it connects, without the folder's name. */
export async function problems(text, options = {}) {
  const seen = [];
  const error = await plan(text, { ...options, seen }).then(
    () => new Error('it was accepted'),
    (thrown) => thrown,
  );
  if (!error.problems || seen.length > 0) throw error;
  return error.message.replace(/\/\S*provision-playbook-\w+\//g, '');
}
