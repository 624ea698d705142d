import { existsSync } from 'node:fs';
import ssh2, { type AnyAuthMethod, type BaseAgent, type ParsedKey, type Prompt } from 'ssh2';
import { fingerprint } from '../host-keys.js';
import { defaultKeyFiles, type Target } from '../target.js';
import { publicHalf, type Keyring } from './keys.js';

/** One thing to try at a login. */
export interface Credential {
  readonly method: 'publickey' | 'password' | 'keyboard-interactive';
  readonly label: string;
  /** A key's public half, in SSH's wire format. */
  readonly blob?: Buffer;
  /** Returns the method for ssh2 to try, or text that says why the credential cannot be used. */
  use(): Promise<AnyAuthMethod | string> | AnyAuthMethod | string;
}

export interface Asker {
  readonly prompt: ((question: string) => Promise<string>) | undefined;
  readonly keyring: Pick<Keyring, 'open' | 'ask'>;
  /** Ends the login from inside a dialogue with the server. */
  abort(error: unknown): void;
}

/** The keys of an ssh-agent, each behind an agent of its own, so that the login chooses their order. */
async function agentKeys(socket: string | undefined): Promise<{ blob: Buffer; agent: BaseAgent }[]> {
  if (!socket) return [];
  const keys = await new Promise<ParsedKey[]>((resolve) =>
    // An error, as from a stale SSH_AUTH_SOCK, counts as having no agent.
    new ssh2.OpenSSHAgent(socket).getIdentities((_, found) => resolve((found ?? []) as ParsedKey[])),
  );
  return keys.map((key) => {
    const agent = new ssh2.OpenSSHAgent(socket);
    agent.getIdentities = (done) => done(undefined, [key]);
    return { blob: key.getPublicSSH(), agent };
  });
}

function keyFile(target: Target, file: string, { keyring, prompt }: Asker): Credential & { locked: boolean } {
  const base = { method: 'publickey', label: `key ${file}`, locked: false } as const;
  const offer = (key: ParsedKey): AnyAuthMethod | string =>
    key.isPrivateKey() ? { type: 'publickey', username: target.user, key } : 'a public key that no agent holds';
  try {
    const key = keyring.open(file, target.settings.passphrase?.reveal());
    if (key !== 'locked') return { ...base, use: () => offer(key) };
  } catch (error) {
    return { ...base, use: () => (error as Error).message };
  }
  const use = async (): Promise<AnyAuthMethod | string> => {
    const key = prompt && (await keyring.ask(file, prompt));
    if (key) return offer(key);
    if (prompt ?? target.settings.passphrase) return 'wrong passphrase';
    return 'needs a passphrase: set ssh.passphrase or use ssh-add';
  };
  return { ...base, locked: true, use };
}

function keyboard({ user, host, settings }: Target, asker: Asker): Credential {
  let password = settings.password?.reveal();
  const answer = async (instructions: string, prompts: Prompt[]): Promise<string[]> => {
    const answers = [];
    for (const { prompt: question, echo } of prompts) {
      // The password answers the first hidden question, in whatever language it is put.
      if (password !== undefined && !echo) {
        answers.push(password);
        password = undefined;
      } else if (asker.prompt)
        answers.push(await asker.prompt(`(${user}@${host}) ${`${instructions} ${question}`.trim()}`));
      else throw new Error(`it asks ${JSON.stringify(question.trim())}, and there is no terminal to answer on`);
    }
    return answers;
  };
  return {
    method: 'keyboard-interactive',
    label: settings.password ? 'the password' : 'keyboard-interactive',
    use: () => ({
      type: 'keyboard-interactive',
      username: user,
      prompt: (_name, instructions, _language, prompts, finish) =>
        void answer(instructions, prompts).then(finish, (error: unknown) => asker.abort(error)),
    }),
  };
}

function passwords(target: Target, asker: Asker): Credential[] {
  const { user, host, settings, isJump } = target;
  const { prompt } = asker;
  const password = (get: () => Promise<string> | string): Credential => ({
    method: 'password',
    label: 'the password',
    use: async () => ({ type: 'password', username: user, password: await get() }),
  });
  const given = settings.password;
  if (given) return [password(() => given.reveal()), keyboard(target, asker)];
  if (!prompt) return [];
  // The password from -k is never sent to a jump host, so a jump host's password must be prompted for.
  return [keyboard(target, asker), ...(isJump ? [password(() => prompt(`Password for ${user}@${host}:`))] : [])];
}

/** sshd allows only six tries, so credentials that the user named come first. Those that need a prompt come last. */
export async function credentialsFor(target: Target, asker: Asker): Promise<Credential[]> {
  const named = target.keys.length > 0;
  const files = (named ? target.keys.filter(existsSync) : defaultKeyFiles()).map((file) => ({
    ...keyFile(target, file, asker),
    blob: publicHalf(file),
  }));
  const held = (await agentKeys(target.agent)).map(({ blob, agent }) => ({
    method: 'publickey' as const,
    label: `agent key ${fingerprint(blob)}`,
    blob,
    use: (): AnyAuthMethod => ({ type: 'agent', username: target.user, agent }),
  }));
  const inAgent = (blob: Buffer | undefined): Credential | undefined => held.find((key) => blob?.equals(key.blob));
  const ready = files.flatMap((file) => inAgent(file.blob) ?? (file.locked ? [] : file));
  const locked = files.filter((file) => file.locked && !inAgent(file.blob));
  const others = target.identitiesOnly ? [] : held.filter((key) => !ready.includes(key));
  const typed = passwords(target, asker);
  if (target.settings.password)
    return named ? [...ready, ...typed, ...others, ...locked] : [...typed, ...ready, ...others, ...locked];
  // Many agent keys would use up the tries before a named key that is locked got its turn.
  const [early, late] = [others.slice(0, 3), others.slice(3)];
  return named ? [...ready, ...early, ...locked, ...late, ...typed] : [...ready, ...others, ...locked, ...typed];
}
