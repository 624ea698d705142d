import { namedFact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';
import { linesOf } from './text.js';

/** The image that holds the network of the node's pods, so it needs no pull. Undefined without containerd or a pod. */
export const pauseImage: Fact<string | undefined> = namedFact(
  'pause image',
  sh`
    used=$(ctr -n k8s.io containers list 'labels."io.cri-containerd.kind"==sandbox' | while read -r _ image _; do echo "$image"; done)
    images=$(ctr -n k8s.io images list -q)
    grep -Fx -- "$used" <<<"$images" || grep '/pause:' <<<"$images"`,
  ({ stdout }) => linesOf(stdout)[0],
  { codes: 'any', slow: true },
);

/** A process in a pod's own network, found by the pod's cgroup. Undefined if the host shows none. */
export function podProcess(uid: string): Fact<number | undefined> {
  const script = sh`
    files=$(grep -lsE ${`pod${uid.replaceAll('-', '[-_]')}`} /proc/[0-9]*/cgroup)
    for file in $files; do
      process=\${file%/cgroup}
      if [ -e "$process"/ns/net ] && ! [ "$process"/ns/net -ef /proc/self/ns/net ]; then echo "\${process#/proc/}"; break; fi
    done`;
  return namedFact(`process of pod ${uid}`, script, ({ stdout }) => Number(stdout) || undefined);
}
