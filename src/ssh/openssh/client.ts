import { PassThrough } from 'node:stream';
import { startProgram } from '../../programs.js';
import { ConnectionError, lost, unreachable, type Channel, type Dialogue, type Link } from '../connection.js';
import { Deadline, LoginQueue, serverOf } from '../login-limits.js';
import { NO_RECORD, type Target } from '../target.js';
import { sshArguments } from './arguments.js';
import { answerer, serveAskpass, type Answerer } from './askpass.js';
import { diagnose, hopsTo, lastLine, wrongKey } from './diagnosis.js';

const SSH_FAILED = 255;
const INSTALL_HINT = 'Install OpenSSH, or leave out ssh.client.';
const LOGGED_IN = 'provision-logged-in';
/** ssh has its own time limit for connecting. This one is for the login, and leaves time to touch a hardware key. */
const LOGIN_SECONDS = 60;

interface SessionRequest {
  readonly target: Target;
  readonly command: string;
  readonly terminal: boolean;
  readonly dialogue: Dialogue;
  /** Absent when there is no password, passphrase or terminal to answer with. */
  readonly answer: Answerer | undefined;
  readonly signal: AbortSignal;
}

/** Runs one command through the system's `ssh`, and resolves once it has logged in. */
async function openSession(request: SessionRequest): Promise<Channel> {
  const { target, command, terminal, dialogue, answer, signal } = request;
  const failed = new AbortController();
  const giveUp = (): void => failed.abort(unreachable(target, 'no answer to the login'));
  const deadline = new Deadline(target.timeoutSeconds + LOGIN_SECONDS, giveUp);
  const askpass =
    answer &&
    (await serveAskpass((kind, question) =>
      deadline.excluding(answer(kind, question)).catch((error: unknown) => {
        failed.abort(error);
        throw error;
      }),
    ));
  const options = [terminal ? '-tt' : '-T', ...sshArguments(target, answer !== undefined)];
  dialogue.debug(`ssh ${options.join(' ')}`);
  // ssh is detached so that it cannot prompt on our terminal, and so that Ctrl-C does not kill it before we close it.
  const env = { ...process.env, ...askpass?.env };
  const child = startProgram(['ssh', ...options, `echo ${LOGGED_IN}; ${command}`], { detached: true, env });
  const destroy = (): void => {
    child.kill();
    for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
  };
  for (const reason of [signal, failed.signal]) reason.addEventListener('abort', destroy);
  if (signal.aborted) destroy();
  let said = '';
  let printed = '';
  child.stderr.on('data', (chunk: Buffer) => (said = (said + chunk.toString()).slice(-8192)));
  // A failed write means that ssh has ended, which `close` reports with the reason.
  child.stdin.on('error', () => undefined);
  const exited = new Promise<number>((resolve) => child.on('close', (code) => resolve(code ?? SSH_FAILED)));
  const ended = exited.then((code) => (code === SSH_FAILED ? lost(target, lastLine(said) || 'ssh ended') : code));
  const [stdout, stderr] = [child.stdout.pipe(new PassThrough()), child.stderr.pipe(new PassThrough())];
  return new Promise<Channel>((resolve, reject) => {
    const hear = (chunk: Buffer): void => {
      printed += chunk.toString();
      if (!printed.includes(LOGGED_IN)) return;
      child.stdout.off('data', hear);
      const added = /Permanently added .*/.exec(said)?.[0];
      if (added && target.userKnownHosts[0] !== NO_RECORD) dialogue.notice(added);
      for (const fault of hopsTo(target).flatMap((hop) => wrongKey(hop, said) ?? []))
        dialogue.notice(`${fault.message}; only a login by key is tried`);
      resolve({ stdin: child.stdin, stdout, stderr, ended, destroy });
    };
    child.stdout.on('data', hear);
    const cannotRun = (cause: string): void =>
      reject(new ConnectionError('unreachable', `cannot run ssh: ${cause}`, INSTALL_HINT));
    child.on('error', ({ message }) => cannotRun(message));
    void exited.then((code) => {
      if (failed.signal.aborted) reject(failed.signal.reason as Error);
      else if (/exec: ssh: /.test(said)) cannotRun(lastLine(said).replace(/.*exec: ssh: /, ''));
      else if (code === SSH_FAILED) reject(diagnose(target, said));
      else reject(new ConnectionError('sudo', `${target.user} cannot start a root shell: ${lastLine(said + printed)}`));
    });
  }).finally(() => {
    deadline.cancel();
    askpass?.close();
  });
}

/** Links made with the system's `ssh`, for what ssh2 cannot do: certificates, hardware keys, Kerberos. */
export class OpensshClient {
  readonly #logins = new LoginQueue();
  readonly #passphrases = new Map<string, Promise<string>>();
  readonly #open = new Set<AbortController>();

  link(target: Target, dialogue: Dialogue): Link {
    const closing = new AbortController();
    this.#open.add(closing);
    const { password, passphrase } = target.settings;
    const canAnswer = Boolean(password ?? passphrase ?? dialogue.prompt);
    // Each ssh logs in to the jump hosts for itself, so logins queue at the first jump host.
    const server = serverOf(hopsTo(target)[0] ?? target);
    return {
      exec: (command, terminal) =>
        this.#logins.run(server, () => {
          const answer = canAnswer ? answerer(target, dialogue, this.#passphrases) : undefined;
          return openSession({ target, command, terminal, dialogue, answer, signal: closing.signal });
        }),
      close: () => {
        closing.abort();
        this.#open.delete(closing);
      },
    };
  }

  close(): void {
    for (const closing of this.#open) closing.abort();
  }
}
