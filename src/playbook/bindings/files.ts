import { stat } from 'node:fs/promises';
import * as z from 'zod';
import { checkedText, flag, nonEmptyText, text } from '../../inventory/values.js';
import { copy } from '../../resources/copy.js';
import { directory } from '../../resources/directory.js';
import { file } from '../../resources/file.js';
import { localSource } from '../../resources/local-files.js';
import { block, line } from '../../resources/shared-file.js';
import type { Script } from '../../ssh/script.js';
import {
  accountName,
  binding,
  fileMode,
  hostFile,
  hostPath,
  localPath,
  NAMES_A_FOLDER,
  oneOf,
  prepared,
  presence,
  singleLine,
  type Tools,
} from './binding.js';

const attributes = { mode: fileMode.optional(), owner: accountName.optional(), group: accountName.optional() };
const contents = { content: text.optional(), template: nonEmptyText.optional(), secret: flag.optional() };

const validate = checkedText(
  (command) => !/(?<!%)%s/.test(command) && 'put %s where the command takes the file to check',
).optional();

async function validator(command: string | undefined, tools: Tools): Promise<Script | undefined> {
  return command === undefined ? undefined : (await tools.renderScript('validate', command)).script;
}

/** A pipe, such as /dev/stdin, can be read only once and only whole. */
async function isPipe(path: string): Promise<boolean> {
  const stats = await stat(path).catch(() => undefined);
  return stats !== undefined && !stats.isFile() && !stats.isDirectory();
}

const pattern = text.transform((source, context) => {
  try {
    return new RegExp(source);
  } catch (error) {
    context.addIssue({ code: 'custom', message: (error as Error).message });
    return z.NEVER;
  }
});

export const fileBinding = binding({
  subject: 'path',
  reads: ['source', 'template'],
  scripts: ['validate'],
  secrets: ['content'],
  schema: z
    .strictObject({
      path: hostPath,
      ...contents,
      source: localPath.optional(),
      ...attributes,
      validate,
      state: presence,
    })
    .check(oneOf('content', 'template', 'source'))
    .refine(({ path, source, state }) => !path.endsWith('/') || source !== undefined || state === 'absent', {
      path: ['path'],
      error: NAMES_A_FOLDER,
    }),
  async bind({ state, template, source, ...rest }, tools) {
    const spec = { ...rest, validate: await validator(rest.validate, tools) };
    if (state === 'absent') return () => [file({ ...spec, content: null })];
    const local = source === undefined ? undefined : tools.localPath(source);
    if (local !== undefined && !(await isPipe(local))) {
      return prepared(copy({ ...spec, source: local }), tools, 'source', (fleet) => localSource(fleet, local));
    }
    const copied = source === undefined ? undefined : await tools.readFile('source', source);
    const content =
      template === undefined ? (copied ?? spec.content ?? '') : await tools.renderFile('template', template);
    const secret = tools.holdsSecret() || spec.secret;
    return () => [file({ ...spec, content, secret })];
  },
});

export const directoryBinding = binding({
  subject: 'path',
  schema: z.strictObject({ path: hostPath, ...attributes, state: presence }),
  bind: (spec) => () => [directory(spec)],
});

export const blockBinding = binding({
  subject: 'path',
  reads: ['template'],
  scripts: ['validate'],
  secrets: ['content'],
  schema: z
    .strictObject({
      path: hostFile,
      name: singleLine.default('playbook'),
      ...contents,
      comment: singleLine.optional(),
      mode: fileMode.optional(),
      validate,
      state: presence,
    })
    .check(oneOf('content', 'template')),
  async bind({ state, template, ...rest }, tools) {
    const spec = { ...rest, validate: await validator(rest.validate, tools) };
    if (state === 'absent') return () => [block({ ...spec, content: null })];
    const content = template === undefined ? (spec.content ?? '') : await tools.renderFile('template', template);
    const secret = tools.holdsSecret() || spec.secret;
    return () => [block({ ...spec, content, secret })];
  },
});

export const lineBinding = binding({
  subject: 'path',
  scripts: ['validate'],
  secrets: ['line'],
  schema: z
    .strictObject({
      path: hostFile,
      line: singleLine.optional(),
      match: pattern.optional(),
      before: pattern.optional(),
      secret: flag.optional(),
      mode: fileMode.optional(),
      validate,
      state: presence,
    })
    .check(oneOf('line'))
    .refine((spec) => spec.state !== 'absent' || (spec.line ?? spec.match) !== undefined, 'give line or match'),
  async bind(settings, tools) {
    const spec = { ...settings, validate: await validator(settings.validate, tools) };
    const secret = tools.holdsSecret() || spec.secret;
    return () => [line({ ...spec, secret })];
  },
});
