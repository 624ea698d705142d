import { describeInventory, withHosts } from '../../inventory/load.js';
import { hostsWithRole, ROLES } from '../../inventory/model.js';
import { upPlaybook } from '../../playbook/load.js';
import { allSections, ownPlaybooks } from '../../playbook/section.js';
import { selectPlays } from '../../playbook/select.js';
import { JSON_VERSION } from '../../report/json-lines.js';
import { styled } from '../../report/lines.js';
import { count } from '../../report/words.js';
import { ConfigFiles } from '../../ssh/config-files.js';
import { describeTarget } from '../../ssh/target.js';
import { features } from '../../tasks/features.js';
import { EXIT, type ExitCode, type Invocation } from '../invocation.js';
import { openProject } from '../project.js';

export async function validate(invocation: Invocation): Promise<ExitCode> {
  const { inventory, flags, terminal } = await openProject(invocation);

  const { before, after } = ownPlaybooks(inventory);
  if (before.length + after.length > 0) selectPlays(await upPlaybook(inventory), inventory);
  for (const feature of features) await feature.readFiles?.(inventory, { download: false });

  if (flags.json) {
    const files = new ConfigFiles();
    const hosts = inventory.hosts.map((host) => ({ ...host, ssh: { ...host.ssh, ...describeTarget(host, files) } }));
    terminal.out.json({ version: JSON_VERSION, ...describeInventory(withHosts(inventory, hosts), allSections) });
    return EXIT.done;
  }
  const used = ROLES.filter((role) => hostsWithRole(inventory, role).length > 0);
  const roles = used.map((role) => `${hostsWithRole(inventory, role).length} ${role}`);
  const contents = count(inventory.hosts.length, 'host') + (roles.length > 0 ? ` (${roles.join(', ')})` : '');
  terminal.out.line([styled('green', `${inventory.file} is valid: `), contents]);
  return EXIT.done;
}
