import { basename } from 'node:path/posix';
import { clusterSpec } from '../../cluster/spec.js';
import { minorOf } from '../../cluster/versions.js';
import type { CheckContext } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { smallFact } from '../../facts/small.js';
import { linesOf } from '../../facts/text.js';
import { isNode } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';

const RUNTIME = ['containerd', 'containerd-shim-runc-v2', 'runc', 'docker', 'dockerd', 'docker-proxy'];
const KUBERNETES = ['kubeadm', 'kubelet', 'kubectl'];

/** The packages install to /usr/bin. These folders come before it in the PATH of provision and of every unit. */
const shadowingPrograms = smallFact(
  'shadowing programs',
  sh`
    for name in ${[...RUNTIME, ...KUBERNETES]}; do
      for path in /usr/{local/sbin,local/bin,sbin}/"$name"; do
        if [ -f "$path" ] && [ -x "$path" ] && [ ! "$path" -ef "/usr/bin/$name" ]; then echo "$path"; fi
      done
    done`,
  ({ stdout }) => linesOf(stdout),
);

const missingTools = namedFact(
  'missing tools',
  sh`for name in losetup mount nsenter cp; do type -P "$name" >/dev/null || echo "$name"; done`,
  ({ stdout }) => linesOf(stdout),
);

/** kubeadm looks for these, and no package that provision installs brings them. */
export async function missingToolProblems({ read }: CheckContext): Promise<string[]> {
  const missing = await read(missingTools);
  return missing.length > 0
    ? [`kubeadm needs ${missing.join(', ')}; install or reinstall util-linux and coreutils`]
    : [];
}

/** Undefined for a program that does not answer as kubectl does. */
function kubectlMinor(path: string): Fact<number | undefined> {
  return namedFact(
    `version of ${path}`,
    sh`${path} version --client -o json`,
    ({ stdout }) => Number(/"gitVersion": *"v1\.(\d+)\./.exec(stdout)?.[1]) || undefined,
    { codes: 'any', slow: true },
  );
}

/** Whether a program from an earlier installation would be run in place of the packaged one. */
export async function programProblems(context: CheckContext): Promise<string[]> {
  const { read, host } = context;
  const matters = async (path: string): Promise<boolean> => {
    if (basename(path) !== 'kubectl') return isNode(host) || RUNTIME.includes(basename(path));
    if (!host.roles.includes('control-plane')) return false;
    // An administrator's own kubectl is common, and one within a minor of the cluster is supported.
    const [minor, { version }] = await Promise.all([read(kubectlMinor(path)), clusterSpec(context)]);
    return minor === undefined || Math.abs(minor - minorOf(version)) > 1;
  };
  const found = await read(shadowingPrograms);
  const verdicts = await Promise.all(found.map(matters));
  const stale = found.filter((_, index) => verdicts[index]);
  if (stale.length === 0) return [];
  const them = stale.length === 1 ? 'it' : 'them';
  return [`${stale.join(', ')} would be run in place of what the packages put in /usr/bin; remove or rename ${them}`];
}
