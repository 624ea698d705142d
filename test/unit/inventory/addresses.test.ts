import { expect, test } from 'vitest';
import { contains, isPlaceholder, overlaps, spanOf } from '../../../src/inventory/addresses.js';

test.each([
  ['10.0.0.0/8', '10.244.0.0/16', true, true],
  ['10.244.0.0/16', '10.245.0.0/16', false, false],
  ['192.0.2.15-192.0.2.19', '192.0.2.19', true, true],
  ['192.0.2.15 - 192.0.2.19', '192.0.2.16/29', true, false],
  ['0.0.0.0/0', '255.255.255.255', true, true],
  ['10.0.0.0/8', 'node.example.com', false, false],
])('%s and %s', (outer, inner, overlap, containment) => {
  expect([overlaps(outer, inner), overlaps(inner, outer), contains(outer, inner)]).toEqual([
    overlap,
    overlap,
    containment,
  ]);
});

test.each(['192.0.2.9-192.0.2.1', '10/8', '10.0.0.0/33', '192.0.2.1-5', ''])('%j is no span', (text) => {
  expect(spanOf(text)).toBeUndefined();
});

test.each(['192.0.2.1', 'ip-10-0-0-1.ec2.internal', 'vip', 'x.example.com'])('%s is no placeholder', (address) => {
  expect(isPlaceholder(address)).toBe(false);
});
