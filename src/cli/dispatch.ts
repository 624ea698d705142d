import { Command, CommanderError } from 'commander';
import { EXIT, type ExitCode } from './exit-codes.js';
import { jsonLinesFlag } from './flags.js';
import type { CommandSpec, Invocation } from './invocation.js';
import { release } from './release.js';
import type { Terminal } from './terminal.js';

const WIND_DOWN_MS = 2000;

const FIRST_STEPS = [
  'init                     write an inventory, with a wizard',
  'plan inventory.yml       see what would change',
  'up inventory.yml         make it so',
  'help up                  the flags of one command',
];

function examples(lines: readonly string[]): string {
  return `\nExamples:\n${lines.map((line) => `  provision ${line}`).join('\n')}`;
}

/** Rejects once a command has had its time to report an interruption and close its connections. */
function overdue(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => {
    signal.addEventListener('abort', () => setTimeout(reject, WIND_DOWN_MS, signal.reason));
  });
}

/** Runs the command that `argv` names. It never throws: every ending is a message and an exit code. */
export async function dispatch(
  specs: readonly CommandSpec[],
  argv: readonly string[],
  terminal: Terminal,
): Promise<ExitCode> {
  let code: ExitCode = EXIT.done;
  let runsSteps = false;

  const program = new Command('provision')
    .description('Turns CentOS-family hosts into a Kubernetes cluster and a Db2 server over SSH, and keeps them so.')
    .version(release())
    .addHelpText('after', examples(FIRST_STEPS))
    .configureHelp({ subcommandTerm: (command) => `${command.name()} ${command.usage().replace(/^\[options] ?/, '')}` })
    .configureOutput({
      writeOut: (text) => terminal.out.stream.write(text),
      writeErr: (text) => terminal.err.line(text.trimEnd()),
    })
    .hook('preSubcommand', (_, command) => {
      runsSteps = command.options.includes(jsonLinesFlag);
    })
    .exitOverride();

  for (const spec of specs) {
    const command = program.command(spec.usage).description(spec.summary).addHelpText('after', examples(spec.examples));
    command.showHelpAfterError(`See: provision ${command.name()} --help`);
    for (const flag of spec.flags) command.addOption(flag);
    command.action(async () => {
      const invocation = { name: command.name(), args: command.args, flags: command.opts(), terminal };
      const running = spec.load().then((module) => module.default(invocation as unknown as Invocation<never>));
      code = await Promise.race([running, overdue(terminal.signal)]);
    });
  }

  try {
    await program.parseAsync(argv, { from: 'user' });
    return code;
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return EXIT.done;
    const { reportError } = await import('./errors.js');
    // A usage error can end the parsing before `--json` is reached.
    const json = argv.slice(0, argv.includes('--') ? argv.indexOf('--') : undefined).includes('--json');
    return reportError(error, terminal, { json, summary: runsSteps });
  }
}
