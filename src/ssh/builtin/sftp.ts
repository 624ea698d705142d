import type { Writable } from 'node:stream';
import { promisify } from 'node:util';
import { NodeSSH } from 'node-ssh';
import type { Client } from 'ssh2';
import type { Sftp } from '../connection.js';

/** A ForceCommand can run in place of the SFTP server, and never answer. */
const START_SECONDS = 10;
const WRITE_SECONDS = 900;
/** The flags SSH_FXF_WRITE and SSH_FXF_APPEND. With the second, the server does not seek, which a pipe cannot do. */
const APPEND = 0x2 | 0x4;
/** Every SFTP server must accept the first in one request. Larger ones cost both ends less. */
const REQUEST_BYTES = { least: 31 * 1024, most: 128 * 1024 };
/** More than OpenSSH's window of 2 MB, so that a distant host is never left waiting. */
const BYTES_IN_FLIGHT = 3 * 2 ** 20;

/** Starts SFTP on a connection that has logged in. `ended` resolves when that connection is over. */
export async function openSftp(connection: Client, socket: Writable, ended: Promise<Error>): Promise<Sftp> {
  const within = <T>(seconds: number, over: Promise<Error>, work: Promise<T>): Promise<T> =>
    new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error(`no answer within ${seconds} s`)), seconds * 1000).unref();
      void over.then(reject);
      void work.then(resolve, reject).finally(() => clearTimeout(timer));
    });

  const session = await within(START_SECONDS, ended, Object.assign(new NodeSSH(), { connection }).requestSFTP());
  // ssh2 never answers a request on a session that has ended, and an error without a listener would end the process.
  const over = new Promise<Error>((resolve) => {
    session.on('error', resolve).on('end', () => resolve(new Error('the SFTP server ended')));
    void ended.then(resolve);
  });
  const open = promisify<string, number, Buffer>(session.open.bind(session));
  const write = promisify(session.write.bind(session));
  const close = promisify(session.close.bind(session));

  // ssh2 splits a request that is too large for the server, and would send its end after later requests.
  const { _maxWriteLen: accepted = REQUEST_BYTES.least } = session as { _maxWriteLen?: number };
  const step = Math.min(accepted, REQUEST_BYTES.most);
  const answer = <T>(work: Promise<T>): Promise<T> => within(WRITE_SECONDS, over, work);

  function send(handle: Buffer, bytes: Buffer, position: number): Promise<unknown> {
    const writes = [];
    // One system call then carries many packets.
    socket.cork();
    try {
      for (let at = 0; at < bytes.length; at += step) {
        writes.push(write(handle, bytes, at, Math.min(step, bytes.length - at), position + at));
      }
    } finally {
      socket.uncork();
    }
    return Promise.all(writes);
  }

  async function append(path: string, chunks: AsyncIterable<Uint8Array>): Promise<void> {
    const handle = await answer(open(path, APPEND));
    const flying: { start: number; written: Promise<unknown> }[] = [];
    let position = 0;
    for await (const { buffer, byteOffset, length } of chunks) {
      const written = send(handle, Buffer.from(buffer, byteOffset, length), position);
      // Its failure is heard at its turn.
      written.catch(() => undefined);
      flying.push({ start: position, written });
      position += length;
      for (; flying[0] && position - flying[0].start >= BYTES_IN_FLIGHT; flying.shift())
        await answer(flying[0].written);
    }
    await answer(Promise.all(flying.map(({ written }) => written)));
    await answer(close(handle));
  }

  return { append, close: () => session.end() };
}
