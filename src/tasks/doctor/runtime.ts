import { isProvisioned } from '../../cluster/addresses.js';
import {
  causesOn,
  hostCommand,
  provisionCommand,
  type Finding,
  type HostExamination,
} from '../../cluster/diagnosis.js';
import { clusterSpec } from '../../cluster/spec.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { namedFact } from '../../engine/fact.js';
import { requireDocker } from '../../facts/docker-containers.js';
import { membership } from '../../facts/kubeadm.js';
import { liveCri } from '../../facts/runtime.js';
import { isNode } from '../../inventory/model.js';
import { installedPackages } from '../../platform/index.js';
import { sh } from '../../ssh/script.js';
import { restart, serviceFindings, silenceOf, type Cure } from './services.js';

export const CONTAINERD_CONFIG = '/etc/containerd/config.toml';
export const DOCKER_CONFIG = '/etc/docker/daemon.json';

/** Why the CRI plugin is not loaded, or undefined if it is. Unlike curl, ctr can ask on every OS. */
const criFault = namedFact(
  'CRI plugin',
  sh`timeout 10 ctr plugins ls -d 'id==cri' 'type~=io.containerd.cri'`,
  ({ stdout }) => {
    const error = /^\s*Message:\s*(.+)/m.exec(stdout)?.[1];
    return error ?? (/^ID:\s+cri$/m.test(stdout) ? undefined : 'the plugin is disabled');
  },
  { slow: true },
);

/** Whether provision has set the node's runtimes up. An adopted node keeps its own, and may have no Docker. */
async function isBuiltByUs(context: FleetReader & HostReader): Promise<boolean> {
  const [spec, own] = await Promise.all([clusterSpec(context), context.read(membership)]);
  return isNode(context.host) && (spec.origin === 'built' || own.origin === 'built');
}

async function configCure(context: FleetReader & HostReader): Promise<Cure> {
  const { host, inventory } = context;
  if (await isBuiltByUs(context)) {
    return {
      advice: `\`provision up\` writes ${CONTAINERD_CONFIG} anew and restarts containerd. If the setting comes from runtime.containerd in the inventory, correct it there first.`,
      command: provisionCommand(inventory, 'up', '--limit', host.name, '--allow', 'restart'),
    };
  }
  const command = hostCommand(inventory, host.name, restart('containerd'));
  return { advice: `Correct ${CONTAINERD_CONFIG}, and then restart containerd.`, command };
}

async function criFindings(context: FleetReader & HostReader): Promise<Finding[]> {
  const { host, read } = context;
  const about = { area: 'containerd', host: host.name } as const;
  const [fault, live, { joined, cgroupDriver }] = await Promise.all([read(criFault), read(liveCri), read(membership)]);
  if (fault) {
    const summary = 'containerd runs without its CRI plugin, which the kubelet needs';
    const follows = causesOn(host.name, 'disk');
    return [{ ...about, summary, evidence: [fault], ...(await configCure(context)), follows }];
  }
  if (!joined || !cgroupDriver || !live?.cgroupDriver || live.cgroupDriver === cgroupDriver) return [];
  return [
    {
      ...about,
      summary: 'containerd and the kubelet are set to different cgroup drivers',
      evidence: [`containerd runs with ${live.cgroupDriver}, and the kubelet's config has ${cgroupDriver}`],
      ...(await configCure(context)),
      // containerd 2 tells the kubelet its driver, and the kubelet follows it.
      warning: parseInt((await installedPackages(context)).get('containerd.io') ?? '') >= 2,
    },
  ];
}

function generalCure({ host, inventory }: FleetReader & HostReader, unit: string): Cure {
  const advice = `Mend what the message names, and then restart it. \`systemctl cat ${unit}\` shows how it is started.`;
  return { advice, command: hostCommand(inventory, host.name, restart(unit)) };
}

export const containerd: HostExamination = {
  subject: 'containerd',
  on: isProvisioned,
  async examine(context) {
    const findings = await serviceFindings(context, {
      area: 'containerd',
      label: 'containerd',
      silence: silenceOf('containerd', sh`timeout 10 ctr version`),
      follows: causesOn(context.host.name, 'disk'),
      cure: (complaint) =>
        /toml|config|plugin/i.test(complaint) ? configCure(context) : generalCure(context, 'containerd'),
    });
    const answers = findings.every(({ warning }) => warning);
    return answers && isNode(context.host) ? [...findings, ...(await criFindings(context))] : findings;
  },
};

export const docker: HostExamination = {
  subject: 'Docker',
  on: isProvisioned,
  async examine(context) {
    const { host } = context;
    if (!host.roles.includes('db2') && !(await isBuiltByUs(context))) return [];
    const general = generalCure(context, 'docker');
    const advice = `Correct ${DOCKER_CONFIG}, and runtime.docker in the inventory if the setting comes from there. Then restart Docker.`;
    return serviceFindings(context, {
      area: 'docker',
      label: 'Docker',
      silence: silenceOf('Docker', sh`${requireDocker}; timeout 10 docker ps -q`),
      follows: causesOn(host.name, 'disk', 'containerd'),
      cure: (complaint) => (/daemon\.json|config/i.test(complaint) ? { ...general, advice } : general),
    });
  },
};
