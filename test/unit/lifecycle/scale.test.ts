import { expect, test } from 'vitest';
import { PLANS, simulate } from '../../support/simulation.js';

// Time and memory are in the benchmark.
test.each(Object.keys(PLANS))('each further node adds the same to the plan "%s" in a simulation', async (plan) => {
  const [few, more, most] = [await simulate(10, plan), await simulate(20, plan), await simulate(30, plan)];
  expect([few.outcome, most.outcome]).toEqual(['done', 'done']);
  expect(most.commands - more.commands).toBe(more.commands - few.commands);
  expect((most.bytes - more.bytes) / (more.bytes - few.bytes)).toBeCloseTo(1, 2);
});
