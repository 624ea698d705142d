import type { Document, Tags } from 'yaml';
import * as z from 'zod';
import { isMapping } from '../../inventory/data.js';
import { InputError, inputError } from '../../inventory/errors.js';
import { YamlData } from '../../inventory/yaml-data.js';
import { yamlDocumentsIn } from '../../inventory/yaml-syntax.js';
import { renderTemplate } from '../../resources/template.js';
import type { Manifest } from './object.js';

const texts = z.record(z.string(), z.string('expected text; put it in quotes')).nullish();
const required = z.string('this is required').min(1, 'this is required');
const shape = z.looseObject(
  {
    apiVersion: required,
    kind: required,
    metadata: z.looseObject(
      { name: required, namespace: z.string().nullish(), labels: texts, annotations: texts },
      'this is required',
    ),
  },
  'expected a Kubernetes object, with apiVersion, kind and metadata',
);
// A Secret's values are checked here, as the API server's error would quote a value of the wrong type.
const secretShape = shape.extend({ data: texts, stringData: texts });
const list = z.object({ kind: z.string().endsWith('List'), items: z.array(z.unknown()) });

/** kubectl reads YAML 1.1 (0644 is octal, `yes` is true), but keeps dates and 12:30 as text. */
function kubectlTags(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === 'string' || !(tag.tag.endsWith(':timestamp') || tag.format === 'TIME'));
}

/**
 * The objects of a YAML or JSON manifest, with lists unpacked. Errors never quote it, as it may hold Secrets. `lenient` is
 * for a text that the cluster has accepted already, such as a chart's with a key written twice.
 */
export function parseManifests(text: string, file: string, { lenient = false } = {}): Manifest[] {
  const { documents, position } = yamlDocumentsIn(text, file, { version: '1.1', customTags: kubectlTags });
  const converter = new YamlData(
    position,
    ({ value }) => value,
    ({ value }) => String(value),
  );
  const objectsIn = ({ contents }: Document.Parsed): Manifest[] => {
    const value = converter.convert(contents);
    const [duplicate] = converter.duplicates;
    if (duplicate && !lenient) throw new InputError([{ ...duplicate, message: 'Map keys must be unique' }]);
    if (value === null) return [];
    return (list.safeParse(value).data?.items ?? [value]).map((item) => {
      const [issue] =
        (isMapping(item) && item['kind'] === 'Secret' ? secretShape : shape).safeParse(item).error?.issues ?? [];
      if (!issue || (lenient && isMapping(item) && isMapping(item['metadata'])))
        return withoutServerFields(item as Manifest);
      throw inputError(
        position(contents?.range[0] ?? 0),
        [issue.path.join('.'), issue.message].filter(Boolean).join(': '),
      );
    });
  };
  return Array.from(documents, objectsIn).flat();
}

const SERVER_FIELDS = ['creationTimestamp', 'generation', 'managedFields', 'resourceVersion', 'selfLink', 'uid'];

/** Manifests are often saved from `kubectl get`, with fields that only the server may set. */
export function withoutServerFields(object: Manifest): Manifest {
  const metadata = Object.entries(object.metadata).filter(([key, value]) => !SERVER_FIELDS.includes(key) && value);
  return { ...object, metadata: Object.fromEntries(metadata) as Manifest['metadata'], status: undefined };
}

/** The objects of a template in templates/addons/. */
export function renderManifests(name: string, values: Readonly<Record<string, unknown>>): Manifest[] {
  const template = `addons/${name}.yaml.ejs`;
  return parseManifests(renderTemplate(template, values), template);
}
