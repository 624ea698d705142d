// Makes a bundle. It is written in the work folder, and gets its name only when it is whole.
import { setMaxListeners } from 'node:events';
import { open, realpath, rename, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { blobsOf, totalSize, type BlobRef, type Holdings } from '../../bundle/contents.js';
import { CONTENTS_FILE } from '../../bundle/layout.js';
import { Downloads } from '../../bundle/make/downloads.js';
import { Web } from '../../bundle/make/web.js';
import { WorkFolder } from '../../bundle/make/work-folder.js';
import { Bundle } from '../../bundle/reader.js';
import { withBundle } from '../../bundle/settings.js';
import { writeBundle } from '../../bundle/writer.js';
import { routeTo } from '../../cluster/downloads.js';
import { Redactor } from '../../engine/redactor.js';
import { inputError } from '../../inventory/errors.js';
import { resolveSecrets } from '../../inventory/secrets.js';
import { release } from '../../package-root.js';
import { warningLine } from '../../report/problems.js';
import { masked } from '../../run/open-fleet.js';
import { requireWritableFolder } from '../output-folder.js';
import type { Project } from '../project.js';
import { gather } from './gather.js';
import { Progress } from './progress.js';
import type { Making } from './sources.js';
import { targetsOf } from './targets.js';

/** Only a bundle, even a damaged one, is ever replaced. Gives the path behind any link. */
async function checkedOutput(output: string): Promise<string> {
  const path = await realpath(output).catch(() => output);
  const found = await stat(path).catch(() => undefined);
  if (found ? !found.isFile() : path.endsWith('/')) throw inputError({ file: output }, 'this is not a regular file');
  await requireWritableFolder(path);
  if (!found?.size) return path;
  const handle = await open(path);
  const { buffer } = await handle.read(Buffer.alloc(CONTENTS_FILE.length + 1)).finally(() => handle.close());
  if (buffer.toString() === `${CONTENTS_FILE}\0`) return path;
  throw inputError({ file: output }, 'it is not a bundle, and was left as it is; name another file');
}

async function write(
  { downloads, folder }: Making,
  holdings: Holdings,
  progress: Progress,
  signal: AbortSignal,
): Promise<string> {
  const counted = { done: 0, total: totalSize(blobsOf(holdings)) };
  await folder.requireRoom(counted.total);
  progress.line('Writing the bundle');
  progress.follow('written', () => counted);
  async function* read(blob: BlobRef): AsyncGenerator<Uint8Array> {
    for await (const chunk of downloads.read(blob)) {
      signal.throwIfAborted();
      counted.done += chunk.length;
      yield chunk;
    }
  }
  const draft = join(folder.scratch, 'bundle');
  await writeBundle(draft, holdings, release(), read);
  return draft;
}

/** Gives the warnings that it has shown. */
export async function makeBundle(
  opened: Project,
  output: string,
  os: readonly string[] | undefined,
): Promise<string[]> {
  // The inventory may name the very bundle that is being made.
  const inventory = withBundle(opened.inventory, undefined);
  const { terminal } = opened;
  const path = await checkedOutput(output);
  const targets = await targetsOf({ ...opened, inventory }, os);
  await resolveSecrets(inventory, ['proxy', 'mirrors', 'registries']);
  const redactor = new Redactor();
  for (const secret of inventory.secrets) if (secret.resolved) redactor.add(secret.reveal());

  const earlier = await Bundle.open(path).catch(() => undefined);
  const folder = await WorkFolder.open(path);
  const progress = new Progress(terminal.err);
  const warnings = new Set<string>();
  const warn = (message: string): void => {
    const text = redactor.text(message);
    if (!warnings.has(text)) progress.line(warningLine(text));
    warnings.add(text);
  };
  const tell = (text: string): void => progress.line(redactor.text(text));
  const ending = new AbortController();
  const signal = AbortSignal.any([terminal.signal, ending.signal]);
  setMaxListeners(0, signal);
  const web = new Web({ route: (route) => routeTo(inventory, route), signal, tell });
  const downloads = new Downloads({ web, folder, earlier, warn });
  const making = { inventory, web, downloads, folder, tell, warn, conceal: (secret: string) => redactor.add(secret) };
  const { progress: bytes } = downloads;
  progress.follow('downloaded', () => ({ done: bytes.received, total: bytes.received + bytes.waiting }));

  try {
    const draft = await write(making, await gather(making, targets), progress, signal);
    signal.throwIfAborted();
    await rename(draft, path);
  } catch (error) {
    ending.abort();
    await downloads.settled();
    if (await folder.leave()) tell(`The downloads so far are kept in ${folder.path}, for the next attempt.`);
    throw masked(error, redactor);
  } finally {
    progress.stop();
    await web.close();
  }
  await folder.remove();
  return [...warnings];
}
