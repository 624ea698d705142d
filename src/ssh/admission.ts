import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { TurnedAway } from './faults.js';

/** sshd starts to drop connections at 10 logins in progress. This leaves room for other people's. */
const LOGINS_AT_ONCE = 6;
const RETRY_WAITS_MS = [200, 600, 1500];

/** Keeps logins under each sshd's MaxStartups. Only a connection that was turned away unheard is tried again. */
export class Admission {
  readonly #limits = new Map<string, LimitFunction>();

  async run<T>(server: string, logIn: () => Promise<T>): Promise<T> {
    const limit = this.#limits.get(server) ?? pLimit(LOGINS_AT_ONCE);
    this.#limits.set(server, limit);
    for (const wait of RETRY_WAITS_MS) {
      try {
        return await limit(logIn);
      } catch (error) {
        if (!(error instanceof TurnedAway)) throw error;
        await sleep(wait * (0.5 + Math.random()));
      }
    }
    return limit(logIn);
  }
}

/** Names the sshd that a login may have to share with others. Any ProxyCommand may lead through one bastion. */
export function serverOf(target: { host: string; port: number; proxyCommand: string | undefined }): string {
  return target.proxyCommand ? 'ProxyCommand' : `${target.host} ${target.port}`;
}
