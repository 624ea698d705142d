import type { HostWriter } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { sh } from '../../ssh/script.js';
import { aptShell, updateLists } from './apt.js';
import { adviceForSource, concernsKey, isFaultOf, PASSING_FAULT, sourceFaults, type SourceFault } from './failures.js';
import { explained, tryJob } from './job.js';
import { fetchKey, KEY_FIELD, type Key } from './keys.js';
import { sourceFiles, sourcesIn, type Source } from './sources.js';
import type { Vendor } from './vendors.js';

/** Undefined for a source that provision did not write. */
function keyOf(sources: readonly Source[], fault: SourceFault): Key | undefined {
  const fields = sources.find(({ uris }) => uris.some((uri) => isFaultOf(fault, uri)))?.fields;
  const [url, path] = [fields?.[KEY_FIELD.toLowerCase()], fields?.['signed-by']];
  return url && path ? { url, path } : undefined;
}

async function update(host: HostWriter, needed: readonly Vendor[]): Promise<SourceFault[]> {
  // Only a source that is needed is worth waiting for.
  const urls = needed.map(({ layout }) => layout.source.replace(/\$$/, '')).join('|');
  const on = new RegExp(`(?<=^Err:\\d+ \\S*(${urls}) .*\\n.*)(${PASSING_FAULT.source})`, 'm');
  const retry = needed.length > 0 ? { on, seconds: 120 } : undefined;
  const failed = await tryJob(host, 'apt-update', sh`${aptShell}; ${updateLists}`, { retry });
  const faults = sourceFaults(failed?.log ?? '');
  if (failed && faults.length === 0) throw explained(failed);
  return faults;
}

/**
 * Brings apt's lists up to date, and fetches a key of ours anew if apt has trouble with it. Only a fault of a needed
 * source stops the step, as apt can install from the others. The rest are returned, as sentences for a later failure.
 */
export async function refreshLists(host: HostWriter, needed: readonly Vendor[]): Promise<string[]> {
  let faults = await update(host, needed);
  if (faults.length === 0) return [];
  const sources = (await host.read(sourceFiles)).flatMap(sourcesIn);
  // Where provision has a source of its own, an owner's second entry for the same packages may well be dead.
  const isNeeded = (fault: SourceFault): boolean =>
    needed.some(({ id, layout }) => {
      const own = sources.find(
        ({ path, fields }) => path.endsWith(`/${id}.sources`) && fields[KEY_FIELD.toLowerCase()],
      );
      return own ? own.uris.some((uri) => isFaultOf(fault, uri)) : layout.test(fault.url);
    });
  let isRenewed = false;
  for (const fault of faults.filter(concernsKey)) {
    const key = keyOf(sources, fault);
    try {
      if (key && (await fetchKey(host, key))) isRenewed = true;
    } catch (error) {
      if (isNeeded(fault) || !(error instanceof StepError)) throw error;
    }
  }
  if (isRenewed) faults = await update(host, needed);

  const fatal = faults.find(isNeeded);
  const advice = (fault: SourceFault): string => adviceForSource(fault, keyOf(sources, fault)?.url);
  if (fatal) throw new StepError(`apt cannot use ${fatal.url}`, { output: fatal.cause, hint: advice(fatal) });
  return faults.map((fault) => `apt could not use ${fault.url} (${fault.cause}). ${advice(fault)}`);
}
