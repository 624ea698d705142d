// Installs and removals on a host that has only the bundle.
import type { BlobRef, BundledRepository } from '../../../bundle/contents.js';
import type { Bundle } from '../../../bundle/reader.js';
import { shipping, stagedPath, STAGING } from '../../../bundle/send.js';
import type { CheckContext, HostWriter } from '../../../engine/context.js';
import { Refusal, StepError } from '../../../engine/errors.js';
import type { Write } from '../../../engine/task.js';
import { lines, sh } from '../../../ssh/script.js';
import type { ImageInstall, OsName } from '../../offline/offline.js';
import { Pool } from '../../offline/pool.js';
import type { DnfStep } from '../dnf.js';
import { transaction } from '../transaction.js';
import { keyFiles, localOptions, repoFileScript } from './local-repos.js';
import { requestFor } from './package.js';
import { offersIn, shareOf, type Offer } from './share.js';
import { systemName } from './system.js';
import { rpmRules } from './version.js';
import { repodataOf } from './write-repodata.js';

const FOLDER = `${STAGING}/rpm`;

const repositoriesOf = (offers: readonly Offer[]): BundledRepository[] => [
  ...new Set(offers.map(({ repository }) => repository)),
];

/** The packages and their keys, each with its place in the folder. */
function filesOf(offers: readonly Offer[]): { path: string; blob: BlobRef }[] {
  return repositoriesOf(offers).flatMap((repository) => [
    ...keyFiles(repository),
    ...repository.packages
      .filter(({ path }) => offers.some((offer) => offer.repository === repository && offer.header.path === path))
      .map((blob) => ({ path: `${repository.id}/${blob.path}`, blob })),
  ]);
}

/** The metadata lists only what was sent, so that dnf cannot choose anything else. */
async function layOut({ run }: HostWriter, offers: readonly Offer[]): Promise<void> {
  const repositories = repositoriesOf(offers);
  const folders = repositories.flatMap(({ id }) => [`${FOLDER}/${id}/Packages`, `${FOLDER}/${id}/repodata`]);
  const links = filesOf(offers).map(({ path, blob }) => sh`ln -- ${stagedPath(blob)} ${FOLDER}/${path}`);
  await run(
    lines([
      sh`rm -rf ${FOLDER}; install -d -m 700 ${STAGING} ${FOLDER} ${folders}`,
      repoFileScript(repositories, FOLDER, FOLDER),
      ...links,
    ]),
  );
  const writes = repositories.flatMap((repository) => {
    const listed = offers.filter((offer) => offer.repository === repository).map(({ header }) => header);
    return [...repodataOf(listed)].map(([path, stdin]) => run(sh`cat >${FOLDER}/${repository.id}/${path}`, { stdin }));
  });
  await Promise.all(writes);
}

export async function bundledStep(context: CheckContext, bundle: Bundle, step: DnfStep): Promise<Write> {
  const { verb, packages, unhold, words, note } = step;
  const due = { packages, unhold, reinstall: verb === 'reinstall' };
  const share = verb === 'remove' ? { offers: [] } : await shareOf(context, bundle, due);
  if ('problem' in share) throw new Refusal(share.problem, { hint: share.hint });
  const { offers } = share;

  const upgrades = offers.map(({ name }) => name);
  const change: Write = {
    ...note,
    packages: [...new Set([...(note.packages ?? []), ...upgrades])],
    async apply(host) {
      await layOut(host, offers);
      try {
        await transaction(host, [localOptions(FOLDER, offers.length > 0), words], { isLocal: true });
      } catch (error) {
        // After a lost link dnf is still at work in the folder, which the next run then replaces.
        if (error instanceof StepError) await host.attempt(sh`rm -rf ${FOLDER}`);
        throw error;
      }
      await host.run(sh`rm -rf ${FOLDER}`);
    },
  };
  if (offers.length === 0) return change;
  const bytes = offers.reduce((sum, { header }) => sum + header.installedSize, 0);
  const blobs = filesOf(offers).map(({ blob }) => blob);
  return shipping(bundle, { what: 'the packages', blobs, fills: [{ folder: '/usr', bytes }] }, change);
}

/** What the image has is not known, so it gets all that the bundle has for it, and its own dnf chooses. */
export async function imageInstall(bundle: Bundle, os: OsName, names: readonly string[]): Promise<ImageInstall> {
  const system = bundle.system(systemName(os, true), 'x86_64');
  const [offers, repositories] = [system ? await offersIn(bundle, system) : [], system?.repositories ?? []];
  const isOffered = (name: string): boolean =>
    new Pool(rpmRules, offers).candidates(requestFor({ name }, offers)).length > 0;
  const work = '/var/tmp/provision-bundle';
  return {
    missing: names.filter((name) => !isOffered(name)),
    files: repositories.flatMap((repository) => [
      ...keyFiles(repository),
      ...[...repository.metadata, ...repository.packages].map((blob) => ({
        path: `${repository.id}/${blob.path}`,
        blob,
      })),
    ]),
    install: (folder) =>
      sh`${repoFileScript(repositories, folder, work)} && yum -y ${localOptions(work)} install -- ${names} && rm -rf ${work}`,
  };
}
