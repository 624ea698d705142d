import { repository, rpms } from '../../../lab/build/rpm.js';
import { publishPath } from '../../../lab/publish.js';
import type { LabHost } from './hosts.js';

/** Gives hosts a repository of stand-ins, by name and version. Each holds one script that prints its version. */
export async function offerStandIns(
  hosts: Pick<LabHost, 'write'>[],
  id: string,
  versions: [name: string, version: string][],
) {
  const built = versions.map(([name, version]) => rpms('sample', { package_name: name, package_version: version }));
  const url = `https://stand-ins.test/${id}`;
  await publishPath(url, await repository(id, built));
  const file = `[${id}]\nname=${id}\nbaseurl=${url}\ngpgcheck=0\n`;
  await Promise.all(hosts.map((host) => host.write(`/etc/yum.repos.d/${id}.repo`, file)));
}
