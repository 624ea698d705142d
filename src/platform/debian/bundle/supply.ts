// Installs from a bundle. The host's own sources are neither asked nor changed.
import { OCI_ARCHITECTURES, type BundledPackage, type BundledRepository } from '../../../bundle/contents.js';
import type { Bundle } from '../../../bundle/reader.js';
import { shipping } from '../../../bundle/send.js';
import type { HostWriter } from '../../../engine/context.js';
import { Refusal, StepError } from '../../../engine/errors.js';
import { namedFact, type Fact } from '../../../engine/fact.js';
import { kernel, osRelease } from '../../../facts/system.js';
import { sh } from '../../../ssh/script.js';
import type { Request } from '../../offline/entry.js';
import { resolve } from '../../offline/resolve.js';
import { aptShell } from '../apt.js';
import { adviceForBundled, sourceFaults } from '../failures.js';
import { explained, tryJob } from '../job.js';
import type { Order, Supply } from '../packages.js';
import { debianRelease, systemName } from '../releases.js';
import { transaction } from '../transaction.js';
import { controlsIn, entryOf, RELATIONS, requestFor, type DebEntry } from './control.js';
import { APT_CONFIG, blobsIn, EXCERPT, FOLDER, layOut, type Share } from './layout.js';
import { DPKG_RULES } from './version.js';

interface Bundled extends DebEntry {
  readonly repository: BundledRepository;
  readonly file: BundledPackage;
}

const FORMAT = ['Package', 'Version', 'Architecture', ...RELATIONS].map((name) => `${name}: \${${name}}\\n`).join('');

const knownToDpkg: Fact<DebEntry[]> = namedFact(
  "dependencies of dpkg's packages",
  sh`dpkg-query -W -f ${`${FORMAT}\\n`}`,
  ({ stdout }) => controlsIn(stdout).map(entryOf),
);

async function offeredBy(bundle: Bundle, repository: BundledRepository): Promise<Bundled[]> {
  const excerpt = repository.metadata.find(({ path }) => path === EXCERPT);
  const entries = excerpt ? controlsIn((await bundle.bytes(excerpt)).toString()).map(entryOf) : [];
  return entries.flatMap((entry) => {
    const file = repository.packages.find(({ sha256 }) => sha256 === entry.control['SHA256']);
    return file ? { ...entry, repository, file } : [];
  });
}

/** What the host must be sent. A package that dpkg has not finished is installed anew, with all that it needs. */
function shareOf(offered: readonly Bundled[], known: readonly DebEntry[], order: Order): readonly Bundled[] {
  const { added, again, mayRemove = [], state } = order;
  const isAdded = (name: string): boolean => added.some((one) => one.name === name);
  const exactly = (name: string, version: string): Request => ({
    name,
    label: `${name} ${version}`,
    accepts: (entry) => entry.version === version,
  });
  const redone = [...state.installed.values()].flatMap(({ name, version, unfinished, damaged }): Request[] => {
    if (isAdded(name)) return [];
    const versions = offered.filter((entry) => entry.name === name).map((entry) => entry.version);
    if (unfinished && versions.includes(version)) return [exactly(name, version)];
    if (damaged) return versions.length > 0 || again.includes(name) ? [{ name }] : [];
    return again.includes(name) ? [exactly(name, version)] : [];
  });
  const wanted = [...added.map(requestFor), ...redone];
  const installed = known.filter(
    ({ name, control }) =>
      state.installed.has(name) &&
      ['all', state.architecture].includes(control['Architecture'] ?? '') &&
      !(state.installed.get(name)?.unfinished && isAdded(name)) &&
      !redone.some((one) => one.name === name) &&
      !mayRemove.includes(name),
  );
  const { chosen, missing } = resolve<Bundled>({ rules: DPKG_RULES, offered, installed, wanted });
  if (missing.length > 0) {
    throw new Refusal(`the bundle lacks ${missing.join(', ')}`, {
      hint: 'Make it again from this inventory. `bundle.packages` adds packages to it.',
    });
  }
  const held = chosen.filter(({ name }) => state.held.includes(name) && !order.held?.includes(name));
  if (held.length === 0) return chosen;
  const names = held.map(({ name }) => name).join(' ');
  throw new Refusal(`the install needs a newer ${names}, which is on hold; run \`apt-mark unhold ${names}\``);
}

/** The host's apt checks each index against its key here, and each package against its index later. */
async function readIndexes(
  host: HostWriter,
  shares: readonly Share[],
  architecture: string,
  id: string,
): Promise<void> {
  const script = sh`# check the bundle's signatures
    ${aptShell}
    ${layOut(shares, architecture, `/usr/share/keyrings/${id}-archive-keyring.gpg`)}
    apt-get -c ${APT_CONFIG} -q -o APT::Update::Error-Mode=any update`;
  const failed = await tryJob(host, 'apt-update', script, {});
  if (!failed) return;
  await host.run(sh`rm -rf ${FOLDER}`);
  // apt also reports each form of a list that it has looked for in vain.
  const fault = sourceFaults(failed.log).find(({ cause }) => !cause.startsWith('File not found'));
  if (!fault) throw explained(failed);
  const name = fault.url.replace(/\/$/, '').split('/').at(-1);
  throw new StepError(`apt does not accept the bundle's repository ${name}`, {
    output: fault.cause,
    hint: adviceForBundled(fault),
  });
}

export function bundleSupply(bundle: Bundle): Supply {
  return async ({ read }, order, change) => {
    const [os, { architecture }, known] = await Promise.all([read(osRelease), read(kernel), read(knownToDpkg)]);
    const release = debianRelease(os);
    const name = release ? systemName(release) : os.prettyName;
    const system = bundle.system(name, architecture);
    if (!system) {
      throw new Refusal(`the bundle has no packages for ${name} on ${architecture}`, {
        hint: release && `Make it again with --os ${name}.`,
      });
    }
    const offered = await Promise.all(system.repositories.map((repository) => offeredBy(bundle, repository)));
    const chosen = shareOf(offered.flat(), known, order);
    const shares = system.repositories
      .map((repository) => ({
        repository,
        packages: chosen.filter((one) => one.repository === repository).map(({ file }) => file),
      }))
      .filter(({ packages }) => packages.length > 0);
    const bytes = chosen.reduce((sum, { control }) => sum + Number(control['Installed-Size'] ?? 0) * 1024, 0);
    const asked = [...order.added.map((one) => one.name), ...order.again];

    return shipping(
      bundle,
      { what: 'the packages', blobs: blobsIn(shares), fills: [{ folder: '/usr', bytes }] },
      {
        ...change,
        // A newer C library or systemd may come too, and ask for a reboot.
        packages: [...new Set([...(change.packages ?? []), ...chosen.map((one) => one.name)])],
        async apply(host) {
          await readIndexes(host, shares, OCI_ARCHITECTURES[system.architecture], os.id);
          // The indexes list far more than the pool holds, so apt is left no choice.
          const names = chosen.map((one) => `${one.name}=${one.version}`);
          const pulledIn = chosen.map((one) => one.name).filter((one) => !asked.includes(one));
          const words = ['-c', APT_CONFIG, order.options, '--reinstall', 'install', '--', names];
          await transaction(host, { ...order, words, pulledIn });
          await host.run(sh`rm -rf ${FOLDER}`);
        },
      },
    );
  };
}
