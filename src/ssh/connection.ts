import type { Readable, Writable } from 'node:stream';
import type { Host } from '../inventory/model.js';
import type { Script } from './script.js';
import type { Target } from './target.js';

export interface Command {
  /** Run by bash as root, in `/`, with no shell options set. Neither it nor `stdin` shows in a process list. */
  readonly script: Script;
  /** One line that sets up its environment. It shares the script's first line, so bash's line numbers stay right. */
  readonly setUp?: Script;
  readonly stdin?: string | Buffer;
  /** The host ends the command, with its children, after this long. */
  readonly timeoutSeconds: number;
  /** Called with each line of stdout as it is printed. */
  readonly onLine?: (line: string) => void;
  /** It ends within milliseconds, so the shell may run it in sequence with other quick commands, which saves processes. */
  readonly quick?: boolean;
  /** Its output is modest, so it may pass through a file on the host, which saves the processes that would stream it. */
  readonly buffered?: boolean;
  /** A command that prints more than this is ended, and rejects with TooMuchOutput. */
  readonly outputLimitMb?: number;
}

export interface CommandResult {
  readonly code: number;
  readonly stdout: Buffer;
  readonly stderr: string;
  readonly timedOut: boolean;
}

export class TooMuchOutput extends Error {
  constructor(limitMb: number) {
    super(`the command printed more than the limit of ${limitMb} MB, so it was stopped`);
  }
}

/** An SFTP session, as the login user. */
export interface Sftp {
  /** Writes, in order, to the end of a file or a named pipe that exists. */
  append(path: string, chunks: AsyncIterable<Uint8Array>): Promise<void>;
  close(): void;
}

/** One long-lived root shell on a host. */
export interface Shell {
  /** The account that logged in, before sudo. */
  readonly user: string;
  /** Requests that waited for the host's answer, from starting the shell on. Heartbeats are not counted. */
  readonly roundTrips: number;
  /**
   * Commands given in the same tick travel as one round trip. A slow command never holds up another.
   * Rejects with a ConnectionError if the link is lost.
   */
  run(command: Command): Promise<CommandResult>;
  /**
   * Takes the host's run lock for the life of this shell. Resolves to the description that a live holder gave, or to
   * undefined once the lock is ours. A holder whose heartbeat has stopped is waited out. It travels in the same round
   * trip as commands given in the same tick, which start after it has settled.
   */
  lock(holder: string): Promise<string | undefined>;
  /** On the same connection. It rejects where SFTP is off, and is absent with the OpenSSH client. */
  readonly openSftp?: () => Promise<Sftp>;
  close(): Promise<void>;
}

export interface Connector {
  /** Rejects with a ConnectionError. May be called again for a host, as after a reboot. */
  connect(host: Host): Promise<Shell>;
  /** Closes every connection, those to jump hosts too. */
  close(): Promise<void>;
}

export type ConnectionFault = 'unreachable' | 'handshake' | 'host-key' | 'login' | 'sudo' | 'lost';

export class ConnectionError extends Error {
  constructor(
    readonly fault: ConnectionFault,
    message: string,
    /** What the user can do about it. */
    readonly hint?: string,
  ) {
    super(message);
  }
}

/** One command running on a host. */
export interface Channel {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** The command's exit code, or why the link failed first. Never rejects. */
  readonly ended: Promise<number | ConnectionError>;
  destroy(): void;
}

/** A connection that runs commands on a host as the login user. */
export interface Link {
  /** Resolves once logged in. */
  exec(command: string, terminal: boolean): Promise<Channel>;
  openSftp?(): Promise<Sftp>;
  close(): void;
}

/** How a login asks the user questions, and reports what it does. */
export interface Dialogue {
  readonly prompt?: ((question: string) => Promise<string>) | undefined;
  notice(message: string): void;
  debug(message: string): void;
}

/** The link counts as lost after this many keepalives without an answer. */
export const KEEPALIVE = { intervalSeconds: 3, count: 5 } as const;

export function endpoint({ host, port }: Pick<Target, 'host' | 'port'>): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

const CAUSES: readonly [RegExp, string][] = [
  [/ECONNREFUSED|Connection refused/i, 'connection refused'],
  [/ENOTFOUND|EAI_AGAIN|Could not resolve|Name or service not known/i, 'the name does not resolve'],
  [/EHOSTUNREACH|ENETUNREACH|No route to host|Network is unreachable/i, 'no route to the host'],
];

export function unreachable(target: Target, cause: string): ConnectionError {
  const plain = CAUSES.find(([pattern]) => pattern.test(cause))?.[1] ?? cause;
  const through = target.via ? ` through ${endpoint(target.via)}` : '';
  const hint = 'Check the address and port, that the host is up, and that no firewall blocks SSH.';
  return new ConnectionError('unreachable', `cannot reach ${endpoint(target)}${through}: ${plain}`, hint);
}

const TURNED_AWAY_HINT =
  'sshd may be starting, at its MaxStartups limit, or penalising this address for failed logins. Try again shortly.';

/** sshd hung up before it said anything, as it does when too many logins are under way. Worth another try. */
export class TurnedAway extends ConnectionError {
  constructor(target: Target) {
    super('unreachable', `${endpoint(target)} closed the connection before the SSH handshake`, TURNED_AWAY_HINT);
  }
}

export function noCommonAlgorithm(target: Target, detail: string, hint: string): ConnectionError {
  return new ConnectionError('handshake', `cannot agree on encryption with ${endpoint(target)}: ${detail}`, hint);
}

export function lost(target: Target, cause: string): ConnectionError {
  const hint = 'Run the same command again once the host is back.';
  return new ConnectionError('lost', `lost the connection to ${endpoint(target)}: ${cause}`, hint);
}

/** What a login offered. `keyTypes` are as in authorized_keys. */
export interface Offered {
  readonly password?: boolean;
  readonly keyTypes?: readonly string[];
}

function loginHint({ isJump, user }: Target, { password, keyTypes = [] }: Offered): string {
  const isRoot = user === 'root';
  const usual = isJump
    ? 'Write the jump host as user@host, or give it a User and IdentityFile in ~/.ssh/config.'
    : password
      ? 'Check ssh.user and the password.'
      : `Check ssh.user and ssh.key${isRoot ? '' : ', or pass -k to be asked for a password'}.`;
  const hints = [
    usual,
    isRoot &&
      (password || !isJump) &&
      'From EL9 on, sshd refuses even the right password for root (PermitRootLogin prohibit-password): use a key, or an account with sudo.',
    keyTypes.length > 0 &&
      keyTypes.every((type) => type.includes('ed25519')) &&
      'A host in FIPS mode refuses ed25519 keys: use an ECDSA or RSA key there.',
  ];
  return hints.filter(Boolean).join(' ');
}

export function loginRefused(target: Target, details: string, offered: Offered = {}): ConnectionError {
  const message = `login refused for ${target.user}@${endpoint(target)}: ${details}`;
  return new ConnectionError('login', message, loginHint(target, offered));
}

export function atJumpHost({ fault, message, hint }: ConnectionError): ConnectionError {
  return new ConnectionError(fault, message.replace(/^(jump host: )?/, 'jump host: '), hint);
}
