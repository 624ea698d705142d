import type { Secret } from '../inventory/secret.js';
import type { BlobRef } from './contents.js';

export interface Login {
  readonly username?: string;
  readonly password?: Secret;
}

export interface Download {
  readonly url: string;
  /** As messages name it, if even the URL's path may be secret. */
  readonly what?: string;
  /** It is sent only to the URL's own server. A mirror of the inventory can be given as it is. */
  readonly login?: Login;
  /** What it must have. With it, a download resumes, and what an earlier attempt has fetched is not fetched again. */
  readonly sha256?: string;
  /** For metadata that has only another kind of checksum. `algorithm` is as Node names it, such as `sha512`. */
  readonly checksum?: { readonly algorithm: string; readonly hex: string };
  readonly size?: number;
  /** For a server that wants a client certificate, or has a CA of its own. Each is PEM text. */
  readonly tls?: { readonly ca?: string; readonly cert?: string; readonly key?: string };
}

/**
 * Gathers blobs for a new bundle. Only those that the bundle's contents name in the end go into it, so it also serves
 * to read metadata. Calls may be many at once, as it limits the downloads itself. A failure names the URL and the cause.
 */
export interface Collector {
  /** Through the inventory's proxy, trusting its CAs, with retries. */
  fetch(download: Download): Promise<BlobRef>;
  /** Undefined only if the server says that there is no such file. */
  fetchIfThere(download: Download): Promise<BlobRef | undefined>;
  add(bytes: Uint8Array): Promise<BlobRef>;
  /** What was fetched or added, whole or in pieces. */
  bytes(blob: BlobRef): Promise<Buffer>;
  read(blob: BlobRef): AsyncIterable<Uint8Array>;
  /** Tells the user of something that the bundle will lack. */
  warn(message: string): void;
}
