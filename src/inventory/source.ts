import type { Located } from './data.js';
import { InputError, type InputProblem, type Position } from './errors.js';
import type { SshSettings } from './model.js';

const MAX_HOSTS = 10_000;

/** An inventory of any format, in the native shape, not yet validated. */
export interface Source extends Located {
  readonly format: 'native' | 'ansible';
  readonly errors: readonly InputProblem[];
  readonly warnings: readonly InputProblem[];
  /** The groups of an Ansible inventory, empty ones too, each with its hosts' names in Ansible's order. */
  readonly groups?: ReadonlyMap<string, readonly string[]>;
  /** Text that came out of a vault. */
  readonly decrypted?: readonly string[];
  /** What Vagrant says about reaching each host. */
  readonly machines?: ReadonlyMap<string, SshSettings>;
}

export function limitHosts(count: number, at: Position): void {
  if (count > MAX_HOSTS) throw new InputError([{ at, message: 'more hosts than the limit of 10,000' }]);
}
