// What the output of apt says beyond its own last lines.
import { afterWaiting, isLockedOut, LOCK_SECONDS } from './apt.js';

export const PASSING_FAULT =
  /Temporary failure resolving|(Could not|Unable to) connect|Connection (failed|timed out|reset)| (5\d\d|429) {1,2}[A-Z]|Mirror sync in progress|Hash Sum mismatch/;

/** A source that `apt-get update` could not use, and why. */
export interface SourceFault {
  /** After any redirection. */
  readonly url: string;
  readonly cause: string;
}

export function sourceFaults(output: string): SourceFault[] {
  const said = afterWaiting(output);
  const errors = [
    ...said.matchAll(/^Err:\d+ (\S+).*((?:\n[ \t]+.*)*)/gm),
    ...said.matchAll(/^E: Repository '(\S+) .*' (changed its .*)/gm),
  ];
  const causes = errors.map(([, url = '', cause = '']) => [url, cause.replace(/\s+/g, ' ').trim()] as const);
  return [...new Map(causes)].map(([url, cause]) => ({ url, cause }));
}

/** By the path alone, as pkgs.k8s.io redirects to another host and a longer path. */
export function isFaultOf({ url }: SourceFault, uri: string): boolean {
  const plain = (text: string): string => text.replace(/%3a/gi, ':').replace(/\/+$/, '');
  const [, host = '', path = ''] = /^[\w+]+:\/*(?:[^/@]*@)?([^/]*)(.*)/.exec(plain(uri)) ?? [];
  return plain(url).endsWith(host + path) || (path.includes('/core:/') && plain(url).endsWith(path));
}

const REFUSED = /Policy rejected|not considered secure|weak (digest )?algorithm|untrusted public key algorithm/i;
const EXPIRED = /EXPKEYSIG|KEYEXPIRED|Expired on|is not live/;
/** sqv wants the key as it was on the day of the signature, and a renewed copy may have dropped that. */
const UNBOUND = /No binding signature at time/;
const UNKNOWN_KEY = /NO_PUBKEY|Missing key|REVKEYSIG|Failed to parse keyring/;

/** A fresh copy of the key may mend it. Publishers also sign their keys anew when an algorithm is retired. */
export function concernsKey({ cause }: SourceFault): boolean {
  return [REFUSED, EXPIRED, UNBOUND, UNKNOWN_KEY].some((pattern) => pattern.test(cause));
}

/** `key` is where a source of ours has its key from, which has then been fetched anew already. */
export function adviceForSource({ cause }: SourceFault, key: string | undefined): string {
  if (EXPIRED.test(cause) && key) {
    return (
      `The signing key has expired, and so has the copy at ${key}. Check this host's clock, and that a mirror is up ` +
      'to date. Once its publisher has prolonged the key, run again.'
    );
  }
  if (REFUSED.test(cause)) {
    return (
      "This release's apt refuses that kind of signature, and provision never turns the check off. Use a mirror that " +
      'signs the packages itself, or ask the publisher. To accept it on Debian 13, copy ' +
      '/usr/share/apt/default-sequoia.config to /etc/crypto-policies/back-ends/apt-sequoia.config and move its date.'
    );
  }
  if (UNBOUND.test(cause)) {
    return (
      "It was signed before its key was last renewed, which this release's apt does not accept. Its publisher, or a " +
      'mirror, must sign it again.'
    );
  }
  if (EXPIRED.test(cause) || UNKNOWN_KEY.test(cause)) {
    return key
      ? `It is not signed by the key at ${key}. A mirror that signs with a key of its own must serve it there.`
      : "Put the publisher's current key into the file that the source names in Signed-By.";
  }
  if (cause.startsWith('changed its')) return 'If you expect that, run `apt-get update --allow-releaseinfo-change`.';
  if (/is not valid yet/.test(cause)) return "This host's clock is behind. Set it, and run again.";
  if (/certificate/i.test(cause))
    return "If the server's certificate is from a CA of your own, name that in mirrors.ca.";
  return 'Check that the host can reach it, and the proxy and mirrors.deb in the inventory.';
}

export function adviceForBundled(fault: SourceFault): string {
  if ([REFUSED, UNBOUND, /is not valid yet/].some((pattern) => pattern.test(fault.cause)))
    return adviceForSource(fault, undefined);
  if (EXPIRED.test(fault.cause)) return "Its signing key has expired. Check this host's clock, or make a new bundle.";
  return (
    "It is not signed by its key, which for the OS's own is the host's archive keyring. Make the bundle again, and if " +
    'it takes the OS from a mirror that signs anew, name that key as Signed-By in the file of mirrors.deb.os.'
  );
}

/** The cause and the way out, for the failures that apt does not explain. */
export function adviceFor(output: string): string | undefined {
  const said = afterWaiting(output);
  if (isLockedOut(output)) {
    return `Another package manager has held the lock for ${LOCK_SECONDS / 60} minutes. Let it finish, and run again.`;
  }
  if (/remove is disabled/i.test(said)) {
    const names = /^The following packages will be REMOVED:\n((?: .*\n)+)/m.exec(said)?.[1]?.trim().split(/\s+/);
    return `apt would have to remove ${names?.join(', ') ?? 'other packages'} for it, which provision does not do unasked. Remove that first.`;
  }
  if (/Conflicting values set for option/.test(said)) {
    return 'Two entries in /etc/apt name one repository with different options, which stops all of apt. Remove one.';
  }
  if (/held broken packages|Held packages were changed/.test(said)) {
    return 'A hold (`apt-mark showhold`), a pin in /etc/apt/preferences.d or a missing source may be in the way.';
  }
  return undefined;
}
