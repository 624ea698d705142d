// Helm runs on a control plane, as the API may be out of this machine's reach.
import { readFile } from 'node:fs/promises';
import type { Bundle } from '../../../bundle/reader.js';
import { archiveTools } from '../../../cluster/backup/make-archive.js';
import { describeFile } from '../../../cluster/bundled/lacks.js';
import { download, type PinnedUrl } from '../../../cluster/downloads.js';
import type { Source } from '../../../cluster/objects/sources.js';
import type { ApplyContext, CheckContext } from '../../../engine/context.js';
import { Refusal, StepError } from '../../../engine/errors.js';
import { namedFact } from '../../../engine/fact.js';
import type { Change } from '../../../engine/task.js';
import { kernel } from '../../../facts/system.js';
import type { Host, Inventory } from '../../../inventory/model.js';
import { sh } from '../../../ssh/script.js';
import { programSettings } from './settings.js';

const VERSION = 'v4.2.4';
const OWN_COPY = '/usr/local/libexec/provision/helm';
const LARGEST_ARCHIVE_MB = 100;

const release = (platform: string, sha256: string): PinnedUrl => ({
  url: `https://get.helm.sh/helm-${VERSION}-linux-${platform}.tar.gz`,
  sha256,
});

/** By the kernel's name for the machine, with the checksums of Helm's release notes. */
const ARCHIVES: Partial<Record<string, PinnedUrl>> = {
  x86_64: release('amd64', 'c306b46f719b0a4da32d0f78ee21bf90ce8d602f15b22ab753f0674d1670a7f3'),
  aarch64: release('arm64', '564de2191b881e9f71b5606b25345821ea1682f06ab90499d3ab22b530176da1'),
};

export function archiveFor(inventory: Inventory, architecture: string): Source | undefined {
  return inventory.get(programSettings) ?? ARCHIVES[architecture];
}

/** The path of a Helm 4. Another release of the owner's is passed over, and stays as it is. */
export const foundHelm = namedFact(
  'Helm',
  sh`for path in $(type -Pa helm) ${OWN_COPY}; do
      [[ $("$path" version --short 2>/dev/null) != v4.* ]] || { echo "$path"; break; }
    done`,
  ({ stdout }) => stdout.trim() || undefined,
  { slow: true },
);

async function install(context: ApplyContext, via: Host, from: Source): Promise<void> {
  const archive =
    typeof from === 'string' ? await readFile(from) : await download(from, context.inventory, LARGEST_ARCHIVE_MB);
  await context.converge([archiveTools], via);
  const script = sh`# install Helm
    install -d "$(dirname ${OWN_COPY})"
    trap ${`rm -f ${OWN_COPY}.new`} EXIT
    tar -xzO --wildcards '*/helm' >${OWN_COPY}.new
    chmod 755 ${OWN_COPY}.new
    [[ $(${OWN_COPY}.new version --short) = v4.* ]]
    sync ${OWN_COPY}.new; mv -f ${OWN_COPY}.new ${OWN_COPY}`;
  const failure = `${typeof from === 'string' ? from : from.url} holds no Helm 4 that runs on ${via.name}`;
  await context.on(via).run(script, { stdin: archive, failure, timeoutSeconds: 900 });
}

/** Asked only when a release is to change, so that a run with nothing to do starts no Helm. */
export async function helmInstalled(context: CheckContext, via: Host): Promise<Change[]> {
  const { read } = context.on(via);
  const [found, { architecture }] = await Promise.all([read(foundHelm), read(kernel)]);
  if (found) return [];
  const from = archiveFor(context.inventory, architecture);
  if (!from)
    throw new Refusal(`${via.name} has no Helm 4, and provision knows none for ${architecture}`, {
      hint: 'Set addons.helmArchive.',
    });
  const summary = `install Helm from ${typeof from === 'string' ? from : from.url} as ${OWN_COPY}`;
  return [{ summary, apply: (host) => install(host, via, from) }];
}

/** Helm's archive, if the control plane needs one that the bundle lacks. */
export async function helmLackedBy(bundle: Bundle, context: CheckContext, via: Host): Promise<string[]> {
  const { read } = context.on(via);
  const [found, { architecture }] = await Promise.all([read(foundHelm), read(kernel)]);
  const from = archiveFor(context.inventory, architecture);
  return found || typeof from !== 'object' || bundle.file(from) ? [] : [describeFile(from)];
}

export async function helmOn(context: ApplyContext, via: Host): Promise<string> {
  const path = await context.on(via).read(foundHelm);
  if (!path) throw new StepError(`${via.name} has no Helm 4`);
  return path;
}
