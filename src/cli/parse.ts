import { Command, CommanderError, Help, type Option } from 'commander';
import { jsonLinesFlag } from './flags.js';
import type { ExitCode, Invocation } from './invocation.js';

export interface CommandSpec {
  /** The name and the arguments, as commander reads them: `history [FILE] [RUN]`. A name may be two words: `db2 backup`. */
  readonly usage: string;
  readonly summary: string;
  readonly flags: readonly Option[];
  /** Command lines, without the leading `provision`. */
  readonly examples: readonly string[];
  /** Imported only when it is run, which keeps `--help` quick. */
  readonly load: () => Promise<(invocation: Invocation<never>) => Promise<ExitCode>>;
}

/** `steps` is JSON Lines that end with a summary, whatever happens. */
export type Format = 'text' | 'json' | 'steps';

export type Request =
  | { readonly kind: 'help'; readonly text: string }
  | { readonly kind: 'version' }
  | { readonly kind: 'misuse'; readonly text: string; readonly format: Format }
  | ({ readonly kind: 'command'; readonly format: Format } & Pick<CommandSpec, 'load'> & Omit<Invocation, 'terminal'>);

const FIRST_STEPS = [
  'init                     write an inventory, with a wizard',
  'plan inventory.yml       see what would change',
  'up inventory.yml         make it so',
  'help up                  the flags of one command',
];

function examples(lines: readonly string[]): string {
  return `\nExamples:\n${lines.map((line) => `  provision ${line}`).join('\n')}`;
}

/** Such as `db2 backup`. */
function fullName(command: Command): string {
  return command.parent?.parent ? `${command.parent.name()} ${command.name()}` : command.name();
}

/** Works out what a command line asks for. It prints nothing and runs nothing. */
export function parse(specs: readonly CommandSpec[], argv: readonly string[]): Request {
  let request: Request = { kind: 'version' };
  let text = '';
  let jsonFormat: Format = 'json';
  // `--json` is looked for in argv itself, as a usage error can end the parsing before it is reached.
  const json = argv.slice(0, argv.includes('--') ? argv.indexOf('--') : undefined).includes('--json');
  const format = (): Format => (json ? jsonFormat : 'text');

  const noteFormat = (_: Command, command: Command): void => {
    if (command.options.includes(jsonLinesFlag)) jsonFormat = 'steps';
  };

  const program = new Command('provision')
    .description(
      'Turns CentOS-family, Debian and Ubuntu hosts into a Kubernetes cluster and a Db2 server over SSH, and keeps them so.',
    )
    // Commander only spots the flag. The version is read from package.json when it is asked for.
    .version('.', '-V, --version', 'print the version')
    .addHelpText('after', examples(FIRST_STEPS))
    .configureHelp({
      subcommandTerm: (command) => `${fullName(command)} ${command.usage().replace(/^\[options] ?/, '')}`,
      visibleCommands: (parent) =>
        new Help()
          .visibleCommands(parent)
          .flatMap((command) => (command.commands.length > 0 ? command.commands : command)),
    })
    .configureOutput({ writeOut: (more) => (text += more), writeErr: (more) => (text += more) })
    .hook('preSubcommand', noteFormat)
    .exitOverride();

  const groupNamed = (name: string): Command =>
    program.commands.find((command) => command.name() === name) ??
    program.command(name).hook('preSubcommand', noteFormat);

  for (const { usage, summary, flags, load, ...spec } of specs) {
    const [, family, own = usage] = /^(\w+) ([a-z].*)/.exec(usage) ?? [];
    const command = (family ? groupNamed(family) : program).command(own).description(summary);
    // Only a command that is named gets its flags, as setting up those of every command would slow `--help`.
    if (!argv.includes(command.name())) continue;
    command.addHelpText('after', examples(spec.examples));
    command.showHelpAfterError(`See: provision ${fullName(command)} --help`);
    for (const flag of flags) command.addOption(flag);
    command.action(() => {
      const { args } = command;
      request = { kind: 'command', name: fullName(command), args, flags: command.opts(), load, format: format() };
    });
  }

  try {
    program.parse(argv, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.code === 'commander.version') return { kind: 'version' };
    text = text.trimEnd();
    return error.exitCode === 0 ? { kind: 'help', text } : { kind: 'misuse', text, format: format() };
  }
  return request;
}
