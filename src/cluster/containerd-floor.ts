import type { CheckContext } from '../engine/context.js';
import { minorOf } from './versions.js';

/** From this minor on, containerd's project recommends only 2.x. */
const RECOMMENDED_FROM = 36;
/** From this minor on, the kubelet needs a CRI call that containerd 1.x lacks. */
const NEEDED_FROM = 38;

/** Why a kubelet of this version cannot run on this containerd. Where it still can, but should not, this warns. */
export function containerdProblems({ warn }: CheckContext, containerd: string, kubernetes: string): string[] {
  const minor = minorOf(kubernetes);
  if (parseInt(containerd) !== 1 || minor < RECOMMENDED_FROM) return [];
  const wayOut = 'set runtime.containerdVersion to a 2.x version, or upgrade it yourself on an adopted node';
  if (minor >= NEEDED_FROM) return [`Kubernetes 1.${minor} needs containerd 2, not ${containerd}; ${wayOut}`];
  warn(
    `containerd ${containerd} is not recommended for Kubernetes 1.${minor}, and 1.${NEEDED_FROM} needs containerd 2; ${wayOut}`,
  );
  return [];
}
