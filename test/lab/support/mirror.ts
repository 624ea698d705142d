import { createReadStream, statSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { join, normalize } from 'node:path';
import { pipeline } from 'node:stream';

/** A file server, for a test's own mirror of what the lab publishes. */
export function serveFolder(folder: string): RequestListener {
  return (request, response) => {
    const file = join(folder, normalize(decodeURIComponent(request.url!)));
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return void response.writeHead(404).end();
    pipeline(createReadStream(file), response, () => undefined);
  };
}
