// Kustomizations are built by the real kustomize or kubectl, where the PATH has one.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { loadManifests } from '../../../src/cluster/objects/sources.js';
import { folderWith, loadAddons, refusal } from './support.js';

const hasBuilder = (process.env['PATH'] ?? '')
  .split(delimiter)
  .some((folder) => ['kustomize', 'kubectl'].some((name) => existsSync(join(folder, name))));

const FILES = {
  'base/kustomization.yaml': 'resources: [map.yaml]',
  'base/map.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: map }\ndata: { a: "012" }',
  "it's $live/kustomization.yml": 'resources: [../base]\nnamePrefix: live-',
  'lost/kustomization.yaml': 'resources: [gone.yaml]',
  'literal/kustomization.yaml': 'secretGenerator: [{ name: a, literals: [pin=hunter2, hunter3] }]',
};

async function objectsIn(...paths: string[]) {
  const folder = folderWith(FILES);
  return loadManifests(
    paths.map((path) => join(folder, path)),
    { inventory: await loadAddons({}) },
  );
}

// Some builds of kubectl first ask the current cluster for its version. With a broken kubeconfig they have none to ask.
beforeEach(() => void vi.stubEnv('KUBECONFIG', join(folderWith({ config: '[' }), 'config')));
afterEach(() => void vi.unstubAllEnvs());

describe.skipIf(!hasBuilder)('a kustomization', { timeout: 60_000 }, () => {
  test.each(["it's $live", "it's $live/kustomization.yml"])('is built: %s', async (path) => {
    expect(await objectsIn(path)).toMatchObject([{ metadata: { name: 'live-map' }, data: { a: '012' } }]);
  });

  test.each([
    [['lost'], /^lost: .* failed: .*gone\.yaml/s],
    [['literal'], /^literal: .* failed: (?!.*hunter).*is not KEY=VALUE$/s],
    [['base', 'base/map.yaml'], /is already defined in base/],
  ])('is refused, with no secret quoted: %j', async (paths, message) => {
    expect((await refusal(objectsIn(...paths))).join('\n')).toMatch(message);
  });
});

test('a folder with kustomizations below it is not applied file by file', async () => {
  expect(await refusal(objectsIn('.'))).toEqual([expect.stringContaining('only if its own folder is listed')]);
});

test('without either program, the refusal names both', async () => {
  vi.stubEnv('PATH', folderWith({}));
  expect(await refusal(objectsIn('base'))).toEqual([expect.stringMatching(/^base: .*needs kustomize or kubectl/)]);
});
