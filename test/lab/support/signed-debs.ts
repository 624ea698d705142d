import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { aptRepository, type Deb, sampleDeb } from '../../../lab/apt/deb.js';
import { publishPath } from '../../../lab/publish.js';
import { expectOk } from './looks.js';
import { run } from './process.js';
import { scratchFolder } from './scratch.js';

/**
 * Serves a flat repository of stand-ins that was signed in 2022, beside a copy of its key that ran out in 2021.
 * `prolong` has its publisher serve the same key without an end.
 */
export async function publishWithExpiredKey(url: string, packages: Deb[], signing: string[] = []) {
  const folder = join(scratchFolder(), 'repository');
  await cp(await aptRepository('expired', { suite: '/' }, packages.map(sampleDeb)), folder, { recursive: true });
  const script = `set -e
    export GNUPGHOME=$(mktemp -d); trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
    on() { gpg --batch --yes --passphrase '' --faked-system-time "$1T000000" "\${@:2}"; }
    on 20200101 --quick-gen-key publisher rsa2048 sign 1y
    gpg --armor --export >expired.key
    on 20200601 --quick-set-expire "$(gpg --with-colons --list-keys | awk -F: '/^fpr/ { print $10 }')" never
    on 20220101 "$@" --clearsign --output InRelease Release
    gpg --armor --export >prolonged.key
    cp expired.key Release.key; rm Release.gpg`;
  expectOk(await run(['bash', '-c', script, 'sign', ...signing], { cwd: folder }));
  await publishPath(url, folder);
  return { prolong: () => cp(join(folder, 'prolonged.key'), join(folder, 'Release.key')) };
}
