import * as z from 'zod';
import { images } from '../../cluster/feature.js';
import { parseManifests } from '../../cluster/objects/parse.js';
import { imagesOf, podsIn } from '../../cluster/objects/pods.js';
import { bundledContainer } from '../../cluster/bundled/docker.js';
import { InputError } from '../../inventory/errors.js';
import { checkedText, choice, flag, integer, nonEmptyText, oneOrList, text } from '../../inventory/values.js';
import { withChangeOptions } from '../../resources/compose.js';
import { manifest } from '../manifest.js';
import {
  binding,
  exactlyOne,
  hostPath,
  matching,
  presence,
  singleLine,
  textWithoutNul,
  type Tools,
} from './binding.js';

/** Text in one of Docker's short forms, split into the named groups of `pattern` and checked by `parts`. */
function shortForm<T>(pattern: RegExp, form: string, parts: z.ZodType<T, object>): z.ZodType<T> {
  return checkedText((value) => !pattern.test(value) && `expected ${form}`)
    .transform((value): object => ({ ...pattern.exec(value)?.groups }))
    .pipe(parts);
}

const portNumber = text.transform(Number).refine((port) => port >= 1 && port <= 65535, 'a port is from 1 to 65535');

const publishedPort = shortForm(
  /^((?<address>[\d.]+):)?(?<host>\d+):(?<container>\d+)(\/(?<protocol>tcp|udp))?$/,
  '[ADDRESS:]HOST_PORT:CONTAINER_PORT[/udp]',
  z.object({
    address: text.optional(),
    host: portNumber,
    container: portNumber,
    protocol: choice(['tcp', 'udp']).optional(),
  }),
);

const volume = shortForm(
  /^(?<source>\/[^:]*|\w[\w.-]+):(?<target>\/[^:]*)(:(?<access>ro|rw))?$/,
  'PATH_OR_VOLUME:PATH[:ro]',
  z
    .object({ source: singleLine, target: hostPath, access: text.optional() })
    .transform(({ source, target, access }) => ({ source, target, readOnly: access === 'ro' })),
);

export const containerBinding = binding({
  subject: 'name',
  secrets: ['env.*'],
  schema: z
    .strictObject({
      name: matching(/^[a-zA-Z0-9][\w.-]+$/, 'the name of a container'),
      image: matching(/^\w[\w./:@-]*$/, 'the name of an image').optional(),
      state: choice(['running', 'stopped', 'absent']).optional(),
      command: z.array(textWithoutNul).optional(),
      hostname: nonEmptyText.optional(),
      env: z.record(z.string().regex(/^[^\s=#]+$/, 'this is not a variable name'), singleLine).optional(),
      ports: oneOrList(publishedPort).optional(),
      volumes: oneOrList(volume).optional(),
      privileged: flag.optional(),
      memoryMb: integer(6, 2 ** 30).optional(),
      shmMb: integer(1, 2 ** 30).optional(),
      restart: choice(['always', 'unless-stopped', 'on-failure', 'no']).optional(),
      stopSeconds: integer(0, 86_400).optional(),
    })
    .refine((spec) => spec.state === 'absent' || spec.image !== undefined, 'give an image'),
  bind:
    ({ image = '', ...spec }) =>
    () => [bundledContainer({ ...spec, image })],
  artifacts: ({ image, state }) => (image === undefined || state === 'absent' ? [] : images(image)),
});

async function manifestText(
  { source, template, content, objects }: { source?: string; template?: string; content?: string; objects?: unknown },
  tools: Tools,
): Promise<string> {
  if (source !== undefined) return (await tools.readFile('source', source)).toString();
  if (template !== undefined) return tools.renderFile('template', template);
  return content ?? JSON.stringify({ kind: 'List', items: objects });
}

export const manifestBinding = binding({
  subject: 'source',
  reads: ['source', 'template'],
  secrets: ['content', 'objects'],
  schema: z
    .strictObject({
      source: nonEmptyText.optional(),
      template: nonEmptyText.optional(),
      content: text.optional(),
      objects: oneOrList(z.record(z.string(), z.unknown())).optional(),
      wait: flag.optional(),
      state: presence,
    })
    .check(exactlyOne('source', 'template', 'content', 'objects')),
  async bind(settings, tools) {
    const { source, template, objects, wait, state } = settings;
    const path = source ?? template;
    const spec = { content: await manifestText(settings, tools), wait, state };
    try {
      const resource = manifest(spec, path && tools.localPath(path));
      const shown = tools.holdsSecret() ? withChangeOptions({ diff: undefined }, resource) : resource;
      return () => [shown];
    } catch (error) {
      if (path !== undefined || !(error instanceof InputError)) throw error;
      throw tools.problem(objects ? 'objects' : 'content', error.problems.map(({ message }) => message).join('; '));
    }
  },
  async artifacts(settings, tools) {
    if (settings.state === 'absent') return [];
    const objects = parseManifests(
      await manifestText(settings, tools),
      settings.source ?? settings.template ?? 'manifest',
    );
    return images(...imagesOf(podsIn(objects)));
  },
});
