import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import type { ApplyContext } from '../../engine/context.js';
import { StepError } from '../../engine/errors.js';
import { fact, type Fact } from '../../engine/fact.js';
import type { Resource } from '../../engine/task.js';
import { sh } from '../../ssh/script.js';
import type { Installer } from './installer.js';

const MB = 2 ** 20;
const CHUNK_BYTES = 8 * MB;
const CHUNK_SECONDS = 900;
const BUILDS = '/var/lib/provision/db2-build';

export const buildFolder = ({ fingerprint }: Installer): string => `${BUILDS}/${fingerprint}`;

/** The file gets this name only once its checksum has been seen to match. */
const finalPath = (installer: Installer): string => `${buildFolder(installer)}/installer.tar.gz`;
const partialPath = (installer: Installer): string => `${finalPath(installer)}.part`;

const inMb = (bytes: number): string => `${Math.round(bytes / MB)} MB`;

function fileSize(path: string): Fact<number> {
  return fact(sh`stat -c %s -- ${path}`, ({ stdout }) => Number(stdout));
}

/** The tarball is on the host. It stays there, so that a later build does not send it again. */
export function uploaded(installer: Installer, sha256: string | undefined): Resource {
  return async ({ read }) => {
    const [whole, part] = await Promise.all([
      read(fileSize(finalPath(installer))),
      read(fileSize(partialPath(installer))),
    ]);
    if (whole === installer.size) return [];
    const rest = part > 0 ? `, of which ${inMb(part)} are there` : '';
    return [
      {
        summary: `upload ${installer.path} (${inMb(installer.size)}${rest})`,
        apply: (context) => upload(context, installer, Math.min(part, installer.size), sha256),
      },
    ];
  };
}

async function upload(context: ApplyContext, installer: Installer, sent: number, expected?: string): Promise<void> {
  context.progress('computing the checksum of the installer');
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(installer.path, { highWaterMark: MB })) hash.update(chunk as Buffer);
  const digest = hash.digest('hex');
  if (expected && digest !== expected) {
    const hint = 'Download it again, or correct db2.installerSha256.';
    throw new StepError(`${installer.path} has the SHA-256 ${digest}, not ${expected}`, { hint });
  }

  await context.run(sh`
    install -d -m 700 ${BUILDS} ${buildFolder(installer)}
    find ${BUILDS} -mindepth 1 -maxdepth 1 ! -name ${installer.fingerprint} -exec rm -rf {} +`);
  // What an earlier run left may be damaged, so a resumed upload gets a second try from the start.
  for (const start of new Set([sent, 0])) {
    await sendFrom(context, installer, start);
    const arrived = await context.run(sh`sha256sum <${partialPath(installer)}`, { timeoutSeconds: CHUNK_SECONDS });
    if (!arrived.startsWith(digest)) continue;
    await context.run(sh`sync; mv -fT ${partialPath(installer)} ${finalPath(installer)}`);
    return;
  }
  throw new StepError(`the copy of ${installer.path} on the host has another checksum`, {
    hint: 'The file may have changed while it was sent. Run again.',
  });
}

async function sendFrom({ run, progress }: ApplyContext, installer: Installer, start: number): Promise<void> {
  const part = partialPath(installer);
  let offset = start;
  for await (const chunk of createReadStream(installer.path, { start, highWaterMark: CHUNK_BYTES })) {
    const stdin = chunk as Buffer;
    await run(sh`truncate -s ${offset} ${part}; cat >>${part}`, { stdin, timeoutSeconds: CHUNK_SECONDS });
    offset += stdin.length;
    progress(`uploading the installer: ${inMb(offset)} of ${inMb(installer.size)}`);
  }
}
