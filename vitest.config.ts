import { defineConfig, type TestProjectInlineConfiguration } from 'vitest/config';
import { whyNoLab } from './lab/machine.js';
import { labPool } from './test/lab/support/pool.js';

const unit: TestProjectInlineConfiguration = {
  test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 60_000 },
};

const lab: TestProjectInlineConfiguration = {
  test: {
    name: 'lab',
    include: ['test/lab/**/*.test.ts'],
    globalSetup: 'test/lab/support/global-setup.ts',
    pool: labPool,
    // Clusters need the whole machine: one file at a time, after the unit tests.
    fileParallelism: false,
    sequence: { groupOrder: 1 },
    testTimeout: 900_000,
    hookTimeout: 900_000,
  },
};

const reason = whyNoLab();
if (reason && process.env.CI === 'true') throw new Error(`CI must run the tests in test/lab/, but ${reason}.`);
if (reason) process.once('exit', () => console.warn(`Left out the tests in test/lab/: ${reason}.`));

export default defineConfig({ test: { projects: reason ? [unit] : [unit, lab] } });
