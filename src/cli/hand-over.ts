import type { Connector, Shell } from '../ssh/types.js';

/**
 * Two views of a connector. The second starts with what the first got for each host, a failure too, so that no host is
 * logged in to, or waited for, twice.
 */
export function handOver(connector: Connector): [Connector, Connector] {
  const left = new Map<string, Promise<Shell>>();
  const close = (): Promise<void> => connector.close();
  const first: Connector['connect'] = (host) => {
    const shell = connector.connect(host);
    left.set(host.name, shell);
    return shell;
  };
  const second: Connector['connect'] = (host) => {
    const shell = left.get(host.name) ?? connector.connect(host);
    left.delete(host.name);
    return shell;
  };
  return [
    { connect: first, close },
    { connect: second, close },
  ];
}
