import { createHash } from 'node:crypto';
import { readdirSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Downloads } from '../../../src/bundle/make/downloads.js';
import { Images } from '../../../src/bundle/make/images.js';
import { Repository, type Endpoint } from '../../../src/bundle/make/registry.js';
import { Web } from '../../../src/bundle/make/web.js';
import { WorkFolder } from '../../../src/bundle/make/work-folder.js';
import { Secret } from '../../../src/inventory/secret.js';
import { inFolderWith } from '../cli/support.js';
import { hex, sendBytes, serve, Store, type Handler } from './servers.js';

const BYTES = Buffer.from('0123456789'.repeat(100));
const BLOB = { sha256: hex(BYTES), size: BYTES.length };
const LOGIN = { username: 'ci', password: new Secret('hunter22') };
const BASIC = `Basic ${btoa('ci:hunter22')}`;

/** It never waits, and notes how long it would have. */
async function collector() {
  inFolderWith();
  const waits: number[] = [];
  const web = new Web({
    route: () => Promise.resolve(new Agent()),
    signal: new AbortController().signal,
    tell: () => undefined,
    pause: (seconds) => Promise.resolve(waits.push(seconds)),
  });
  onTestFinished(() => web.close());
  const folder = await WorkFolder.open('site.bundle');
  const downloads = new Downloads({ web, folder, warn: () => undefined });
  const images = (endpoint: Endpoint) =>
    new Images(downloads, (name) => new Repository(web, endpoint, name.repository));
  const leave = (bytes: Buffer | string, ending = '.part') =>
    writeFileSync(join(folder.blobs, `sha256-${BLOB.sha256}${ending}`), bytes);
  return { downloads, folder, waits, images, leave };
}

const whole: Handler = (request, response) => sendBytes(request, response, BYTES);

