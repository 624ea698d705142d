// The lab has only stand-ins for these programs, so their objects are compared with upstream's manifests where at hand.
import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { parseManifests, renderManifests } from '../../../src/cluster/objects/parse.js';

const upstream = (name: string) => new URL(`../../../../shared/upstream/${name}.yaml`, import.meta.url);
const [STORAGE, METRICS] = ['local-path-storage-v0.0.37', 'metrics-server-v0.9.0'].map(upstream);
const read = (url: URL) => parseManifests(readFileSync(url, 'utf8'), 'upstream');
const byName = (objects) => Object.fromEntries(objects.map((one) => [`${one.kind} ${one.metadata.name}`, one]));
const containerOf = (deployment) => deployment.spec.template.spec.containers[0];

/** The timing of probes is ours. */
function dropTiming(deployment) {
  const container = containerOf(deployment);
  delete container.startupProbe;
  for (const probe of ['livenessProbe', 'readinessProbe']) container[probe] = { httpGet: container[probe].httpGet };
  delete deployment.spec.template.spec.tolerations;
}

test.skipIf(!existsSync(METRICS))("metrics-server's objects are upstream's, but for probes and tolerations", () => {
  const theirs = byName(read(METRICS));
  const ours = byName(renderManifests('metrics', { image: containerOf(theirs['Deployment metrics-server']).image }));
  for (const objects of [theirs, ours]) dropTiming(objects['Deployment metrics-server']);
  expect(ours).toEqual(theirs);
});

test.skipIf(!existsSync(STORAGE))("local-path's objects hold all of upstream's, but for its debug output", () => {
  const theirs = byName(read(STORAGE));
  const container = containerOf(theirs['Deployment local-path-provisioner']);
  const helper = parse(theirs['ConfigMap local-path-config'].data['helperPod.yaml']);
  const ours = byName(
    renderManifests('storage', {
      image: container.image,
      helperImage: helper.spec.containers[0].image,
      path: '/opt/local-path-provisioner',
      isDefault: true,
    }),
  );
  container.command = container.command.filter((word) => word !== '--debug');
  for (const objects of [theirs, ours]) {
    dropTiming(objects['Deployment local-path-provisioner']);
    const { data } = objects['ConfigMap local-path-config'];
    for (const name of ['config.json', 'helperPod.yaml']) data[name] = parse(data[name]);
    delete data['helperPod.yaml'].spec.tolerations;
  }
  expect(Object.keys(ours).sort()).toEqual(Object.keys(theirs).sort());
  expect(ours).toMatchObject(theirs);
});
