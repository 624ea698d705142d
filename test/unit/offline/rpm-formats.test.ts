import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { moduleFilter } from '../../../src/platform/el/bundle/modules.js';
import { readPrimary } from '../../../src/platform/el/bundle/read-repodata.js';
import { parseRich } from '../../../src/platform/el/bundle/rich.js';
import { rpmRules } from '../../../src/platform/el/bundle/version.js';
import { PRIMARY, repodataOf } from '../../../src/platform/el/bundle/write-repodata.js';
import { decompressed } from '../../../src/platform/offline/decompress.js';
import { Pool } from '../../../src/platform/offline/pool.js';
import { header, rpm } from './support.js';

const inPieces = (bytes: Buffer, size: number) =>
  Readable.from(
    Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size)),
  );

test("versions are in rpm's order", () => {
  const rising = [
    'a',
    '1~~',
    '1~rc1',
    '1',
    '1^git1',
    '1^git2',
    '1a',
    '1.0-1',
    '1.0-1.el9',
    '1.0-2',
    '1.0.1',
    '1.9',
    '1.10',
  ];
  rising.push('1.99999999999999999998', '1.99999999999999999999', '2', '1:0.1', '10:0.1');
  for (const [index, left] of rising.entries()) {
    expect(rising.map((right) => rpmRules.compare(left, right))).toEqual(
      rising.map((_, other) => Math.sign(index - other)),
    );
  }
  expect([rpmRules.compare('1.01', '0:1_1'), rpmRules.compare('1.0', '1.0-5')]).toEqual([0, 0]);
});

describe('boolean dependencies', () => {
  const host = new Pool(rpmRules, [
    rpm('a 1-1', { provides: ['libc.so.6(GLIBC_2.34)(64bit)', 'shared'] }),
    rpm('b 3-1', { provides: ['python3dist(x[y]) = 2.0'] }),
  ]);
  test.each([
    ['(a and b)', true],
    ['(a and b and c)', false],
    ['(c or d or b >= 3)', true],
    ['(c or b > 3)', false],
    ['(c if d)', true],
    ['(c if a)', false],
    ['(c if d else b)', true],
    ['(a if d else c)', false],
    ['(a unless c)', true],
    ['(a unless b)', false],
    ['(c unless b else a)', true],
    ['(a with shared)', true],
    ['(b with shared)', false],
    ['(shared without a)', false],
    ['(shared without b)', true],
    ['(python3dist(x[y]) >= 1 with python3dist(x[y]) < 3~~)', true],
    ['((c or libc.so.6(GLIBC_2.34)(64bit)) and (b = 3-1 if (a or d)))', true],
    ['(android or a)', true],
  ])('%s is %s', (need, met) => expect(host.meets(parseRich(need))).toBe(met));

  test.each(['(a and b or c)', '(a or', '(a) b', '()'])('%s cannot be read, so nothing meets it', (need) => {
    expect(parseRich(need)).toEqual({ name: need });
  });
});

describe('compressed lists', () => {
  const plain = Array.from({ length: 70_000 }, (_, index) => `<p>${index % 7}</p>\n`).join('');
  // That text, as xz, bzip2 and zstd pack it.
  const packed = {
    xz: '/Td6WFoAAATm1rRGAgAhARYAAAB0L+Wj6ZzvALddAB4cA8MBTU6kBBR9Lwmf6AmB6SgNEBFQmCwwlntDIur/cNFKIFORa0867rsMpjjZupnOFHQtEcgrOgdtBZ43QNlUehgJOMP0T+pVuCGxVeynVYqFdwePfxDUaB7ylsWRYT5V314N0nko2KLU+hQfl1U0o6xM303kvWqZN2rFkpiygSB8NtqTl/bUFcvCyzS7ajKxfnFGcQgjAW0TVzRPHp++rnwxGp+3jTFucJ6nI1/sKMtG2J1VAAAAzejWSHADLTIAAdMB8LkmAPDDqOWxxGf7AgAAAAAEWVo=',
    bz2: 'QlpoOTFBWSZTWeMmz+ICNmfYgAAQAAD/BUAAMAC4CBoGgQNA0ApVAD0mBUhDAqQhsFSEMCFR0EKjsIVHgQqPQhUfBCowIVHwVIQ0CpCGgqQhoKkIfi7kinChIcZNn8Q=',
    zst: 'KLUv/QRgNAEAkDxwPjA8L3A+CjxwPjEyMzQ1NgcAu/9CyADegcfAE/AOPJZv+QJMAAAILwEA/P85EAJMAAAIcAEA/P85EAJMAAAIcAEA/P85EAJNAAAIPgEA7Jw5EAK7SPlH',
    gz: gzipSync(plain).toString('base64'),
  };
  test.each(Object.entries(packed))('%s is unpacked, and fails if it is cut short', async (ending, base64) => {
    const bytes = Buffer.from(base64, 'base64');
    const unpack = (some: Buffer) => text(decompressed(`primary.xml.${ending}`, inPieces(some, 20)));
    expect((await unpack(bytes)) === plain).toBe(true);
    await expect(unpack(bytes.subarray(0, 50))).rejects.toThrow();
  });
});

test('what is written as a list of packages is read back the same', async () => {
  const listed = {
    ...header('libstdc++ 2:1.0~a-1.el9', {
      provides: ['é"<&> = 1:2-3'],
      requires: ['(a >= 1 if b)', 'c < 2'],
      obsoletes: ['d <= 1'],
      files: ['/usr/bin/[&'],
    }),
    size: 5,
    checksum: { algorithm: 'sha256', hex: 'ab' },
  };
  const xml = await text(decompressed(PRIMARY, Readable.from(repodataOf([listed]).get(PRIMARY))));
  expect(await readPrimary(inPieces(Buffer.from(xml), 1))).toEqual([listed]);
});

test('only the default streams of modules are seen, and they hide plain packages of their names', () => {
  const stream = (name: string, id: string, rpms: string, requires = 'platform: [el8]') =>
    `---\ndocument: modulemd\ndata:\n  name: ${name}\n  stream: ${id}\n  dependencies:\n  - requires: {${requires}}\n  artifacts:\n    rpms: [${rpms}]\n...\n`;
  const chosen = (name: string, id: string) =>
    `---\ndocument: modulemd-defaults\ndata: {module: ${name}, stream: ${id}}\n...\n`;
  const isShown = moduleFilter([
    stream('tools', '1.10', '"policy-2:5-1.x86_64"') +
      stream('tools', '1.1', '"policy-2:6-1.x86_64"') +
      chosen('tools', '1.10'),
    stream('dbi', '1', '"dbi-0:1-a.x86_64"', 'perl: [5.26]') + stream('dbi', '1', '"dbi-0:1-b.x86_64"', 'perl: [5.30]'),
    chosen('dbi', '1') + chosen('perl', '5.26') + stream('node', '22', '"node-0:22-1.x86_64"'),
  ]);
  const all = ['policy 2:5-1', 'policy 2:6-1', 'policy 3:1-1', 'dbi 1-a', 'dbi 1-b', 'node 22-1', 'node 16-1'];
  expect(all.filter((id) => isShown(header(id)))).toEqual(['policy 2:5-1', 'dbi 1-a', 'node 16-1']);
});
