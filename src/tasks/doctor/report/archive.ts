import { createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { once } from 'node:events';
import { pipeline } from 'node:stream/promises';

/** Writes a new .tgz that only its owner can read. It is packed from memory, so no file of it ever lies anywhere else. */
export async function writeArchive(path: string, files: ReadonlyMap<string, string>): Promise<void> {
  const { Header, Pack, ReadEntry } = await import('tar');
  const output = createWriteStream(path, { flags: 'wx', mode: 0o600 });
  await once(output, 'open');
  const pack = new Pack({ gzip: true, portable: true });
  const mtime = new Date();
  for (const [name, text] of files) {
    const bytes = Buffer.from(text);
    const entry = new ReadEntry(new Header({ path: name, type: 'File', mode: 0o600, size: bytes.length, mtime }));
    entry.end(bytes);
    pack.add(entry);
  }
  try {
    await pipeline(pack.end(), output);
  } catch (error) {
    await rm(path, { force: true });
    throw error;
  }
}
