// The lab's "internet": one server for every RPM repository, download and image registry, under their real names.
import { appendFileSync, createReadStream, existsSync, readFileSync, statSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { join, normalize } from 'node:path';
import { pipeline } from 'node:stream';
import { createSecureContext } from 'node:tls';
import { type Answer, answerRegistry } from './registry.js';

const state = process.argv[2] ?? '.';

function answer(site: string, path: string): Answer {
  if (path.startsWith('/v2/') && existsSync(join(state, 'images', site))) {
    return answerRegistry(join(state, 'images', site), path);
  }
  const file = join(state, 'www', site, path);
  if (statSync(file, { throwIfNoEntry: false })?.isFile()) return { status: 200, file };
  // The real pkgs.k8s.io is a storage bucket, which does not tell what it lacks.
  return { status: site === 'pkgs.k8s.io' ? 403 : 404 };
}

function serve(request: http.IncomingMessage, response: http.ServerResponse): void {
  try {
    const url = new URL(`http://${request.headers.host}${request.url}`);
    const { status, headers, file, body } = answer(url.hostname, normalize(decodeURIComponent(url.pathname)));
    const entry = [request.socket.remoteAddress, request.method, url.hostname + url.pathname, status];
    appendFileSync(join(state, 'requests.log'), `${entry.join(' ')}\n`);
    const length = file ? statSync(file).size : Buffer.byteLength(body ?? '');
    response.writeHead(status, { ...headers, 'content-length': length });
    if (file && request.method !== 'HEAD')
      pipeline(createReadStream(file, { highWaterMark: 2 ** 20 }), response, () => undefined);
    else response.end(body);
  } catch (error) {
    response.writeHead(400).end(String(error));
  }
}

const SNICallback: https.ServerOptions['SNICallback'] = (site, done) => {
  const file = join(state, 'certs', `${site}.pem`);
  if (!existsSync(file)) return done(new Error(`Nothing is published at ${site}.`));
  done(null, createSecureContext({ key: readFileSync(file), cert: readFileSync(file) }));
};

http.createServer(serve).listen(80, '0.0.0.0');
https.createServer({ SNICallback }, serve).listen(443, '0.0.0.0');
