import type { ExitCode } from '../exit-codes.js';
import type { Invocation } from '../invocation.js';
import up from './up.js';

export default function plan(invocation: Invocation): Promise<ExitCode> {
  return up({ ...invocation, flags: { ...invocation.flags, check: true, diff: true } });
}
