import type { Duplex } from 'node:stream';
import ssh2, { type AnyAuthMethod, type Client } from 'ssh2';
import {
  ConnectionError,
  endpoint,
  KEEPALIVE,
  loginRefused,
  noCommonAlgorithm,
  TurnedAway,
  unreachable,
  type Dialogue,
} from '../connection.js';
import { checkHostKey, hostKeyAlgorithms, knownKeys } from '../host-keys.js';
import { Deadline } from '../login-limits.js';
import type { Target } from '../target.js';
import { credentialsFor, type Credential } from './credentials.js';
import { keyTypeOf, type Keyring } from './keys.js';

/** Offers credentials one at a time, and remembers what was tried. */
class Authentication {
  readonly #tried: string[] = [];
  readonly #offered: Credential[] = [];
  #left: Credential[];
  #allowed: readonly string[] | undefined;
  #last: AnyAuthMethod['type'] | undefined;

  constructor(
    private readonly target: Target,
    credentials: readonly Credential[],
    private readonly debug: (message: string) => void,
  ) {
    this.#left = [...credentials];
  }

  get started(): boolean {
    return this.#last !== undefined;
  }

  async next(allowed: readonly string[] | null, partial: boolean | null): Promise<AnyAuthMethod | undefined> {
    const last = this.#last;
    const askForMethods = { type: 'none', username: this.target.user } as const;
    // Asking which methods the server allows costs a round trip, so a key is offered without asking.
    if (!last && this.#left[0]?.method !== 'publickey') return this.#offer(askForMethods);
    // A wrong password is not sent again, as each try counts toward locking the account.
    if (!partial && (last === 'password' || last === 'keyboard-interactive')) {
      this.#left = this.#left.filter(({ method }) => method === 'publickey');
    }
    // ssh2 does not pass on the server's answer to an agent's key, so ask again before anything but a key.
    if (last === 'agent') {
      if (this.#left[0]?.method !== 'publickey') return this.#offer(askForMethods);
    } else this.#allowed = allowed ?? undefined;
    for (let credential = this.#take(); credential; credential = this.#take()) {
      const method = await credential.use();
      const attempt = typeof method === 'string' ? `${credential.label} (${method})` : credential.label;
      this.#tried.push(attempt);
      this.debug(`${this.target.user}@${endpoint(this.target)}: trying ${attempt}`);
      if (typeof method === 'string') continue;
      this.#offered.push(credential);
      return this.#offer(method);
    }
    return undefined;
  }

  refusal(reason?: string): ConnectionError {
    const details = [
      reason,
      this.#tried.length > 0 ? `tried ${this.#tried.join(', ')}` : 'no key or password that it takes was at hand',
      this.#allowed && `it takes ${this.#allowed.join(', ')}`,
    ];
    return loginRefused(this.target, details.filter(Boolean).join('; '), {
      password: this.#offered.some(({ method }) => method !== 'publickey'),
      keyTypes: this.#offered.filter(({ method }) => method === 'publickey').map(({ blob }) => keyTypeOf(blob)),
    });
  }

  #take(): Credential | undefined {
    const index = this.#left.findIndex(({ method }) => this.#allowed?.includes(method) ?? true);
    return index < 0 ? undefined : this.#left.splice(index, 1)[0];
  }

  #offer(method: AnyAuthMethod): AnyAuthMethod {
    this.#last = method.type;
    return method;
  }
}

const OPENSSH_HINT = 'It may allow only post-quantum key exchange. Set ssh.client to openssh, to use the system ssh.';

type Ssh2Error = Error & { level?: string; code?: string | number };

function classify(target: Target, error: Ssh2Error, authentication: Authentication | undefined): ConnectionError {
  if (authentication?.started) return authentication.refusal(error.message);
  if (error.message.includes('no matching')) {
    return noCommonAlgorithm(target, error.message.replace('Handshake failed: ', ''), OPENSSH_HINT);
  }
  if (/before handshake|ECONNRESET|EPIPE/.test(error.message)) return new TurnedAway(target);
  if (error.level === 'client-socket') return unreachable(target, error.message || String(error.code));
  return new ConnectionError('handshake', `the SSH handshake with ${endpoint(target)} failed: ${error.message}`);
}

/** Checks the host's key and logs in over `socket`, which is destroyed if that fails. */
export function logIn(socket: Duplex, target: Target, keyring: Keyring, dialogue: Dialogue): Promise<Client> {
  const client = new ssh2.Client();
  let authentication: Authentication | undefined;
  let wrongKey: ConnectionError | undefined;
  let deadline: Deadline;
  return new Promise<Client>((resolve, reject) => {
    const fail = (error: unknown): void =>
      reject(error instanceof ConnectionError ? error : classify(target, error as Ssh2Error, authentication));
    deadline = new Deadline(target.timeoutSeconds, () => {
      const stage = authentication?.started ? 'no answer to the login' : 'no answer';
      fail(unreachable(target, `${stage} within ${target.timeoutSeconds} s`));
    });
    const ask = dialogue.prompt;
    const prompt = ask && ((question: string) => deadline.excluding(ask(question)));
    const waitingKeyring: Pick<Keyring, 'open' | 'ask'> = {
      open: (file, passphrase) => keyring.open(file, passphrase),
      // The time limit also pauses while another host's login asks for the same passphrase.
      ask: (file) => (ask ? deadline.excluding(keyring.ask(file, ask)) : Promise.resolve(undefined)),
    };
    const nextMethod = async (allowed: string[] | null, partial: boolean | null): Promise<AnyAuthMethod> => {
      authentication ??= new Authentication(
        target,
        (await credentialsFor(target, { prompt, keyring: waitingKeyring, abort: fail })).filter(
          ({ method }) => !wrongKey || method === 'publickey',
        ),
        (message) => dialogue.debug(message),
      );
      const method = await authentication.next(allowed, partial);
      if (!method) throw wrongKey ?? authentication.refusal();
      deadline.restart();
      return method;
    };
    // These listeners stay for the client's life, as ssh2 can report an error at any time, even after it was closed.
    client.on('error', (error: Ssh2Error) => (error.level === 'agent' ? dialogue.debug(error.message) : fail(error)));
    client.on('close', () => fail(new Error(authentication ? 'it closed the connection' : 'closed before handshake')));
    client.on('change password', () => fail(new Error('the password has expired')));
    client.on('handshake', () => deadline.restart());
    client.on('ready', () => resolve(client));
    const known = knownKeys(target);
    client.connect({
      sock: socket,
      username: target.user,
      readyTimeout: 0,
      keepaliveInterval: KEEPALIVE.intervalSeconds * 1000,
      // The Connection class counts missed keepalives itself, as any byte from the host proves the link alive.
      keepaliveCountMax: Number.MAX_SAFE_INTEGER,
      algorithms: { serverHostKey: hostKeyAlgorithms(known) },
      // It must return a plain boolean: ssh2 takes a promise, or anything else but false, for a yes.
      hostVerifier: (key: Buffer): boolean => {
        try {
          wrongKey = checkHostKey(target, known, key, (message) => dialogue.notice(message));
          return true;
        } catch (error) {
          fail(error);
          return false;
        }
      },
      authHandler: (allowed, partial, next) => void nextMethod(allowed, partial).then(next).catch(fail),
    });
  })
    .catch((error: unknown) => {
      socket.destroy();
      throw error;
    })
    .finally(() => deadline.cancel());
}
