// Which Db2 a tarball installs. Its top folder does not tell: 11.1, 11.5 and 12.1 all have one named server_dec.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import type * as Tar from 'tar';

const VERSION = /^(\d+(?:\.\d+)+)\s*$/;
/** The last release of Express-C. */
const EXPRESS_C_VERSION = '11.1';

/** The `vrmf` line of the file db2/spec. It may lie anywhere in the tarball, so this can take many seconds. */
function versionInSpec(path: string, folder: string): string | undefined {
  const tar = createRequire(import.meta.url)('tar') as typeof Tar;
  let spec = '';
  tar.list({
    file: path,
    sync: true,
    filter: (name) => name.replace(/^\.\//, '') === `${folder}/db2/spec`,
    onReadEntry: (entry) => entry.on('data', (bytes) => (spec += bytes.toString())),
  });
  return /^vrmf\s*=\s*(\d+(?:\.\d+)+)/m.exec(spec)?.[1];
}

/** Keeps an answer in the user's cache folder. Where that cannot be used, every call computes it. */
function cached(key: string, compute: () => string | undefined): string | undefined {
  const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'provision', 'db2-installers');
  const ignoringErrors = <T>(action: () => T): T | undefined => {
    try {
      return action();
    } catch {
      return undefined;
    }
  };
  const known = ignoringErrors(() => readFileSync(join(folder, key), 'utf8'));
  if (known?.endsWith('\n')) return VERSION.exec(known)?.[1];
  const answer = compute();
  ignoringErrors(() => {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, key), `${answer ?? 'none'}\n`);
  });
  return answer;
}

/** Undefined if neither the tarball nor its name tells. */
export function installerVersion(path: string, folder: string, fingerprint: string): string | undefined {
  return (
    cached(fingerprint, () => versionInSpec(path, folder)) ??
    /^v(\d+(?:\.\d+)+)/.exec(basename(path))?.[1] ??
    (folder === 'expc' ? EXPRESS_C_VERSION : undefined)
  );
}
