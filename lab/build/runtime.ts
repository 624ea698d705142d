import { debianFiles, type Suite, upstreamVersion } from './debian.js';
import { repository, rpms } from './rpm.js';

/** Debian 13 has containerd 1.7 and Docker 26; Debian testing has containerd 2 and a later Docker. */
export function runtimeFiles(suite: Suite): Promise<string> {
  return debianFiles(['docker.io', 'docker-cli', 'containerd', 'runc'], suite);
}

export function dockerRepository(suites: Suite[]): Promise<string> {
  const pack = async (suite: Suite, name: string, debianName: string): Promise<string> => {
    const tree = await runtimeFiles(suite);
    return rpms(name, { tree, package_version: await upstreamVersion(tree, debianName) });
  };
  return repository(
    'docker',
    suites.flatMap((suite) => [pack(suite, 'containerd', 'containerd'), pack(suite, 'docker', 'docker.io')]),
  );
}
