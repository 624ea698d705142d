import pLimit from 'p-limit';
import type { ReportFile } from '../../../cluster/diagnosis.js';
import type { Feature } from '../../../cluster/feature.js';
import type { FleetReader } from '../../../engine/context.js';
import { failureOf } from '../../../engine/errors.js';
import { namedFact, type Fact, type FactOutput } from '../../../engine/fact.js';
import type { Host } from '../../../inventory/model.js';
import { sh } from '../../../ssh/script.js';
import { examinedHosts } from '../hosts.js';
import { hostSecrets } from './known-secrets.js';

const FILE_BYTES = 2 ** 20;
const REPORT_BYTES = 100 * 2 ** 20;
const HOSTS_AT_ONCE = 16;

export interface Collected {
  /** Each file's text by its path in the report. Configs are masked, and the rest is as the hosts gave it. */
  readonly files: ReadonlyMap<string, string>;
  /** The hosts and the files that are missing from it. */
  readonly missing: readonly { readonly host: string; readonly file?: string; readonly reason: string }[];
}

/** The end of the file's text. It is cut on the host, so that a huge log never crosses the network. */
export function textOf({ file, script, mask }: ReportFile, limit: number): Fact<string> {
  const parse = ({ code, stdout, bytes }: FactOutput): string => {
    const isCut = bytes.length > limit;
    if (mask && isCut) throw new Error(`it is larger than ${limit} bytes`);
    // What a failed command printed need not be the config alone, so it cannot be masked as one.
    if (mask) return code === 0 ? mask(stdout) : `(not read: ${stdout.trim().split('\n').at(-1)})\n`;
    // The first line may be the end of a secret, without the name that would give it away.
    return isCut ? `(cut to its last ${limit} bytes)\n${stdout.replace(/^.*\n?/, '')}` : stdout;
  };
  const bounded = sh`set -o pipefail; (set +o pipefail
    ${script}
    ) 2>&1 | tail -c ${limit + 1}`;
  return namedFact(`report file ${file}`, bounded, parse, { codes: 'any', slow: true });
}

export async function collectFiles(fleet: FleetReader, features: readonly Feature[]): Promise<Collected> {
  const wanted = examinedHosts(fleet).map((host) => ({
    host,
    own: features.flatMap(({ reportFiles }) => reportFiles?.(host, fleet.inventory) ?? []),
  }));
  const total = wanted.reduce((sum, { own }) => sum + own.length, 0);
  const limit = Math.min(FILE_BYTES, Math.floor(REPORT_BYTES / total));
  const files = new Map<string, string>();
  const missing: Collected['missing'][number][] = [];

  async function collectFrom(host: Host, own: readonly ReportFile[]): Promise<void> {
    const { read } = fleet.on(host);
    const note = (error: unknown, file?: string): unknown =>
      missing.push({ host: host.name, file, reason: failureOf(error).message });
    try {
      // Nothing is taken from a host whose secrets are not known.
      (await read(hostSecrets)).forEach(fleet.conceal);
    } catch (error) {
      return void note(error);
    }
    const readings = own.map((one) =>
      read(textOf(one, limit)).then(
        (text) => text.trim() && files.set(`hosts/${host.name}/${one.file}`, text),
        (error: unknown) => note(error, one.file),
      ),
    );
    await Promise.all(readings);
  }

  const turn = pLimit(HOSTS_AT_ONCE);
  await Promise.all(wanted.map(({ host, own }) => turn(collectFrom, host, own)));
  return { files, missing };
}
