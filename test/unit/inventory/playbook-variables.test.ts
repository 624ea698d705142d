// How a playbook sees the variables of a base and of Jinja.
import { expect, test } from 'vitest';
import { run } from '../../../src/engine/run.js';
import { loadInventory } from '../../../src/inventory/load.js';
import { loadPlaybook } from '../../../src/playbook/load.js';
import { playbooksSection } from '../../../src/playbook/section.js';
import { selectPlays } from '../../../src/playbook/select.js';
import { answer } from '../../support/fake-answers.js';
import { placed } from '../../support/fake-cluster.js';
import { bare, FakeFleet } from '../../support/fake-host.js';
import { inProject, type Files } from './support.js';

/** Plans one task under a condition, on a stand-in for a bare host. Gives the step, or the error, as text. */
async function planWhen(condition: string, files: Files, env = {}) {
  const play = [{ hosts: 'all', tasks: [{ file: { path: '/etc/x', content: 'x' }, when: condition }] }];
  inProject({ ...files, 'site.yml': JSON.stringify(play) }, env);
  const inventory = await loadInventory(Object.keys(files)[0]!, { sections: [playbooksSection] });
  const [host] = placed({ one: bare() });
  const steps: unknown[] = [];
  const connector = { connect: async () => ({ roundTrips: 0 }) };
  const onEvent = (event) => event.type === 'step' && steps.push(event);
  const fleet = new FakeFleet({ inventory, connector, onEvent }, (_, fact) => answer(host, [host], fact));
  const plays = selectPlays(await loadPlaybook('site.yml', inventory), inventory);
  return run(fleet, { plays, check: true }).then(
    () => JSON.stringify(steps),
    (error) => error.message,
  );
}

test('a secret among the variables is read beside the file that names it', async () => {
  const files = {
    'prod/prod.yml': 'extends: ../base.yml\nhosts: { one: { vars: { own: { file: word } } } }',
    'base.yml': 'vars: { shared: { file: word }, nested: { run: { command: cat word } } }',
    word: 'of-base',
    'prod/word': 'of-prod',
  };
  const condition = "shared === 'of-base' && nested.run === 'of-base' && own === 'of-prod'";
  expect(await planWhen(condition, files)).toContain('"status":"changed"');
});

test('Jinja may read the environment', async () => {
  const files = { hosts: 'one', 'group_vars/all.yml': `word: "{{ lookup('env', 'WORD') | upper }}"` };
  expect(await planWhen("word === 'HELLO'", files, { WORD: 'hello' })).toContain('"status":"changed"');
});

test('Jinja that is not understood does not count as true', async () => {
  const files = { hosts: 'one', 'group_vars/all.yml': '\nwanted: "{{ 1 | random }}"' };
  expect(await planWhen('wanted', files)).toMatch(/group_vars\/all.yml:2:1: wanted: .*random/);
});
