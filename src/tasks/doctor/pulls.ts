import { usesBundle } from '../../cluster/bundled/version.js';
import { provisionCommand } from '../../cluster/diagnosis.js';
import type { Inventory } from '../../inventory/model.js';
import type { Cure } from './services.js';

interface Reason {
  readonly says: RegExp;
  readonly because: string;
  readonly advice: string;
  /** `up` has a part in the cure, as it writes the node's proxy, mirrors and CAs. */
  readonly byUp?: true;
}

const DISK_IS_FULL: Reason = {
  says: /no space left/i,
  because: 'the disk is full',
  advice: 'Free space for /var/lib/containerd.',
};

const REASONS: readonly Reason[] = [
  DISK_IS_FULL,
  {
    says: /x509|failed to verify certificate/i,
    because: "the registry's certificate is not accepted",
    advice: "Name the registry's or the proxy's CA in mirrors.ca, and run `provision up`.",
    byUp: true,
  },
  {
    says: /toomanyrequests|429 Too Many/i,
    because: 'the registry limits the number of pulls',
    advice: 'Wait, or name a mirror with a login in mirrors.registries and run `provision up`.',
    byUp: true,
  },
  {
    says: /proxyconnect|407 |Proxy Authentication/i,
    because: 'the proxy does not let it through',
    advice: 'Correct `proxy` in the inventory, and run `provision up`.',
    byUp: true,
  },
  {
    says: /no such host|server misbehaving|lookup \S+ on /i,
    because: "the registry's name does not resolve",
    advice:
      "Check the image's name and the host's /etc/resolv.conf. In a closed network, set mirrors.registries or `proxy` and run `provision up`.",
    byUp: true,
  },
  {
    says: /dial tcp|timeout|connection (refused|reset)|no route to host|: 5\d\d /i,
    because: 'the registry does not answer',
    advice:
      'Check the registry, and the way to it. In a closed network, set mirrors.registries or `proxy` and run `provision up`.',
    byUp: true,
  },
  {
    says: /unauthorized|forbidden|denied|no basic auth|authorization failed/i,
    because: 'the registry refuses it',
    advice:
      "Check the image's name. If it is private, give the pod an imagePullSecret, or the mirror its login in mirrors.registries.",
  },
  {
    says: /not ?found|manifest unknown|no match for platform|invalid reference|InvalidImageName/i,
    because: 'there is no such image',
    advice: "Correct the image's name or tag, or push it to the registry or its mirror.",
  },
];

/** Why a pull fails, as far as containerd's words tell, and the way out. */
export function pullCure(inventory: Inventory, host: string | undefined, words: string): Cure & { because?: string } {
  const reason = REASONS.find(({ says }) => says.test(words));
  if (usesBundle(inventory) && reason !== DISK_IS_FULL) {
    const advice =
      '`provision up` puts the images of the bundle back. For any other, add it to bundle.images and make the bundle anew. ' +
      'A pod with the tag latest or `imagePullPolicy: Always` asks the registry even so: give it `IfNotPresent`.';
    return { because: reason?.because, advice, command: host && provisionCommand(inventory, 'up', '--limit', host) };
  }
  if (!reason) return { advice: 'Mend what the message names. The kubelet tries again within five minutes.' };
  const command =
    reason.byUp && host ? provisionCommand(inventory, 'up', '--limit', host, '--allow', 'restart') : undefined;
  return { because: reason.because, advice: `${reason.advice} The kubelet tries again within five minutes.`, command };
}
