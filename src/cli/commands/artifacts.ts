import type { Artifact } from '../../cluster/feature.js';
import { withoutLogins } from '../../inventory/credentials.js';
import { InputError } from '../../inventory/errors.js';
import { table } from '../../report/lines.js';
import { warningLine } from '../../report/problems.js';
import { groupBy } from '../../report/words.js';
import { features } from '../../tasks/features.js';
import { EXIT, printResult, type ExitCode, type Invocation } from '../invocation.js';
import { openProject, type Project } from '../project.js';

const KINDS = ['repo', 'package', 'image', 'url', 'chart'];

/** The list is often wanted where there is no network, so a manifest that cannot be fetched costs only a warning. */
async function namedInFiles({ inventory, terminal }: Project): Promise<Artifact[]> {
  const read = async (download: boolean): Promise<Artifact[]> =>
    (
      await Promise.all(features.map(async (feature) => (await feature.readFiles?.(inventory, { download })) ?? []))
    ).flat();
  const local = await read(false);
  return read(true).catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
    terminal.err.line(warningLine(`the images of manifests at URLs are left out: ${withoutLogins(error.message)}`));
    return local;
  });
}

export async function artifacts(invocation: Invocation): Promise<ExitCode> {
  const project = await openProject(invocation);
  const listed = [
    ...features.flatMap((feature) => feature.artifacts?.(project.inventory) ?? []),
    ...(await namedInFiles(project)),
  ];
  const needed = groupBy(listed, ({ kind, name }) => [kind, name])
    .map(({ first: { kind, name, note } }) => ({ kind, name, note }))
    .sort((left, right) => KINDS.indexOf(left.kind) - KINDS.indexOf(right.kind));

  printResult(invocation, { artifacts: needed }, table(needed.map(({ kind, name, note = '' }) => [kind, name, note])));
  return EXIT.done;
}
