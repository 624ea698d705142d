// What the lab serves, and under which real names.
import { readdirSync } from 'node:fs';
import { osRepository } from './apt/os.js';
import type { AptSystem } from './apt/systems.js';
import { dockerAptRepository, kubernetesAptRepository } from './apt/vendors.js';
import { folderImage, imageDefinition } from './build/image.js';
import { kubeadmImage, kubeadmImageNames, kubernetesRepository, minorOf } from './build/kubernetes.js';
import { fileLayer } from './build/layer.js';
import { traefikProgram } from './build/releases.js';
import { baseosRepository, osLayers } from './build/os.js';
import { repository, signingKey } from './build/rpm.js';
import { dockerRepository } from './build/runtime.js';
import { asset } from './paths.js';
import { publishImage, publishPath } from './publish.js';

export const KUBERNETES_VERSIONS = ['1.34.3', '1.33.4'];

const DOCKER = 'https://download.docker.com/linux';

const kubernetesSite = (version: string): string => `https://pkgs.k8s.io/core:/stable:/v${minorOf(version)}`;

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
  const stream = 'https://mirror.stream.centos.org/9-stream';
  await publishPath(`${stream}/BaseOS/x86_64/os`, await baseosRepository(), force);
  // Hosts need neither of these, but `provision bundle` asks for them.
  await publishPath(`${stream}/AppStream/x86_64/os`, await repository('appstream', []), force);
  await publishPath('https://www.centos.org/keys/RPM-GPG-KEY-CentOS-Official', `${await signingKey()}/key.asc`, force);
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

/** Serves the repositories of Debian or Ubuntu hosts. They are built only when such a host is asked for. */
export async function serveAptSystem(system: AptSystem): Promise<void> {
  const serveSuite = async (url: string, suite: string, repository: Promise<string>): Promise<void> =>
    publishPath(`${url}/dists/${suite}`, `${await repository}/dists/${suite}`, false);
  await Promise.all([
    ...system.sources.map((source) => serveSuite(source.url, source.suite, osRepository(system, source))),
    serveSuite(`${DOCKER}/${system.id}`, system.codename, dockerAptRepository(system)),
    signingKey().then((key) => publishPath(`${DOCKER}/${system.id}/gpg`, `${key}/key.asc`, false)),
    ...KUBERNETES_VERSIONS.map(async (version) =>
      publishPath(`${kubernetesSite(version)}/deb`, await kubernetesAptRepository(version), false),
    ),
  ]);
}

/** Serves the packages and images of one Kubernetes release. */
export async function serveKubernetes(version: string, force = false): Promise<void> {
  await publishPath(`${kubernetesSite(version)}/rpm`, await kubernetesRepository(version), force);
  const names = await kubeadmImageNames(version);
  await Promise.all(names.map(async (name) => publishImage(name, await kubeadmImage(name, version), force)));
}

async function serveImage(folder: string, force: boolean): Promise<void> {
  const programs = folder === 'traefik' ? [fileLayer(`${await traefikProgram()}/traefik`, 'usr/local/bin')] : [];
  for (const name of imageDefinition(folder).names)
    await publishImage(name, await folderImage(folder, programs), force);
}
