import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { waitFor } from '../../../src/engine/wait.js';

// A stand-in clock: sleeping moves it, and takes no time.
vi.mock('node:timers/promises', () => ({ setTimeout: async (ms: number) => void vi.advanceTimersByTime(ms) }));
beforeEach(() => void vi.useFakeTimers({ toFake: ['performance'] }));
afterEach(() => void vi.useRealTimers());

/** Waits for something that happens after `readyAt` seconds, and gives the second of each look. */
async function looksUntil(readyAt: number, { seconds = 3600, probeSeconds = 0 } = {}) {
  const start = performance.now();
  const looks: number[] = [];
  const probe = async () => {
    looks.push((performance.now() - start) / 1000);
    vi.advanceTimersByTime(probeSeconds * 1000);
    return looks.at(-1)! >= readyAt || 'not yet\nits log';
  };
  await waitFor({ what: 'it', seconds, probe, signal: new AbortController().signal, progress: () => undefined });
  return looks;
}

describe('a wait', () => {
  it.each([
    [0.2, 0.2],
    [15, 1],
    [100, 5],
    [3000, 15],
  ])('for what takes %d s ends at most %d s late', async (readyAt, lateness) => {
    const late = (await looksUntil(readyAt)).at(-1)! - readyAt;
    expect(late).toBeGreaterThanOrEqual(0);
    expect(late).toBeLessThanOrEqual(lateness);
  });

  it('of ten minutes looks fewer than 100 times', async () => {
    expect((await looksUntil(600)).length).toBeLessThan(100);
  });

  it('leaves a slow host alone for as long as it took to answer', async () => {
    expect(await looksUntil(8, { probeSeconds: 2 })).toEqual([0, 4, 8]);
  });

  it.each([2, 60, 600])('gives up at its limit of %d s, and says what it waited for', async (seconds) => {
    const start = performance.now();
    await expect(looksUntil(Infinity, { seconds })).rejects.toThrow(
      `gave up after ${seconds} s of waiting for it: not yet`,
    );
    expect((performance.now() - start) / 1000).toBeCloseTo(seconds, 1);
  });
});