describe('a download', () => {
  test.each<[string, Buffer | string, string, Handler, (string | undefined)[]]>([
    ['goes on from what a killed run has left', BYTES.subarray(0, 400), '.part', whole, ['bytes=400-']],
    ['starts again if that was spoilt', 'x'.repeat(400), '.part', whole, ['bytes=400-', undefined]],
    ['starts again if that is too long', 'x'.repeat(2000), '.part', whole, [undefined]],
    [
      'takes all from a server without ranges',
      BYTES.subarray(0, 400),
      '.part',
      (_, out) => out.end(BYTES),
      ['bytes=400-'],
    ],
    ['asks for nothing if all has arrived', BYTES, '.part', whole, []],
    ['asks for nothing that an earlier run has finished', BYTES, '', whole, []],
    ['does not trust a finished file unread', 'x'.repeat(1000), '', whole, [undefined]],
  ])('%s', async (_, left, ending, handler, ranges) => {
    const [{ downloads, leave }, { url, requests }] = [await collector(), await serve(handler)];
    leave(left, ending);
    expect(await downloads.bytes(await downloads.fetch({ url, ...BLOB }))).toEqual(BYTES);
    expect(requests.map(({ headers }) => headers.range)).toEqual(ranges);
  });

  test('goes on after each early end, however many, as long as it gets further', async () => {
    const { downloads } = await collector();
    const { url, requests } = await serve(({ headers }, response) => {
      const start = Number(/\d+/.exec(headers.range ?? '0')![0]);
      response
        .writeHead(206, { 'content-range': `bytes ${start}-${start + 99}/1000` })
        .end(BYTES.subarray(start, start + 100));
    });
    expect(await downloads.fetch({ url, ...BLOB })).toEqual(BLOB);
    expect(requests).toHaveLength(10);
  });

  test('is tried again after a dropped connection', async () => {
    const { downloads } = await collector();
    const { url, requests } = await serve((request, response) =>
      requests.length < 3 ? request.destroy() : whole(request, response),
    );
    expect(await downloads.fetch({ url })).toEqual(BLOB);
  });

  test('with the wrong checksum is refused and not kept, and its error has no query', async () => {
    const [{ downloads, folder }, { url }] = [await collector(), await serve(whole)];
    await expect(downloads.fetch({ url: `${url}/a?token=1`, sha256: hex('other') })).rejects.toThrow(
      `cannot download ${url}/a: its sha256 checksum is ${BLOB.sha256}, not ${hex('other')}`,
    );
    expect(readdirSync(folder.blobs)).toEqual([]);
    await expect(downloads.fetch({ url, sha256: BLOB.sha256, size: 10 })).rejects.toThrow('more than its 10 bytes');
    await expect(downloads.fetch({ url, sha256: '../x' })).rejects.toThrow('its checksum is not valid');
  });

  test('may have another kind of checksum', async () => {
    const [{ downloads }, { url }] = [await collector(), await serve(whole)];
    const checksum = { algorithm: 'sha512', hex: createHash('sha512').update(BYTES).digest('hex') };
    expect(await downloads.fetch({ url, checksum })).toEqual(BLOB);
    await expect(downloads.fetch({ url, checksum: { ...checksum, hex: '0'.repeat(128) } })).rejects.toThrow('sha512');
  });

  test('is absent only if the server says so', async () => {
    const { downloads } = await collector();
    const { url } = await serve((request, response) => response.writeHead(Number(request.url!.slice(1))).end());
    expect(await downloads.fetchIfThere({ url: `${url}/404` })).toBeUndefined();
    await expect(downloads.fetchIfThere({ url: `${url}/403` })).rejects.toThrow('answered 403');
  });

  test.each<[string | undefined, number[], string]>([
    ['7', [7, 7, 7, 7, 7], 'answered 429, at 6 attempts'],
    [undefined, [1, 2, 4, 8, 16], 'answered 429, at 6 attempts'],
    ['Thu, 01 Jan 2015 00:00:00 GMT', [0, 0, 0, 0, 0], 'answered 429, at 6 attempts'],
    ['21600', [], 'answered 429, and asks to wait for 21600 s'],
  ])('waits as Retry-After: %s asks, but not for ever', async (after, expected, message) => {
    const { downloads, waits } = await collector();
    const { url } = await serve((_, response) => response.writeHead(429, after ? { 'retry-after': after } : {}).end());
    await expect(downloads.fetch({ url })).rejects.toThrow(message);
    expect(waits).toEqual(expected);
  });

  test('keeps its login through a redirect only on the same server, and ends a circle', async () => {
    const [{ downloads }, other] = [await collector(), await serve(whole)];
    const next: Record<string, string> = { '/a': '/b', '/b': other.url, '/circle': '/circle' };
    const own = await serve((request, response) => response.writeHead(307, { location: next[request.url!] }).end());
    expect(await downloads.fetch({ url: `${own.url}/a`, login: LOGIN })).toEqual(BLOB);
    const sent = [...own.requests, ...other.requests].map(({ headers }) => headers.authorization);
    expect(sent).toEqual([BASIC, BASIC, undefined]);
    await expect(downloads.fetch({ url: `${own.url}/circle` })).rejects.toThrow('redirects more than 10 times');
  });

  test('is refused beforehand if the disk cannot hold it twice', async () => {
    const { downloads } = await collector();
    const { blocks, bsize } = statfsSync('.');
    await downloads.requireRoomFor([BLOB]);
    await expect(downloads.requireRoomFor([{ ...BLOB, size: (blocks * bsize) / 2 }])).rejects.toThrow(
      /needs \d+ MB more/,
    );
  });
});

