// 198.18.0.0/15 is set aside for test networks (RFC 2544).
export const GATEWAY = '198.18.0.1';
export const PREFIX_LENGTH = 16;
export const MAX_HOSTS = 1000;

/** Where libvirt is connected. Its guests are behind this address. */
export const HYPERVISOR = { address: '198.18.0.2', mac: '02:00:00:00:00:02', port: 'hypervisor' };

export interface Plug {
  address: string;
  /** An address that goes with the host and that nothing uses: for a virtual IP or a load balancer. */
  spareAddress: string;
  /** Fixed, or neighbours would keep calling the old one for a while after each reboot. */
  mac: string;
  port: string;
}

/** How the host in a slot (from 0) is connected. */
export function plug(slot: number): Plug {
  const [block, last] = [1 + Math.floor(slot / 250), 1 + (slot % 250)];
  const hex = (byte: number): string => byte.toString(16).padStart(2, '0');
  return {
    address: `198.18.${block}.${last}`,
    spareAddress: `198.18.${100 + block}.${last}`,
    mac: `02:00:00:00:${hex(block)}:${hex(last)}`,
    port: `port${slot}`,
  };
}
