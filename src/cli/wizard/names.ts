import { isIP } from 'node:net';
import { isDnsName } from '../../inventory/addresses.js';
import { NODES_GROUP, ROLES } from '../../inventory/model.js';
import type { Dialog } from './dialog.js';
import type { DraftHost } from './draft.js';

/** Gives each host a valid name of its own: the one it was given, or else its hostname, or else node1, node2... */
export function nameHosts(dialog: Pick<Dialog, 'say'>, hosts: readonly DraftHost[]): void {
  const taken = new Set<string>(['all', NODES_GROUP, ...ROLES]);
  const usable = (name: string): boolean =>
    isDnsName(name) && name.length <= 61 && !isIP(name) && !/^localhost(\.|$)/.test(name);
  const hostnames = hosts.map((host) => host.profile?.kernel.hostname);
  // Names that the user gave are claimed first.
  for (const host of hosts.toSorted((a, b) => Number(!a.name) - Number(!b.name))) {
    const hostname = host.profile?.kernel.hostname;
    const own = hostnames.indexOf(hostname) === hostnames.lastIndexOf(hostname) ? hostname : undefined;
    const wanted = [host.name, own].map((name = '') => name.toLowerCase().replaceAll('_', '-')).find(usable);
    let name = wanted;
    for (let number = 1; name === undefined || taken.has(name); number++)
      name = wanted ? `${wanted}-${number}` : `node${number}`;
    if (host.name && host.name !== name)
      dialog.say(`${host.name} cannot be a host's name here, so it is called ${name}.`);
    host.name = name;
    taken.add(name);
  }
}
