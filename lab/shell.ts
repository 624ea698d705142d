import { $ as zx } from 'zx';

const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin`, LC_ALL: 'C.UTF-8' };

export const $ = zx({ quiet: true, env, stdio: ['ignore', 'pipe', 'pipe'] });

/** Goes before a command that downloads. The lab has no route out, so from inside it this steps back to the machine. */
export const online = process.env.PROVISION_LAB_OUTSIDE
  ? ['nsenter', '--target', process.env.PROVISION_LAB_OUTSIDE, '--net', '--mount']
  : [];

/** Progress goes to stderr, as stdout belongs to the command that `run` or `ssh` was given. */
export function say(message: string): void {
  console.error(`lab: ${message}`);
}
