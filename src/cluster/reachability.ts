import type { CheckContext } from '../engine/context.js';
import { namedFact, type Fact } from '../engine/fact.js';
import { sh } from '../ssh/script.js';

function takesConnections(name: string, port: string): Fact<boolean> {
  const connect = sh`: <>${`/dev/tcp/${name}/${port}`}`;
  const attempt = sh`timeout 15 bash -c ${connect.source}`;
  return namedFact(
    `whether the server ${name}:${port} answers`,
    sh`${attempt} || ${attempt}`,
    ({ code }) => code === 0,
    {
      codes: [0, 1, 124],
      slow: true,
    },
  );
}

/** Whether the host fails to connect to a URL's server. A host of the inventory is not tried, as its name may be yet to come. */
export async function isOutOfReach({ read, inventory }: CheckContext, url: string): Promise<boolean> {
  const { hostname, port, protocol } = new URL(url);
  if (inventory.hosts.some(({ name }) => name.toLowerCase() === hostname)) return false;
  return !(await read(
    takesConnections(hostname.replace(/[[\]]/g, ''), port || (protocol === 'https:' ? '443' : '80')),
  ));
}
