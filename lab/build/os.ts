import { release } from 'node:os';
import { asset } from '../paths.js';
import { $ } from '../shell.js';
import { cached, contents } from './cache.js';
import { debianBase, debianFiles } from './debian.js';
import { repository, rpms, signingKey } from './rpm.js';

const sample = (name: string, version: string): Promise<string> =>
  rpms('sample', { package_name: name, package_version: version });

const program = async (name: string, version: string, debianName = name): Promise<string> =>
  rpms('program', { package_name: name, package_version: version, tree: await debianFiles([debianName]) });

/** The layers of a bare host's root file system, topmost first: Debian, dressed as EL. */
export async function osLayers(): Promise<string[]> {
  const [base, key, ...installed] = await Promise.all([
    debianBase(),
    signingKey(),
    rpms('base'),
    sample('lab-outdated', '1.0'),
  ]);
  const dressing = await cached(
    'el-layer',
    [contents(asset('os')), base, key, installed],
    (folder) => $`unshare --mount --net ${asset('os', 'build-layer.sh')} ${base} ${folder} ${key} ${installed}`,
  );
  return [`${dressing}/layer`, base];
}

export function baseosRepository(): Promise<string> {
  return repository('baseos', [
    rpms('base'),
    rpms('extras', { kernel: release() }),
    sample('lab-sample', '1.0'),
    sample('lab-sample', '2.0'),
    sample('lab-outdated', '1.0'),
    sample('lab-outdated', '1.1'),
    program('conntrack-tools', '1.4.8', 'conntrack'),
    program('ethtool', '6.14'),
    program('socat', '1.8.0'),
    debianFiles(['chrony']).then((tree) => rpms('chrony', { tree })),
    debianFiles(['keepalived']).then((tree) => rpms('keepalived', { tree })),
  ]);
}
