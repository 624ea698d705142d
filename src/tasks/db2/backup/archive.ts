// An archive of one database: a gzipped tar file of Db2's image, a description and checksums.
import * as z from 'zod';
import type { Bytes } from '../../../cluster/archives/encryption.js';
import { checkSums, scanTar, type ArchiveSource, type Measured } from '../../../cluster/archives/read.js';
import { ABOUT as ABOUT_CLUSTER, SUMS } from '../../../cluster/backup/format.js';
import { Parameter } from '../../../engine/context.js';
import { fromJson } from '../../../facts/documents.js';

const ABOUT = 'db2-backup.json';
const FORMAT_VERSION = 1;

const description = z.object({
  created: z.iso.datetime(),
  host: z.string().regex(/^[\w.-]+$/),
  database: z.string().regex(/^[A-Z]\w{0,7}$/),
  mode: z.enum(['online', 'offline']),
  /** The name of Db2's backup image. */
  image: z.string().regex(/^\w+\.0\.db2inst1\.[A-Z\d.]+\.\d{14}\.001$/),
  /** The Docker image that took it. */
  container: z.string().regex(/^[\w./:@-]+$/),
});

export type Db2Archive = z.output<typeof description> & Measured;

/** Reads an archive to its end, and throws unless it is whole. */
export async function describeDb2Archive(bytes: Bytes): Promise<Db2Archive> {
  const contents = await scanTar(bytes, { gzip: true, texts: [ABOUT, SUMS] });
  const text = contents.texts.get(ABOUT);
  if (contents.digests.has(ABOUT_CLUSTER)) throw new Error('it is a backup of a cluster, for `provision restore`');
  if (text === undefined) throw new Error(`it has no ${ABOUT}, so provision did not make it`);
  const written = fromJson(`its ${ABOUT}`, text) as { version?: unknown } | null;
  if (typeof written?.version === 'number' && written.version > FORMAT_VERSION) {
    throw new Error(
      `it has format ${written.version}, and this provision reads up to ${FORMAT_VERSION}; use a newer one`,
    );
  }
  const about = description.safeParse(written).data;
  if (!about) throw new Error(`its ${ABOUT} is damaged`);
  checkSums(contents, SUMS, [ABOUT, about.image]);
  return { ...about, size: contents.size, sha256: contents.sha256 };
}

export const db2ToRestore = new Parameter<Db2Archive & ArchiveSource>('db2 restore');
