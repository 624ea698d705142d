import { cp, writeFile } from 'node:fs/promises';
import { cached } from '../../../lab/build/cache.js';
import { repository, rpms } from '../../../lab/build/rpm.js';
import { publishPath } from '../../../lab/publish.js';
import { $ } from '../../../lab/shell.js';
import type { LabHost } from './hosts.js';

function advisories(fixes: [name: string, version: string][]) {
  const updates = fixes.map(
    ([name, version], index) => `
      <update type="security" status="final"><id>LAB-${index + 1}</id><title>${name}</title><severity>Important</severity>
        <pkglist><collection><package name="${name}" epoch="0" version="${version}" release="1.el9" arch="noarch">
          <filename>${name}-${version}-1.el9.noarch.rpm</filename>
        </package></collection></pkglist>
      </update>`,
  );
  return `<?xml version="1.0"?><updates>${updates.join('')}</updates>`;
}

/**
 * Gives hosts a repository of stand-ins, by name and version. Each holds one script that prints its version. With
 * `securityFixes`, the repository has an advisory for each of those.
 */
export async function offerStandIns(
  hosts: Pick<LabHost, 'write'>[],
  id: string,
  versions: [name: string, version: string][],
  securityFixes?: [name: string, version: string][],
) {
  const built = versions.map(([name, version]) => rpms('sample', { package_name: name, package_version: version }));
  const url = `https://stand-ins.test/${id}`;
  let folder = await repository(id, built);
  if (securityFixes) {
    const [plain, xml] = [folder, advisories(securityFixes)];
    folder = await cached(`repo-${id}-rated`, [plain, xml], async (copy) => {
      await cp(plain, copy, { recursive: true });
      await writeFile(`${copy}/updateinfo.xml`, xml);
      await $`modifyrepo_c ${copy}/updateinfo.xml ${copy}/repodata`;
    });
  }
  await publishPath(url, folder);
  const file = `[${id}]\nname=${id}\nbaseurl=${url}\ngpgcheck=0\n`;
  await Promise.all(hosts.map((host) => host.write(`/etc/yum.repos.d/${id}.repo`, file)));
}
