import { defineConfig, type TestProjectInlineConfiguration } from 'vitest/config';
import { whyNoLab } from './lab/machine.js';
import { labPool } from './test/lab/support/pool.js';
import { LongestFirst } from './test/lab/support/sequencer.js';

/** These mock modules or leave the environment changed, so each needs a process of its own. */
const ISOLATED = [
  'test/unit/promises/*.test.ts',
  'test/unit/{addons/helm,db2/inputs,engine/wait,inventory/ansible-config}.test.ts',
];

const withoutLab = { maxWorkers: 2, testTimeout: 60_000, hookTimeout: 300_000 };

// Loading the source anew for each file would take longer than most of the tests.
const units: TestProjectInlineConfiguration[] = [
  {
    test: {
      ...withoutLab,
      name: 'unit',
      include: ['test/{unit,golden}/**/*.test.ts'],
      exclude: ISOLATED,
      isolate: false,
    },
  },
  { test: { ...withoutLab, name: 'unit-isolated', include: ISOLATED } },
];

const inLab = {
  globalSetup: 'test/lab/support/global-setup.ts',
  pool: labPool,
  testTimeout: 900_000,
  hookTimeout: 900_000,
};

const SMOKE_TEST = 'test/lab/cluster.test.ts';

// It shares the unit tests' two workers, so that they use the time that the cluster spends waiting.
const smoke: TestProjectInlineConfiguration = {
  test: { ...inLab, name: 'smoke', include: [SMOKE_TEST], maxWorkers: 2 },
};

const lab: TestProjectInlineConfiguration = {
  test: {
    ...inLab,
    name: 'lab',
    include: ['test/lab/**/*.test.ts'],
    exclude: [SMOKE_TEST],
    // A cluster spends half its time waiting, so three files fill two cores, and more would starve them.
    maxWorkers: 3,
    sequence: { groupOrder: 1 },
  },
};

const reason = whyNoLab();
if (reason && process.env.CI === 'true') throw new Error(`CI must run the tests in test/lab/, but ${reason}.`);
if (reason) process.once('exit', () => console.warn(`Left out the tests in test/lab/: ${reason}.`));

export default defineConfig({
  test: { sequence: { sequencer: LongestFirst }, projects: reason ? units : [...units, smoke, lab] },
});
