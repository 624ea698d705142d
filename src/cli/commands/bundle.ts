import { Bundle } from '../../bundle/reader.js';
import { InputError } from '../../inventory/errors.js';
import { resolvePath } from '../../inventory/text-file.js';
import { listingLines, listingOf, summaryLines } from '../bundle/list.js';
import { EXIT, printResult, type ExitCode, type Invocation } from '../invocation.js';

interface BundleFlags {
  readonly output?: string;
  readonly os?: readonly string[];
  readonly list?: string;
}

/** Every digest is checked first, so that this also tells whether a copy has arrived whole. */
async function list(invocation: Invocation, file: string): Promise<ExitCode> {
  if (invocation.args.length > 0) throw new InputError('--list takes the bundle alone, and no inventory');
  const opened = await Bundle.open(resolvePath('.', file));
  await opened.verify();
  const listing = listingOf(opened);
  printResult(invocation, { ok: true, ...listing }, listingLines(listing));
  return EXIT.done;
}

export async function bundle(invocation: Invocation<BundleFlags>): Promise<ExitCode> {
  const { output, os, list: file } = invocation.flags;
  if (file !== undefined) return list(invocation, file);
  if (!output) throw new InputError('give --output FILE to make a bundle, or --list FILE to see what one holds');

  const [{ openProject }, { makeBundle }] = await Promise.all([import('../project.js'), import('../bundle/make.js')]);
  const path = resolvePath('.', output);
  const warnings = await makeBundle(await openProject(invocation), path, os);
  const listing = listingOf(await Bundle.open(path));
  printResult(invocation, { ok: true, ...listing, warnings }, summaryLines(listing));
  return EXIT.done;
}
