import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import type { Holdings } from '../../../src/bundle/contents.js';
import { parseTarHeader, tarHeader } from '../../../src/bundle/layout.js';
import { fullImageName } from '../../../src/bundle/names.js';
import { Bundle } from '../../../src/bundle/reader.js';
import { writeBundle } from '../../../src/bundle/writer.js';
import { cli, inFolderWith } from '../cli/support.js';
import { hex } from './servers.js';

const TEXTS = ['', 'a chart', 'x'.repeat(512), 'y'.repeat(1500)];
const [empty, chart, block, long] = TEXTS.map((text) => ({ sha256: hex(text), size: text.length }));
const holdings: Holdings = {
  releases: [],
  systems: [],
  images: [],
  files: [empty!, block!, long!, long!].map((blob, index) => ({ url: `https://example.com/${index}`, ...blob })),
  charts: [{ repo: 'https://example.com/charts', chart: 'web', version: '1.0.0', ...chart! }],
};

async function written() {
  inFolderWith();
  await writeBundle('site.bundle', holdings, '1.2.3', ({ sha256 }) => [
    Buffer.from(TEXTS.find((text) => hex(text) === sha256)!),
  ]);
  return readFileSync('site.bundle');
}

const replaced = (bytes: Buffer, from: string, to: string) =>
  Buffer.from(bytes.toString('latin1').replace(from, to), 'latin1');

test('tar reads a bundle, which has each blob once, and the reader finds each in place', async () => {
  await written();
  const blobs = [empty, block, long, chart].map((blob) => `blobs/sha256/${blob!.sha256}`);
  const names = execFileSync('tar', ['-tf', 'site.bundle']).toString().trimEnd().split('\n');
  expect(names).toEqual(['bundle.json', 'oci-layout', 'index.json', ...blobs]);

  const bundle = await Bundle.open('site.bundle');
  await bundle.verify();
  for (const text of TEXTS) expect(String(await bundle.bytes({ sha256: hex(text), size: text.length }))).toBe(text);
  expect(bundle.chart({ repo: 'https://example.com/charts/?token=1', chart: 'web', version: '1.0.0' })).toMatchObject(
    chart!,
  );
  expect(bundle.chart({ repo: 'https://example.com/charts', chart: 'web', version: '1.0.1' })).toBeUndefined();
});

test('a blob of more than 8 GB has one header too', async () => {
  expect(await parseTarHeader(await tarHeader('large', 2 ** 34))).toEqual({ path: 'large', size: 2 ** 34 });
});

test('the writer refuses a blob that has changed', async () => {
  inFolderWith();
  await expect(writeBundle('site.bundle', holdings, '1.2.3', () => [Buffer.from('other')])).rejects.toThrow(
    'has changed',
  );
});

describe('--list refuses', () => {
  test.each<[string, (whole: Buffer) => Buffer | string, string]>([
    ['an empty file', () => '', "is not a bundle of provision's: it is empty"],
    ['a text', () => 'hosts: {}\n', 'it does not start with bundle.json'],
    ['a compressed bundle', (whole) => gzipSync(whole), 'it is compressed'],
    [
      "another program's bundle",
      (whole) => replaced(whole, 'provision-bundle', 'some-other-thing'),
      "another program's",
    ],
    [
      'a newer format',
      (whole) => replaced(whole, '"version": 1', '"version": 2'),
      'has format 2, and this provision reads 1',
    ],
    ['one that is cut in its list', (whole) => whole.subarray(0, 700), 'is damaged: it is cut short'],
    ['one that is cut in a blob', (whole) => whole.subarray(0, -2000), 'is damaged: it is cut short'],
    ['one that lacks its last byte', (whole) => whole.subarray(0, -1), 'is damaged: it is cut short'],
    ['an edited list', (whole) => replaced(whole, '"web"', '"wex"'), 'its list of contents is not as it was written'],
    ['a changed blob', (whole) => replaced(whole, 'a chart', 'a chant'), 'the checksum is wrong for the chart web'],
    [
      'a changed header',
      (whole) => replaced(whole, `/${block!.sha256}`, `/${long!.sha256}`),
      'the file https://example.com/1',
    ],
  ])('%s', async (_, spoil, message) => {
    const whole = await written();
    writeFileSync('bad.bundle', spoil(whole));
    expect(await cli(['bundle', '--list', 'bad.bundle'])).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });

  test('a folder, and a file that is not there', async () => {
    inFolderWith();
    mkdirSync('folder');
    expect((await cli(['bundle', '--list', 'folder'])).stderr).toContain('it is a folder');
    expect((await cli(['bundle', '--list', 'none'])).stderr).toContain('there is no bundle at');
  });
});

test.each([
  ['busybox', 'docker.io/library/busybox:latest'],
  ['docker.io/traefik:v3', 'docker.io/library/traefik:v3'],
  ['index.docker.io/team/app:1', 'docker.io/team/app:1'],
  ['registry.example.com:5000/app', 'registry.example.com:5000/app:latest'],
  ['localhost/app:1', 'localhost/app:1'],
  [`app:1@sha256:${hex('')}`, `docker.io/library/app@sha256:${hex('')}`],
])('%s is kept as %s', (name, full) => {
  expect(fullImageName(name)).toBe(full);
});
