import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { getOrAdd } from '../../inventory/data.js';
import { packagePath } from '../../package-root.js';
import { loginRefused, type Dialogue } from '../connection.js';
import type { Target } from '../target.js';

export type Answerer = (kind: string, question: string) => Promise<string>;

/** Answers ssh's questions in one login. `passphrases` is shared, so that a person is asked once for each key. */
export function answerer(target: Target, dialogue: Dialogue, passphrases: Map<string, Promise<string>>): Answerer {
  const { password, passphrase } = target.settings;
  let passwordSent = false;
  return async (kind, question) => {
    if (kind === 'notice') {
      dialogue.notice(question);
      return '';
    }
    if (/^Enter (passphrase|PIN) for /.test(question)) {
      if (passphrase) return passphrase.reveal();
      return getOrAdd(passphrases, question, () => dialogue.prompt?.(question) ?? Promise.resolve(''));
    }
    if (kind === 'host' && password) {
      // A wrong password is not sent again, as each try counts toward locking the account.
      if (passwordSent && /password:$/i.test(question))
        throw loginRefused(target, 'tried the password', { password: true });
      if (!passwordSent) {
        passwordSent = true;
        return password.reveal();
      }
    }
    if (dialogue.prompt) return dialogue.prompt(question);
    throw loginRefused(target, `it asks ${JSON.stringify(question)}, and there is no terminal to answer on`);
  };
}

/** Serves templates/ssh/askpass.js on a private socket, so that no secret is in an argument, a variable or a file. */
export async function serveAskpass(answer: Answerer): Promise<{ env: NodeJS.ProcessEnv; close(): void }> {
  const folder = mkdtempSync(join(tmpdir(), 'provision-'));
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    const chunks: Buffer[] = [];
    socket.on('error', () => socket.destroy());
    socket.on('data', (chunk: Buffer) => chunks.push(chunk));
    socket.on('end', () => {
      const [kind = '', ...words] = Buffer.concat(chunks).toString().split(' ');
      answer(kind, words.join(' ').trim()).then(
        (text) => socket.end(`${text}\n`),
        () => socket.destroy(),
      );
    });
  });
  await once(server.listen(join(folder, 'askpass')), 'listening');
  return {
    env: {
      PROVISION_ASKPASS_SOCKET: join(folder, 'askpass'),
      SSH_ASKPASS: packagePath('templates/ssh/askpass.js'),
      SSH_ASKPASS_REQUIRE: 'force',
      // OpenSSH before 8.4 uses SSH_ASKPASS only when there is a display.
      DISPLAY: process.env.DISPLAY ?? ':0',
      PATH: [process.env.PATH, dirname(process.execPath)].join(delimiter),
    },
    close() {
      server.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
