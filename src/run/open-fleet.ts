import { discoverAddresses, isProvisioned } from '../cluster/addresses.js';
import { failureOf, StepError } from '../engine/errors.js';
import { Fleet, type FleetOptions } from '../engine/fleet.js';
import type { Redactor } from '../engine/redactor.js';
import { InputError } from '../inventory/errors.js';
import { withHosts } from '../inventory/load.js';
import type { Host } from '../inventory/model.js';
import { resolveSecrets } from '../inventory/secrets.js';
import { checkSshSettings, createConnector } from '../ssh/connector.js';

export interface OpenOptions extends Omit<FleetOptions, 'connector'> {
  /** The inventory keys whose secrets the command needs, beside `ssh`. */
  readonly secrets?: readonly string[];
  /** False for a command that has no use for node addresses. */
  readonly discover?: boolean;
  /** Asks the user for a passphrase or a one-time code. */
  readonly prompt?: (question: string) => Promise<string>;
  /** Receives SSH's trace, with secrets masked. */
  readonly debug?: (host: Host, text: string) => void;
}

/** Resolves secrets, checks key files and finds missing addresses. Then it runs `action`, and disconnects. */
export async function withFleet<T>(options: OpenOptions, action: (fleet: Fleet) => Promise<T>): Promise<T> {
  const { inventory, selected = inventory.hosts, secrets = [], discover = true, signal, prompt, debug } = options;
  await resolveSecrets(inventory, ['ssh', ...secrets]);
  await checkSshSettings(inventory, selected);

  const maskAnswer = (answer: string): string => {
    fleet.redactor.add(answer);
    return answer;
  };
  const connector = createConnector({
    prompt: prompt && ((question) => prompt(question).then(maskAnswer)),
    notice: (host, message) => fleet.warn(message, host.name),
    debug: debug && ((host, text) => debug(host, fleet.redactor.text(text))),
  });
  const close = (): void => void connector.close();
  signal?.addEventListener('abort', close);
  let fleet = new Fleet({ ...options, connector });
  try {
    if (discover && inventory.hosts.some((host) => host.discoverAddress && isProvisioned(host))) {
      fleet = fleet.withInventory(withHosts(inventory, await discoverAddresses(fleet.reader)));
    }
    return await action(fleet);
  } catch (error) {
    throw masked(error, fleet.redactor);
  } finally {
    signal?.removeEventListener('abort', close);
    await connector.close();
  }
}

export function masked(error: unknown, redactor: Redactor): Error {
  if (error instanceof InputError) return new InputError(redactor.data(error.problems));
  const { message, ...details } = redactor.data(failureOf(error));
  return new StepError(message, details);
}
