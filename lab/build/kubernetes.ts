import { $ } from '../shell.js';
import { debianFiles } from './debian.js';
import { folderImage, image } from './image.js';
import { fileLayer, sharedLayer } from './layer.js';
import { corednsProgram, kubernetesPrograms } from './releases.js';
import { repository, rpms } from './rpm.js';

export const minorOf = (version: string): string => version.split('.', 2).join('.');

export async function kubernetesRepository(version: string): Promise<string> {
  const [node, client, tree] = await Promise.all([
    kubernetesPrograms('node', version),
    kubernetesPrograms('client', version),
    debianFiles(['containernetworking-plugins']),
  ]);
  return repository(`kubernetes-${version}`, [
    rpms('kubernetes', { package_version: version, node, client }),
    rpms('kubernetes-cni', { tree }),
    rpms('cri-tools', { package_version: `${minorOf(version)}.0` }),
  ]);
}

/** The names of the images that this version of kubeadm pulls. It needs no network to tell. */
export async function kubeadmImageNames(version: string): Promise<string[]> {
  const node = await kubernetesPrograms('node', version);
  return $`${node}/kubeadm config images list --kubernetes-version v${version}`.then(({ stdout }) =>
    stdout.trim().split('\n'),
  );
}

export async function kubeadmImage(name: string, version: string): Promise<string> {
  const program = name.replace(/.*\/|:.*/g, '');
  if (program === 'etcd' || program === 'pause') return folderImage(program);
  if (program === 'coredns') return folderImage(program, [fileLayer(`${await corednsProgram()}/coredns`, 'usr/bin')]);
  const isProxy = program === 'kube-proxy';
  const folder = await kubernetesPrograms(isProxy ? 'node' : 'server', version);
  // conda-forge's builds need the C library's loader, which the busybox layer has.
  const below = [sharedLayer('busybox'), ...(isProxy ? [sharedLayer('network')] : [])];
  return image(program, [...below, fileLayer(`${folder}/${program}`, 'usr/local/bin')], {});
}
