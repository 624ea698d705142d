// Takes an archive from this machine to a host, without its encryption.
import { dirname } from 'node:path/posix';
import { StepError } from '../../engine/errors.js';
import { inMb, partialPath, streamTo, type StreamHost } from '../../engine/transfer.js';
import { sh } from '../../ssh/script.js';
import { plainBytes, type ArchiveSource, type Measured } from './read.js';

const SPARE_BYTES = 2 ** 26;

/**
 * `remote` lies in a folder that only root can write to, which is made if it is missing. It appears only if it has the
 * checksum that the archive had when it was inspected, and a transfer that was cut goes on where it stopped. The disk
 * must also have `moreBytes` free, as for unpacking it.
 */
export async function sendArchive(
  host: StreamHost,
  archive: ArchiveSource & Measured,
  remote: string,
  moreBytes = 0,
): Promise<void> {
  const folder = dirname(remote);
  const room = sh`umask 077; mkdir -p -- ${folder}; rm -f -- ${remote}
    kept=$(stat -c %s -- ${partialPath(remote)} 2>/dev/null) || kept=0
    echo $(($(stat -f -c '%a * %S' -- ${folder}) + kept))`;
  const [free, needed] = [Number(await host.run(room)), archive.size + moreBytes + SPARE_BYTES];
  if (free < needed) {
    const message = `the archive needs ${inMb(needed)} in ${folder}, which has ${inMb(free)} free`;
    throw new StepError(message, { hint: 'Make room there, and run again.' });
  }
  await streamTo(host, { ...archive, path: archive.file, open: () => plainBytes(archive) }, remote);
}
