import { type AptLayout, aptRepository, type Deb, sampleDeb } from '../../../lab/apt/deb.js';
import { publishPath } from '../../../lab/publish.js';
import type { LabHost } from './hosts.js';

const STABLE: AptLayout = { suite: 'stable', components: ['main'] };

/**
 * Serves a signed apt repository of stand-ins, whose key is `Release.key` at its URL. Each holds one script that prints
 * its version, and whatever its definition adds.
 */
export async function publishDebs(id: string, packages: Deb[], layout: Partial<AptLayout> = {}) {
  const url = `https://stand-ins.test/${id}`;
  const fullLayout = layout.suite === '/' ? { suite: '/', ...layout } : { ...STABLE, ...layout };
  await publishPath(url, await aptRepository(id, fullLayout, packages.map(sampleDeb)));
  return { url, key: `${url}/Release.key`, ...fullLayout };
}

/** Serves such a repository, and adds it to the hosts' sources. They trust its key already. */
export async function offerDebs(
  hosts: Pick<LabHost, 'write'>[],
  id: string,
  packages: Deb[],
  layout?: Partial<AptLayout>,
) {
  const { url, suite, components = [] } = await publishDebs(id, packages, layout);
  const line = `${['deb', url, suite, ...components].join(' ')}\n`;
  await Promise.all(hosts.map((host) => host.write(`/etc/apt/sources.list.d/${id}.list`, line)));
}
