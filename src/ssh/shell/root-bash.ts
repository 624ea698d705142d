import { randomBytes } from 'node:crypto';
import { stripVTControlCharacters } from 'node:util';
import { MASK, type Secret } from '../../inventory/secret.js';
import { ConnectionError, type Channel, type Link } from '../connection.js';

export interface Account {
  readonly user: string;
  readonly sudoPassword?: Secret | undefined;
  readonly timeoutSeconds: number;
}

interface Refusal {
  readonly code: number;
  readonly said: string;
  readonly askedForPassword: boolean;
}

/** Logins wait on PAM, DNS and profile scripts, which a busy host can make slow. */
const LEAST_START_SECONDS = 30;
const NOT_FOUND = 127;
// In the words of sudo, and of sudo-rs.
const NEEDS_PASSWORD = /a password is required|interactive authentication is required/;
const WRONG_PASSWORD = /incorrect password|incorrect authentication|Authentication failed/i;
const SUDO_PASSWORD_HINT = 'Set ssh.sudoPassword in the inventory, or pass -K to be asked for it.';

// The login shell parses these, and it may be csh or fish: one line, with no `!`, backslash or single quote.
const LOAD =
  'echo "$0:ready"; read -r -t 60 pv_length && IFS= read -r -t 60 -N "$pv_length" pv_text && eval "$pv_text"';
// The shell gets a pipe and a session of its own, so that neither bash nor a command can touch the terminal.
const RAW = 'stty raw -echo -iexten; exec 3<&0; setsid /bin/bash --norc -c "$1" "$0" < <(exec cat <&3) 3<&-; exit';

function startCommand({ user, sudoPassword }: Account, tag: string, terminal: boolean): string {
  const bash = `/usr/bin/env -i PATH=/usr/bin:/bin LC_ALL=C /bin/bash --norc -c`;
  const shell = terminal ? `${bash} '${RAW}' ${tag} '${LOAD}'` : `${bash} '${LOAD}' ${tag}`;
  if (user === 'root') return `exec ${shell}`;
  return `exec /usr/bin/env LC_ALL=C sudo ${sudoPassword ? `-S -p ${tag}:password` : '-n'} -- ${shell}`;
}

/** Waits for the shell to start. The password is sent only when sudo asks, so it never lands in the shell's input. */
function awaitReady(channel: Channel, account: Account, tag: string): Promise<Refusal | undefined> {
  const password = account.sudoPassword?.reveal();
  const seconds = Math.max(account.timeoutSeconds, LEAST_START_SECONDS);
  // sudo-rs puts words of its own around the prompt.
  const prompt = new RegExp(`\\[sudo: ${tag}:password\\] \\S* ?|${tag}:password`, 'g');
  let heard = '';
  let askedForPassword = false;
  let timer: NodeJS.Timeout | undefined;
  const said = (): string => {
    const text = password ? heard.replaceAll(password, MASK) : heard;
    const lines = stripVTControlCharacters(text.replace(prompt, '')).split(/[\r\n]+/);
    const lastLines = lines.filter(Boolean).slice(-2).join(' ');
    // sudo repeats the whole command when it refuses it.
    return lastLines.replace(/'\/usr\/bin\/env -i .*'/, 'bash').trim();
  };
  let hear: (chunk: Buffer) => void;
  return new Promise<Refusal | undefined>((resolve, reject) => {
    hear = (chunk) => {
      heard = heard.slice(-65_536) + chunk.toString();
      const prompts = heard.split(`${tag}:password`).length - 1;
      if (heard.includes(`${tag}:ready`)) resolve(undefined);
      else if (prompts > 1) {
        const hint = 'Check ssh.sudoPassword, or pass -K to be asked for it.';
        reject(new ConnectionError('sudo', `wrong sudo password for ${account.user}`, hint));
      } else if (prompts === 1 && !askedForPassword) {
        askedForPassword = true;
        channel.stdin.write(`${password}\n`);
      }
    };
    channel.stdout.on('data', hear);
    channel.stderr.on('data', hear);
    void channel.ended.then((end) =>
      typeof end === 'number' ? resolve({ code: end, said: said(), askedForPassword }) : reject(end),
    );
    timer = setTimeout(() => {
      const message = `logged in as ${account.user}, but no root shell started within ${seconds} s`;
      const hint = "Look for something in the account's login scripts, or in sudo, that waits for input.";
      reject(new ConnectionError('sudo', [message, said()].filter(Boolean).join(': '), hint));
    }, seconds * 1000);
  }).finally(() => {
    clearTimeout(timer);
    channel.stdout.off('data', hear);
    channel.stderr.off('data', hear);
  });
}

/** Chooses the error message. Nothing else depends on sudo's output, which may be in any language. */
function explain({ user }: Account, { code, said }: Refusal): ConnectionError {
  if (user !== 'root' && code === NOT_FOUND && said.includes('sudo')) {
    return new ConnectionError('sudo', 'sudo is not installed', 'Install sudo on the host, or log in as root.');
  }
  if (NEEDS_PASSWORD.test(said)) {
    return new ConnectionError('sudo', `sudo needs a password for ${user}`, SUDO_PASSWORD_HINT);
  }
  if (WRONG_PASSWORD.test(said)) {
    return new ConnectionError('sudo', `wrong sudo password for ${user}`, SUDO_PASSWORD_HINT);
  }
  const hint = user === 'root' ? 'Log in as an account that has a shell.' : `Check that ${user} can run "sudo bash".`;
  return new ConnectionError('sudo', `${user} cannot start a root shell: ${said || `exit code ${code}`}`, hint);
}

/** Starts a root bash that waits for its program. A terminal is the second try, for sudo's `requiretty`. */
export async function startRootBash(link: Link, account: Account, terminal = false): Promise<Channel> {
  const tag = `provision-${randomBytes(6).toString('hex')}`;
  const channel = await link.exec(startCommand(account, tag, terminal), terminal);
  const refusal = await awaitReady(channel, account, tag).catch((error: unknown) => {
    channel.destroy();
    throw error;
  });
  if (!refusal) return channel;
  channel.destroy();
  if (terminal || account.user === 'root' || refusal.askedForPassword) throw explain(account, refusal);
  return startRootBash(link, account, true).catch((error: unknown) => {
    // If the host allows no terminal, the error from the first try is the more useful one.
    throw error instanceof ConnectionError && error.fault === 'sudo' ? error : explain(account, refusal);
  });
}
