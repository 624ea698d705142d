// What the lab serves, and under which real names.
import { readdirSync } from 'node:fs';
import { folderImage, imageDefinition } from './build/image.js';
import { kubeadmImage, kubeadmImageNames, kubernetesRepository, minorOf } from './build/kubernetes.js';
import { baseosRepository, osLayers } from './build/os.js';
import { signingKey } from './build/rpm.js';
import { dockerRepository } from './build/runtime.js';
import { asset } from './paths.js';
import { publishImage, publishPath } from './publish.js';

export const KUBERNETES_VERSIONS = ['1.34.3', '1.33.4'];

const DOCKER = 'https://download.docker.com/linux';

/** Builds what is missing from the cache, and serves it. A running lab picks it up at once. */
export async function refresh(force = false): Promise<void> {
  await Promise.all([
    osLayers(),
    serveBaseos(force),
    serveRuntime(force),
    ...KUBERNETES_VERSIONS.map((version) => serveKubernetes(version, force)),
    ...readdirSync(asset('images')).map((name) => serveImage(name, force)),
  ]);
}

async function serveBaseos(force: boolean): Promise<void> {
  await publishPath('https://mirror.stream.centos.org/9-stream/BaseOS/x86_64/os', await baseosRepository(), force);
}

async function serveRuntime(force: boolean): Promise<void> {
  const [repository, key] = await Promise.all([dockerRepository(['trixie']), signingKey()]);
  for (const release of ['centos/7', 'centos/8', 'centos/9', 'rhel/8', 'rhel/9']) {
    await publishPath(`${DOCKER}/${release}/x86_64/stable`, repository, force);
  }
  for (const family of ['centos', 'rhel']) await publishPath(`${DOCKER}/${family}/gpg`, `${key}/key.asc`, force);
}

/** For EL10 hosts, Docker's repository also has containerd 2. It is built only when such a host is asked for. */
export async function serveNewRuntime(): Promise<void> {
  const repository = await dockerRepository(['trixie', 'testing']);
  for (const family of ['centos', 'rhel']) await publishPath(`${DOCKER}/${family}/10/x86_64/stable`, repository, false);
}

/** Serves the packages and images of one Kubernetes release. */
export async function serveKubernetes(version: string, force = false): Promise<void> {
  const url = `https://pkgs.k8s.io/core:/stable:/v${minorOf(version)}/rpm`;
  await publishPath(url, await kubernetesRepository(version), force);
  const names = await kubeadmImageNames(version);
  await Promise.all(names.map(async (name) => publishImage(name, await kubeadmImage(name, version), force)));
}

async function serveImage(folder: string, force: boolean): Promise<void> {
  for (const name of imageDefinition(folder).names) await publishImage(name, await folderImage(folder), force);
}
