import { access } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import * as z from 'zod';
import { RISKS, task, type Task } from '../../engine/task.js';
import { suggest } from '../../inventory/nearest.js';
import { describeFileError } from '../../inventory/text-file.js';
import { checkedText, choice, flag, integer, nonEmptyText } from '../../inventory/values.js';
import { command, NOT_WITH_READ_ONLY, type CommandOptions } from '../../resources/command.js';
import { builtInTasks } from '../../tasks/features.js';
import { accountName, binding, environment, hostPath } from './binding.js';

export const taskBinding = binding({
  subject: 'name',
  schema: z.strictObject({
    name: checkedText(
      (id) => !builtInTasks.has(id) && `no built-in task is named "${id}"${suggest(id, [...builtInTasks.keys()])}`,
    ),
  }),
  bind: ({ name }) => builtInTasks.get(name) as Task,
});

/** What `register` needs to know of a command. */
export interface CommandTask extends Task {
  readonly command: CommandOptions;
  readonly holdsSecret: boolean;
}

const commandSchema = z
  .strictObject({
    run: nonEmptyText,
    unless: nonEmptyText.optional(),
    creates: hostPath.optional(),
    readOnly: flag.optional(),
    env: environment.optional(),
    cwd: hostPath.optional(),
    user: accountName.optional(),
    timeout: integer(1, 86_400).optional(),
    retries: integer(0, 1000).optional(),
    delay: integer(0, 3600).optional(),
    secret: flag.optional(),
    job: flag.optional(),
    risk: choice(RISKS.filter((risk) => risk !== 'adopt')).optional(),
  })
  .superRefine((settings, context) => {
    const clash = settings.readOnly && NOT_WITH_READ_ONLY.find((key) => settings[key]);
    if (clash) context.addIssue({ code: 'custom', path: ['readOnly'], message: `this cannot go with ${clash}` });
    if (settings.delay !== undefined && settings.retries === undefined) {
      context.addIssue({ code: 'custom', path: ['delay'], message: 'this is the pause between retries; give retries' });
    }
  });

export const commandBinding = binding({
  subject: 'run',
  scripts: ['run', 'unless'],
  secrets: ['env.*'],
  schema: commandSchema,
  async bind({ run, unless, timeout, delay, ...rest }, tools): Promise<CommandTask> {
    const { script, shown } = await tools.renderScript('run', run);
    const guard = unless === undefined ? undefined : await tools.renderScript('unless', unless);
    const [first, ...more] = shown.trim().split('\n');
    const summary = `run ${first}${more.length > 0 ? ' ...' : ''}`;
    const limits = { timeoutSeconds: timeout, delaySeconds: delay };
    const options = { ...rest, ...limits, summary, run: script, unless: guard?.script };
    return {
      ...task('command', summary, () => [command(options)]),
      command: options,
      holdsSecret: tools.holdsSecret(),
    };
  },
});

function isTask(value: unknown): value is Task {
  return typeof (value as Partial<Task> | undefined)?.resources === 'function';
}

export const customBinding = binding({
  subject: 'module',
  reads: ['module'],
  secrets: ['options.*'],
  schema: z.strictObject({ module: nonEmptyText, options: z.record(z.string(), z.unknown()).default({}) }),
  async bind({ module, options }, tools) {
    const file = tools.localPath(module);
    try {
      await access(file);
      const { default: exported } = (await import(pathToFileURL(file).href)) as { default?: unknown };
      // The API is handed in, as a module beside a playbook cannot import a package that is installed globally.
      const made: unknown =
        exported instanceof Function ? await exported.call(undefined, options, await tools.loadApi?.()) : exported;
      if (isTask(made)) return made;
      throw new Error('its default export must be a task, or a function that returns one');
    } catch (error) {
      throw tools.problem('module', `${file}: ${describeFileError(error)}`);
    }
  },
});
