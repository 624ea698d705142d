import { isIPv4 } from 'node:net';
import { isProvisioned } from '../../cluster/addresses.js';
import { keepsExistingSettings } from '../../cluster/adoption.js';
import type { Feature } from '../../cluster/feature.js';
import { HOST_GUARDS } from '../../cluster/guards.js';
import { liveCluster, nodeOf } from '../../cluster/live.js';
import { hostsAndNodes, keptName } from '../../cluster/node-names.js';
import { podLinks } from '../../cluster/networks/index.js';
import { osSettings } from '../../cluster/settings/hosts.js';
import { skip, task } from '../../engine/task.js';
import { fileText, pathExists } from '../../facts/files.js';
import { kernel } from '../../facts/system.js';
import { unitState } from '../../facts/units.js';
import { hostPlatform } from '../../platform/index.js';
import { runOnHost, thenRun } from '../../resources/compose.js';
import { file, MANAGED_NOTE } from '../../resources/file.js';
import { kernelModules } from '../../resources/kernel-modules.js';
import { service } from '../../resources/service.js';
import { sysctl } from '../../resources/sysctl.js';
import { sh } from '../../ssh/script.js';
import { forwarding } from './forwarding.js';
import { leftovers } from './leftovers.js';
import { rebootIfNeeded } from './reboot.js';
import { selinux } from './selinux.js';
import { swap } from './swap.js';

const hostname = task('hostname', 'Set the hostname', async (context) => {
  const { name } = context.host;
  const [live, saved, cluster, kept, oldName, cloudInit] = await Promise.all([
    context.read(kernel),
    context.read(fileText('/etc/hostname')),
    liveCluster(context),
    keepsExistingSettings(context),
    keptName(context),
    context.read(pathExists('/etc/cloud/cloud.cfg.d')),
  ]);
  const nodeName = cluster ? nodeOf(cluster, context.host)?.metadata.name : oldName;
  if (nodeName ? nodeName !== name : kept) return skip(`its kubelet knows it as ${nodeName ?? live.hostname}`);

  // A full name such as node1.example.com stays, as Kerberos and mail depend on it. kubeadm is told the node's name.
  const fits = (found = ''): boolean => `${found.trim().toLowerCase()}.`.startsWith(`${name}.`);
  return [
    cloudInit &&
      file({
        path: '/etc/cloud/cloud.cfg.d/99-provision.cfg',
        content: `# ${MANAGED_NOTE}\npreserve_hostname: true\n`,
      }),
    !fits(saved) && file({ path: '/etc/hostname', content: `${fits(live.hostname) ? live.hostname : name}\n` }),
    !fits(live.hostname) &&
      runOnHost(
        `set the hostname to ${name} (now ${live.hostname})`,
        sh`hostname ${name} || hostnamectl --transient set-hostname ${name}`,
      ),
  ];
});

const hostsFile = task('hosts-file', 'List the hosts in /etc/hosts', (context) => {
  const hosts = context.inventory.hosts.filter((host) => isProvisioned(host) && isIPv4(host.address));
  return [hostsAndNodes(hosts)];
});

export const networkManager = task(
  'network-manager',
  "Keep NetworkManager off the pods' links",
  async ({ read, inventory }) => {
    if (!(await read(unitState('NetworkManager.service'))).exists) return skip('it is not installed');
    const devices = [...podLinks(inventory), 'veth*'].map((name) => `interface-name:${name}`).join(';');
    const content = `# ${MANAGED_NOTE}\n[keyfile]\nunmanaged-devices+=${devices}\n`;
    return [
      thenRun(
        file({ path: '/etc/NetworkManager/conf.d/90-provision.conf', content }),
        'reload NetworkManager',
        sh`! systemctl is-active --quiet NetworkManager || systemctl reload NetworkManager`,
      ),
      // Its routing rules send the pods' traffic out of the cloud NIC.
      service({ name: 'nm-cloud-setup.timer', state: 'stopped', enabled: false }),
      service({ name: 'nm-cloud-setup.service', enabled: false }),
    ];
  },
);

const bridgeNetfilter = task('bridge-netfilter', 'Let iptables see bridged traffic', () => [
  kernelModules('kubernetes', ['overlay', 'br_netfilter']),
  sysctl('kubernetes', {
    'net.bridge.bridge-nf-call-iptables': 1,
    'net.bridge.bridge-nf-call-ip6tables': 1,
    'net.ipv4.ip_forward': 1,
  }),
]);

const extraModules = task('extra-modules', 'Install the netfilter modules', async (context) => [
  (await hostPlatform(context)).netfilterModules,
]);

export const os: Feature = {
  sections: [osSettings],
  guards: HOST_GUARDS,
  tasks: [
    hostname,
    hostsFile,
    selinux,
    bridgeNetfilter,
    swap,
    rebootIfNeeded,
    extraModules,
    networkManager,
    forwarding,
    leftovers,
  ],
};
