import type { Secret } from '../../inventory/secret.js';

const VARIABLES: Record<string, string> = {
  password: 'SSH_PASSWORD',
  sudoPassword: 'SUDO_PASSWORD',
  passphrase: 'SSH_PASSPHRASE',
  proxyPassword: 'PROXY_PASSWORD',
  registriesPassword: 'REGISTRY_LOGIN_PASSWORD',
};

export const DB2_PASSWORD = 'DB2_PASSWORD';

/** Names an environment variable for each secret, so that none is written to the inventory. */
export class References {
  /** The value of each variable, where the wizard was told it. */
  readonly values = new Map<string, string | undefined>();

  /** Without `secret`, its value is not known, and it shares its variable with no other. */
  to(setting: string, secret?: Secret): { env: string } {
    const base = VARIABLES[setting] ?? 'SECRET';
    let env = base;
    for (let number = 2; this.values.has(env) && (!secret || this.values.get(env) !== secret.reveal()); number++)
      env = `${base}_${number}`;
    this.values.set(env, secret?.reveal());
    return { env };
  }

  /** For a secret that the wizard was not told. */
  toUnknown(env: string): { env: string } {
    this.values.set(env, undefined);
    return { env };
  }
}
