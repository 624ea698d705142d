import type { Emit } from '../engine/events.js';
import type { Fleet } from '../engine/fleet.js';
import { withoutUndefined } from '../inventory/data.js';
import type { Host } from '../inventory/model.js';
import { Secret } from '../inventory/secret.js';
import { styled } from '../report/lines.js';
import { warningLine } from '../report/problems.js';
import { withFleet, type OpenOptions } from '../run/open-fleet.js';
import { keepHeapSmall } from './heap.js';
import type { Project } from './project.js';
import { askHidden, passwordReader } from './prompts.js';

/** A project whose hosts can be reached. Each host is connected to at its first use. */
export interface Session extends Project {
  readonly fleet: Fleet;
  /** Sends the fleet's events to `listener` while `action` runs. At other times only warnings are shown. */
  listening<T>(listener: Emit, action: () => Promise<T>): Promise<T>;
}

/** Asks for the passwords that ansible.cfg wants asked for, as -k and -K would, but only on a terminal. */
async function withAskedPasswords(project: Project): Promise<Project> {
  const { terminal, inventory, selected } = project;
  const { askPass, askBecomePass } = inventory.ansibleRun ?? {};
  if (!terminal.interactive || !(askPass || askBecomePass)) return project;
  const ask = async (key: 'password' | 'sudoPassword', what: string): Promise<Secret | undefined> => {
    const answer = inventory.hosts.some(({ ssh }) => !ssh[key]) && (await passwordReader(terminal)(what));
    return answer ? new Secret(answer, ['ssh', key]) : undefined;
  };
  const asked = withoutUndefined({
    password: askPass ? await ask('password', 'SSH password') : undefined,
    sudoPassword: askBecomePass ? await ask('sudoPassword', 'sudo password') : undefined,
  });
  const hosts = inventory.hosts.map((host) => ({ ...host, ssh: { ...asked, ...host.ssh } }));
  const names = new Set(selected.map(({ name }) => name));
  const secrets = [...inventory.secrets, ...Object.values(asked).flatMap((secret) => secret ?? [])];
  return {
    ...project,
    inventory: { ...inventory, hosts, secrets },
    selected: hosts.filter(({ name }) => names.has(name)),
  };
}

/** Opens the project's hosts for `action`, with the terminal for prompts and warnings. */
export async function withSession<T>(
  opened: Project,
  options: Pick<OpenOptions, 'secrets' | 'discover' | 'parameters'>,
  action: (session: Session) => Promise<T>,
): Promise<T> {
  const project = await withAskedPasswords(opened);
  const { flags, terminal, inventory, selected } = project;
  const forks = flags.forks ?? inventory.ansibleRun?.forks;
  const { signal } = terminal;
  const showWarnings: Emit = (event) => {
    if (event.type === 'warning') terminal.err.line(warningLine(event.message, event.host));
  };
  let listener = showWarnings;
  const listening: Session['listening'] = (next, during) => {
    listener = next;
    return during().finally(() => (listener = showWarnings));
  };
  const trace = (host: Host, text: string): void => terminal.err.line(styled('dim', `[${host.name}] ssh: ${text}`));
  const prompt = terminal.interactive ? (question: string) => askHidden(terminal, question) : undefined;
  const debug = (flags.verbose ?? 0) >= 3 ? trace : undefined;
  const onEvent: Emit = (event) => listener(event);
  keepHeapSmall(inventory.hosts.length);
  return withFleet({ ...options, inventory, selected, signal, forks, prompt, debug, onEvent }, (fleet) => {
    signal.throwIfAborted();
    return action({ ...project, inventory: fleet.reader.inventory, selected: fleet.reader.selected, fleet, listening });
  });
}

/** Fails with the first host's own trouble, such as a refused login, if none of them can be reached. */
export async function reachAny({ fleet }: Session, hosts: readonly Host[]): Promise<void> {
  const logins = hosts.map((host) => fleet.machine(host).shell());
  await Promise.any(logins).catch(() => logins[0]);
}
