import { connect } from 'node:net';
import { Duplex } from 'node:stream';
import type { Client, ClientChannel } from 'ssh2';
import { startProgram } from '../../programs.js';
import {
  atJumpHost,
  ConnectionError,
  KEEPALIVE,
  lost,
  unreachable,
  type Channel,
  type Dialogue,
  type Link,
  type Sftp,
} from '../connection.js';
import { LoginQueue, serverOf } from '../login-limits.js';
import type { Target } from '../target.js';
import { Keyring } from './keys.js';
import { logIn } from './login.js';

const KILLED_BY_SIGNAL = 128;

/** A logged-in ssh2 client. */
class Connection implements Link {
  /** Resolves, with the reason, once the connection has ended. */
  readonly ended: Promise<ConnectionError>;
  #end: (cause: string) => void = () => undefined;
  /** sshd answers no keepalive while PAM opens the session, so until the first channel only that channel's limit holds. */
  #starting = true;
  /** A server that does not answer is waited for once, and not for each file. */
  #sftpFailure: Error | undefined;

  constructor(
    private readonly client: Client,
    private readonly socket: Duplex,
    private readonly target: Target,
  ) {
    let silent = 0;
    const watch = setInterval(() => {
      if (this.#starting) return;
      if (++silent > KEEPALIVE.count) this.#end(`no answer for ${KEEPALIVE.count * KEEPALIVE.intervalSeconds} s`);
    }, KEEPALIVE.intervalSeconds * 1000).unref();
    socket.on('data', () => (silent = 0));
    this.ended = new Promise((resolve) => {
      this.#end = (cause) => {
        resolve(lost(target, cause));
        clearInterval(watch);
        client.end();
        socket.destroy();
      };
    });
    client.on('error', (error) => this.#end(error.message));
    for (const event of ['end', 'close']) socket.on(event, () => this.#end('the host closed it'));
  }

  async exec(command: string, terminal: boolean): Promise<Channel> {
    const stream = await this.#open(
      (done) => this.client.exec(command, { pty: terminal }, done),
      (cause) => lost(this.target, cause),
    );
    const exited = new Promise<number | ConnectionError>((resolve) => {
      stream.on('close', (code: number | null | undefined) =>
        // Without an exit status nothing is known about the command.
        resolve(code === undefined ? lost(this.target, 'the host closed it') : (code ?? KILLED_BY_SIGNAL)),
      );
    });
    const ended = Promise.race([this.ended, exited]);
    return { stdin: stream, stdout: stream, stderr: stream.stderr, ended, destroy: () => stream.close() };
  }

  async openSftp(): Promise<Sftp> {
    if (this.#sftpFailure) throw this.#sftpFailure;
    const { openSftp } = await import('./sftp.js');
    return openSftp(this.client, this.socket, this.ended).catch((error: Error) => {
      throw (this.#sftpFailure = error);
    });
  }

  /** A byte stream from this host to the next. */
  async forward(next: Target): Promise<Duplex> {
    const stream = await this.#open(
      (done) => this.client.forwardOut('127.0.0.1', 0, next.host, next.port, done),
      (cause) => unreachable(next, cause.replace('(SSH) Channel open failure: ', '')),
      next.timeoutSeconds,
    );
    void this.ended.then(() => stream.emit('close'));
    return stream;
  }

  close(): void {
    this.#end('it was closed');
  }

  #open(
    request: (done: (error: Error | undefined, stream: ClientChannel) => void) => void,
    failure: (cause: string) => ConnectionError,
    seconds = 60,
  ): Promise<ClientChannel> {
    return new Promise<ClientChannel>((resolve, reject) => {
      let late = false;
      const timer = setTimeout(() => {
        late = true;
        reject(failure(`no answer within ${seconds} s`));
      }, seconds * 1000).unref();
      void this.ended.then(reject);
      try {
        request((error, stream) => {
          clearTimeout(timer);
          if (error) return reject(failure(error.message));
          stream.on('error', (problem: Error) => reject(failure(problem.message)));
          if (late) stream.close();
          resolve(stream);
        });
      } catch (error) {
        reject(failure((error as Error).message));
      }
    }).finally(() => (this.#starting = false));
  }
}

function proxySocket(command: string): Duplex {
  const child = startProgram(['/bin/sh', '-c', `exec ${command}`]);
  let said = '';
  const socket = new Duplex({
    read: () => child.stdout.resume(),
    write: (chunk: Buffer, _encoding, done) => child.stdin.write(chunk, () => done()),
    destroy: (error, done) => {
      child.kill();
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
      done(error);
    },
  });
  child.stdout.on('data', (chunk: Buffer) => socket.push(chunk) || child.stdout.pause());
  child.stderr.on('data', (chunk: Buffer) => (said = (said + chunk.toString()).slice(-500)));
  // A failed write means that the command has ended, which `close` reports with the reason.
  child.stdin.on('error', () => undefined);
  child.on('error', (error) => socket.destroy(error));
  child.on('close', (code) => socket.destroy(new Error(`ProxyCommand ended: ${said.trim() || `exit code ${code}`}`)));
  return socket;
}

/** The byte stream to a host that is not behind a jump host. It may still be connecting. */
function openSocket({ host, port, proxyCommand }: Target): Duplex {
  return proxyCommand ? proxySocket(proxyCommand) : connect({ host, port, noDelay: true });
}

function route(target: Target): string {
  const { user, host, port, keys, hostKeys, userKnownHosts, proxyCommand, via } = target;
  return JSON.stringify([user, host, port, keys, hostKeys, userKnownHosts, proxyCommand, via && route(via)]);
}

/** Connections made with ssh2. All hosts behind a jump host share one connection to it. */
export class BuiltinClient {
  readonly #keyring = new Keyring();
  readonly #logins = new LoginQueue();
  readonly #jumps = new Map<string, Promise<Connection>>();
  readonly #sockets = new Set<Duplex>();
  #closed = false;

  async connect(target: Target, dialogue: Dialogue): Promise<Connection> {
    const jump = target.via && (await this.#jump(target.via, dialogue));
    return this.#logins.run(serverOf(target), async () => {
      if (this.#closed) throw lost(target, 'it was closed');
      const socket = jump ? await jump.forward(target) : openSocket(target);
      this.#sockets.add(socket.on('close', () => this.#sockets.delete(socket)));
      return new Connection(await logIn(socket, target, this.#keyring, dialogue), socket, target);
    });
  }

  /** Closes every connection, including those that are still logging in. */
  close(): void {
    this.#closed = true;
    for (const socket of [...this.#sockets].reverse()) socket.destroy();
  }

  #jump(target: Target, dialogue: Dialogue): Promise<Connection> {
    const id = route(target);
    const shared = this.#jumps.get(id);
    if (shared) return shared;
    const connection = this.connect(target, dialogue).catch((error: unknown) => {
      throw error instanceof ConnectionError ? atJumpHost(error) : error;
    });
    this.#jumps.set(id, connection);
    void connection
      .then(({ ended }) => ended)
      .catch((error: unknown) => error)
      .then((error) => {
        // A refused login stays refused: repeating it for every host would earn sshd's penalties.
        if (!(error instanceof ConnectionError && error.fault === 'login')) this.#jumps.delete(id);
      });
    return connection;
  }
}
