export const RESOLV_CONF = '/etc/resolv.conf';
/** Where systemd-resolved lists the servers behind its loopback address. */
export const RESOLVED_SERVERS = '/run/systemd/resolve/resolv.conf';
/** The same for NetworkManager's dnsmasq. */
const NETWORK_MANAGER_SERVERS = '/run/NetworkManager/no-stub-resolv.conf';

export const RESOLVER_FILES = [RESOLV_CONF, RESOLVED_SERVERS, NETWORK_MANAGER_SERVERS];

export function nameserversIn(text = ''): string[] {
  return [...text.matchAll(/^[ \t]*nameserver[ \t]+([^\s#;]+)/gm)].map(([, address = '']) => address);
}
