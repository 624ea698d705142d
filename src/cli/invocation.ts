import type { Option } from 'commander';
import type { ExitCode } from './exit-codes.js';
import type { Flags } from './flags.js';
import type { Terminal } from './terminal.js';

/** What a command is given. `Own` are the flags that only it has. */
export interface Invocation<Own = unknown> {
  readonly name: string;
  readonly args: readonly string[];
  readonly flags: Flags & Own;
  readonly terminal: Terminal;
}

export interface CommandSpec {
  /** The name and the arguments, as commander reads them: `history [FILE] [RUN]`. */
  readonly usage: string;
  readonly summary: string;
  readonly flags: readonly Option[];
  /** Command lines, without the leading `provision`. */
  readonly examples: readonly string[];
  /** Imported only when it is run, which keeps `--help` quick. */
  readonly load: () => Promise<{ default: (invocation: Invocation<never>) => Promise<ExitCode> }>;
}
