import { task } from '../../engine/task.js';
import { kernelModules } from '../../resources/kernel-modules.js';
import { sysctl } from '../../resources/sysctl.js';

export const bridgeNetfilter = task('bridge-netfilter', 'Let iptables see bridged traffic', () => [
  kernelModules('kubernetes', ['overlay', 'br_netfilter']),
  sysctl('kubernetes', {
    'net.bridge.bridge-nf-call-iptables': 1,
    'net.bridge.bridge-nf-call-ip6tables': 1,
    'net.ipv4.ip_forward': 1,
  }),
]);
