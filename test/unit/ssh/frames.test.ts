import fc from 'fast-check';
import { expect, test } from 'vitest';
import { frameReader, textFrame } from '../../../src/ssh/shell/frames.js';

test('frames read the same wherever the chunks end, and what comes before the first is dropped', () => {
  const boundary = '~BOUNDARY';
  const body = fc
    .string({ unit: fc.constantFrom('~', '~BOUND', 'ARY!', '\n', 'é', '\0') })
    .filter((text) => !text.includes(boundary));
  fc.assert(
    fc.property(fc.array(body), fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 }), (bodies, sizes) => {
      const read: string[] = [];
      const reader = frameReader(boundary, ([kind, id]) =>
        kind === 'out' ? textFrame((text) => (read[Number(id)] = text)) : undefined,
      );
      const bytes = Buffer.from(
        `noise${bodies.map((text, id) => `${boundary}out ${id}\n${text}`).join('')}${boundary}idle\n`,
      );
      for (let at = 0, turn = 0; at < bytes.length;)
        reader.push(bytes.subarray(at, (at += sizes[turn++ % sizes.length]!)));
      expect(read).toEqual(bodies);
    }),
    { seed: 22, numRuns: 300 },
  );
});
