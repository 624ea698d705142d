// What the output of a failed transaction says beyond dnf's own last lines.

/** The short ids of the keys that rpm refuses as expired. Its verifier before EL10 does not look at the date. */
function expiredKeys(output: string): string[] {
  const patterns = [
    /\b[0-9A-F]{8}([0-9A-F]{8}) invalid: \w+ is not alive/g,
    /([0-9A-F]{8}):\s+The certificate is expired/g,
  ];
  const ids = patterns.flatMap((pattern) => [...output.matchAll(pattern)].map(([, id = '']) => id));
  return [...new Set(ids)];
}

/** Expired keys that rpm holds and a repository offers again. rpm before 6.0 never replaces a key that it has. */
export function replaceableKeys(output: string): string[] {
  return expiredKeys(output).filter((id) => output.includes(`(0x${id}) is already installed`));
}

const UNREGISTERED = /not registered (with an entitlement server|to Red Hat)/;
const LACKS_PACKAGE = /nothing provides|No match for argument|No package .* available|no enabled repo|Requires: /;

/** The cause and the way out, for the failures that dnf does not explain. */
export function adviceFor(output: string): string | undefined {
  const [expired] = expiredKeys(output);
  if (expired) {
    const source = /GPG Keys are configured as: ([^\s,]+)/.exec(output)?.[1] ?? "the repository's gpgkey";
    const rpmName = `gpg-pubkey-${expired.toLowerCase()}`;
    const wayOut = /The certificate is expired|Import of key.s. didn't help/.test(output)
      ? `so has the copy at ${source}. Check this host's clock, and that a mirror is up to date. Once its publisher ` +
        'has prolonged the key, run again. If it has done so elsewhere, as Kubernetes did for its newest minors ' +
        'alone, import that copy with `rpm --import URL`.'
      : `rpm keeps its old copy. Run \`rpm -e ${rpmName}\`, and import the prolonged key with \`rpm --import URL\`.`;
    return `The signing key ${expired} has expired, and ${wayOut}`;
  }
  if (UNREGISTERED.test(output) && LACKS_PACKAGE.test(output)) {
    return "This RHEL host is not registered, so it may lack RHEL's own repositories. Run `subscription-manager register`, or add a mirror of them.";
  }
  return undefined;
}
