import { isDeepStrictEqual } from 'node:util';
import { task } from '../../engine/task.js';
import { repoFiles } from '../../facts/packages.js';
import { kernel, osRelease } from '../../facts/system.js';
import { isNode } from '../../inventory/model.js';
import { editLines } from '../../resources/file.js';
import { repoPath } from '../../resources/repo.js';
import { mirrorSettings } from '../closed-network/settings.js';
import { isKeptAsFound } from '../kubernetes/adoption.js';
import { hasEnded } from '../os/releases.js';
import { holdsLogin, repairRepos, type Repairs } from './repo-repairs.js';
import { DOCKER_REPO, DOCKER_REPO_FILE, KUBERNETES_REPO } from './repositories.js';

export const VAULT = 'http://vault.centos.org';

/** One repository that is gone fails every dnf command, so this comes before the first of them. */
export const oldRepositories = task('old-repositories', 'Mend repositories that are gone', async (context) => {
  const { read, inventory, host } = context;
  const [files, os, { architecture }, kept] = await Promise.all([
    read(repoFiles),
    read(osRelease),
    read(kernel),
    isKeptAsFound(context),
  ]);
  const url = inventory.get(mirrorSettings).rpm.centosVault ?? VAULT;
  const repairs: Repairs = {
    supersede: kept ? [] : [DOCKER_REPO, KUBERNETES_REPO],
    vault: hasEnded(os) ? { url, altarch: os.major === 7 && architecture !== 'x86_64' } : undefined,
  };
  const replacedAnyway = kept ? [] : [DOCKER_REPO_FILE, ...(isNode(host) ? [KUBERNETES_REPO] : [])].map(repoPath);
  return files
    .filter(
      ({ path, text }) =>
        !replacedAnyway.includes(path) && !isDeepStrictEqual(repairRepos(text.split('\n'), repairs), text.split('\n')),
    )
    .map(({ path, text }) => editLines({ path, hideDiff: holdsLogin(text) }, (lines) => repairRepos(lines, repairs)));
});
