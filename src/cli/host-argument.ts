import { InputError } from '../inventory/errors.js';
import type { Host } from '../inventory/model.js';
import type { Invocation } from './invocation.js';
import { openProject, type Project } from './project.js';

/** For a command that takes `[FILE] HOST`. `host` is undefined if the inventory has none of that name. */
export async function openProjectWithHost(
  invocation: Invocation,
): Promise<{ project: Project; name: string; host: Host | undefined }> {
  const { args, name: command } = invocation;
  const written = args.at(-1)?.toLowerCase();
  if (!written || (args.length === 1 && /\/|\.(ya?ml|ini)$/.test(written))) {
    throw new InputError(`name the host: provision ${command} FILE HOST`);
  }
  const project = await openProject(invocation, args.slice(0, -1));
  const host = project.inventory.hosts.find(({ name }) => name.toLowerCase() === written);
  return { project, host, name: host?.name ?? written };
}
