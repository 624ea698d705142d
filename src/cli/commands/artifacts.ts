import { JSON_VERSION } from '../../report/json-lines.js';
import { table } from '../../report/lines.js';
import { groupBy } from '../../report/words.js';
import { features } from '../../tasks/features.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import type { Invocation } from '../invocation.js';
import { openProject } from '../project.js';

const KINDS = ['repo', 'package', 'image', 'url'];

export default async function artifacts(invocation: Invocation): Promise<ExitCode> {
  const { inventory, flags, terminal } = await openProject(invocation, invocation.args[0]);
  const listed = features.flatMap((feature) => feature.artifacts?.(inventory) ?? []);
  const needed = groupBy(listed, ({ kind, name }) => [kind, name])
    .map(({ first }) => first)
    .sort((left, right) => KINDS.indexOf(left.kind) - KINDS.indexOf(right.kind));

  if (flags.json) terminal.out.json({ version: JSON_VERSION, artifacts: needed });
  else terminal.out.print(table(needed.map(({ kind, name, note = '' }) => [kind, name, note])));
  return EXIT.done;
}