describe('an image', () => {
  test.each(['oci', 'docker'] as const)('keeps its %s index, and only the wanted platforms', async (kind) => {
    const [{ images, downloads }, store] = [await collector(), new Store()];
    const [amd, arm, s390, v3] = ['amd64', 'arm64', 's390x', 'v3'].map((name) =>
      store.image(name, ['base', name], undefined, kind),
    );
    const tuned = { ...v3, platform: { os: 'linux', architecture: 'amd64', variant: 'v3' } };
    const windows = { ...s390, platform: { os: 'windows', architecture: 'amd64' } };
    const index = store.index([windows, tuned, s390!, arm!, amd!], 'app/manifests/1', kind);
    const { url, requests } = await serve(store.answer);

    const { image, fetchLayers } = await images({ url }).find('example.com/app:1', ['x86_64', 'aarch64']);
    await fetchLayers();
    expect(image.root).toEqual({ mediaType: index.mediaType, sha256: index.digest.slice(7), size: index.size });
    expect(image.platforms.map(({ manifest }) => `sha256:${manifest.sha256}`)).toEqual([amd!.digest, arm!.digest]);
    expect(String(await downloads.bytes(image.platforms[1]!.layers[1]!))).toBe('arm64');
    expect(image.wrapper?.mediaType).toBe(kind === 'oci' ? undefined : 'application/vnd.oci.image.index.v1+json');
    const asked = (text: string) => requests.filter(({ path }) => path.includes(hex(text))).length;
    expect(['base', 'amd64', 's390x', 'v3'].map(asked)).toEqual([1, 1, 0, 0]);
  });

  test('is found in an index within an index, and by its config where there is none', async () => {
    const [{ images }, store] = [await collector(), new Store()];
    const inner = store.index([store.image('arm64', ['a'], 'app/manifests/arm')]);
    store.index([inner], 'app/manifests/1');
    const from = images(await serve(store.answer));
    const { image } = await from.find('example.com/app:1', ['aarch64']);
    expect(image.platforms[0]?.indexes).toMatchObject([{ sha256: inner.digest.slice(7) }]);
    const single = await from.find('example.com/app:arm', ['x86_64', 'aarch64']);
    expect(single.image.platforms.map(({ architecture }) => architecture)).toEqual(['aarch64']);
  });

  test('is refused if its manifest or a layer is not what its digest says', async () => {
    const [{ images }, store] = [await collector(), new Store()];
    const [good, other] = [store.image('amd64', ['layer']), store.image('amd64', ['other'])];
    store.contents.set(other.digest, store.contents.get(good.digest)!);
    store.contents.set(`sha256:${hex('layer')}`, Buffer.from('loyer'));
    const from = images(await serve(store.answer));
    await expect(from.find(`example.com/app@${other.digest}`, ['x86_64'])).rejects.toThrow(`not ${other.digest}`);
    const found = await from.find(`example.com/app@${good.digest}`, ['x86_64']);
    await expect(found.fetchLayers()).rejects.toThrow(`its sha256 checksum is ${hex('loyer')}`);
  });

  test('gets a new token when one runs out, and the store of its layers sees neither token nor login', async () => {
    const [{ images }, store] = [await collector(), new Store()];
    store.image('amd64', ['layer'], 'team/app/manifests/1');
    let valid = 1;
    const storage = await serve(store.answer);
    const auth = await serve(({ headers }, response) =>
      headers.authorization === BASIC
        ? response.end(JSON.stringify({ access_token: `t${valid}` }))
        : response.writeHead(401).end(),
    );
    const registry = await serve((request, response) => {
      const challenge = `Bearer realm="${auth.url}/token",service="lab, inc",scope="repository:team/app:pull"`;
      if (request.headers.authorization !== `Bearer t${valid}`)
        return response.writeHead(401, { 'www-authenticate': challenge }).end();
      if (request.url!.includes('/manifests/')) return store.answer(request, response);
      return response.writeHead(307, { location: storage.url + request.url! }).end();
    });

    const found = await images({ url: registry.url, ...LOGIN }).find('example.com/team/app:1', ['x86_64']);
    expect(auth.requests.map(({ path }) => path)).toEqual([
      '/token?service=lab%2C+inc&scope=repository%3Ateam%2Fapp%3Apull',
    ]);
    valid = 2;
    await found.fetchLayers();
    expect(auth.requests).toHaveLength(2);
    expect(storage.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);

    const wrong = images({ url: registry.url, username: 'ci', password: new Secret('wrong') });
    await expect(wrong.find('example.com/team/app:1', ['x86_64'])).rejects.toThrow(
      '401; check the login in `registries`',
    );
  });

  test('is asked for again with the login if the registry wants Basic', async () => {
    const [{ images }, store] = [await collector(), new Store()];
    store.image('amd64', ['layer'], 'app/manifests/1');
    const { url, requests } = await serve((request, response) =>
      request.headers.authorization === BASIC
        ? store.answer(request, response)
        : response.writeHead(401, { 'www-authenticate': 'Basic realm="x"' }).end(),
    );
    await images({ url, ...LOGIN }).find('example.com/app:1', ['x86_64']);
    expect(requests.map(({ headers }) => headers.authorization)).toEqual([undefined, BASIC, BASIC]);
    await expect(images({ url }).find('example.com/app:1', ['x86_64'])).rejects.toThrow(
      'if it is private, give a login',
    );
  });

  test('does not send its login where a server behind a redirect says', async () => {
    const { images } = await collector();
    const auth = await serve((_, response) => response.end('{"token":"t"}'));
    const other = await serve((_, response) =>
      response.writeHead(401, { 'www-authenticate': `Bearer realm="${auth.url}"` }).end(),
    );
    const { url } = await serve((_, response) => response.writeHead(302, { location: other.url }).end());
    await expect(images({ url, ...LOGIN }).find('example.com/app:1', ['x86_64'])).rejects.toThrow('answered 401');
    expect([...auth.requests, ...other.requests].map(({ headers }) => headers.authorization)).toEqual([
      undefined,
      undefined,
      'Bearer t',
    ]);
  });
});
