// Real programs as judges of rendered configuration. Each is downloaded the first time that it is asked for.
import { kubernetesPrograms } from '../../../lab/build/releases.js';
import { runtimeFiles } from '../../../lab/build/runtime.js';
import { debianBase } from '../../../lab/build/debian.js';

export const KUBEADM_VERSIONS = ['1.31.4', '1.32.3', '1.33.4', '1.34.3'];

/** The path of a kubeadm that runs on this machine. */
export const kubeadmProgram = async (version: string) => `${await kubernetesPrograms('node', version)}/kubeadm`;

/** The command that runs containerd 1.x or 2.x on this machine, whose own C library may be too old for it. */
export async function containerdCommand(major: 1 | 2) {
  const [base, files] = await Promise.all([debianBase(), runtimeFiles(major === 1 ? 'trixie' : 'testing')]);
  const libraries = `${base}/usr/lib/x86_64-linux-gnu`;
  return [`${libraries}/ld-linux-x86-64.so.2`, '--library-path', libraries, `${files}/usr/bin/containerd`];
}
