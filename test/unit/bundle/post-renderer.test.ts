// The awk script that Helm runs must agree with what provision does to its own objects.
import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { withoutPulls } from '../../../src/cluster/objects/pods.js';
import { packagePath } from '../../../src/package-root.js';

const objectsIn = (text: string) => parseAllDocuments(text).map((document) => document.toJS());
const rendered = (input: string) =>
  objectsIn(execFileSync('awk', ['-f', packagePath('templates/helm/no-pulls.awk')], { input }).toString());

const IMAGES = [
  'app',
  'app:latest',
  'app:1',
  'host:5000/app',
  'host:5000/app:1',
  'app@sha256:ab',
  'app:latest@sha256:ab',
];
const containers = IMAGES.flatMap((image) =>
  [undefined, 'Always', 'Never', ''].flatMap((imagePullPolicy) => [
    { image, imagePullPolicy, env: [{ name: 'image', value: 'x' }], args: ['image: other\nmore\n'] },
    { name: 'a', imagePullPolicy, ports: [{ containerPort: 80 }], image },
  ]),
);
const objects = [
  { kind: 'Pod', spec: { initContainers: containers, containers, volumes: [{ name: 'v', image: 'app' }] } },
  { kind: 'Operator', spec: { image: 'app', pods: [{ containers: [{ image: 'app' }], image: 'app' }] } },
  { kind: 'Pod', spec: { containers: [{ name: 'last', image: 'app' }] } },
];

test.each([{}, { indentSeq: false }, { indent: 4 }, { defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'PLAIN' }])(
  'sets the policy of the containers that would pull, in the style %j',
  (style) => {
    const text = objects.map((one) => stringify(one, { aliasDuplicateObjects: false, ...style })).join('---\n');
    // An empty policy is filled in whatever the tag, which comes to the same.
    const expected = withoutPulls(objectsIn(text.replaceAll('Policy: ""', 'Policy: IfNotPresent')), () => true);
    expect(expected).not.toEqual(objectsIn(text));
    expect(rendered(text)).toEqual(expected);
  },
);

test('knows comments, and Always in a list on one line', () => {
  const text = `containers: # all\n# one\n- image: app # old\n\n  name: a\nother: { containers: [{ "imagePullPolicy": "Always" }] }\n`;
  expect(rendered(text)).toEqual([
    {
      containers: [{ image: 'app', name: 'a', imagePullPolicy: 'IfNotPresent' }],
      other: { containers: [{ imagePullPolicy: 'IfNotPresent' }] },
    },
  ]);
});
