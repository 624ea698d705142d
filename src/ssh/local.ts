import { hostname } from 'node:os';
import { startProgram } from '../programs.js';
import { ConnectionError, type Channel, type Dialogue, type Link } from './connection.js';

const KILLED_BY_SIGNAL = 128;

/** A link to the machine that provision runs on. Like sshd, it hands the command to a shell of the current user. */
export function localLink(dialogue: Dialogue): Link {
  const channels: Channel[] = [];
  dialogue.notice(`it is this machine, ${hostname()}, so no SSH is used`);
  return {
    exec(command, terminal) {
      if (terminal) return Promise.reject(new ConnectionError('unreachable', 'there is no terminal for sudo'));
      // The shell is detached so that sudo cannot prompt on our terminal, and Ctrl-C does not kill it before we close it.
      const child = startProgram(['/bin/sh', '-c', command], { detached: true });
      // A failed write means that the shell has ended, which `ended` reports.
      child.stdin.on('error', () => undefined);
      const ended = new Promise<number | ConnectionError>((resolve) => {
        child.on('close', (code) => resolve(code ?? KILLED_BY_SIGNAL));
        child.on('error', ({ message }) => resolve(new ConnectionError('lost', `cannot start a shell: ${message}`)));
      });
      // Only root could signal the root shell. It ends by itself when its input does.
      const destroy = (): void => {
        for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
        child.unref();
      };
      const channel = { stdin: child.stdin, stdout: child.stdout, stderr: child.stderr, ended, destroy };
      channels.push(channel);
      return Promise.resolve(channel);
    },
    close: () => channels.forEach((channel) => channel.destroy()),
  };
}
