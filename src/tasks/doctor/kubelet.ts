import { causesOn, hostCommand, provisionCommand, type HostExamination } from '../../cluster/diagnosis.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { KUBELET_CONF, KUBELET_CONFIG, membership } from '../../facts/kubeadm.js';
import { linesOf } from '../../facts/text.js';
import { isNode } from '../../inventory/model.js';
import { hostPlatform } from '../../platform/index.js';
import { sh, type Script } from '../../ssh/script.js';
import { restart, serviceFindings, silenceOf, type Cure } from './services.js';

export const KUBEADM_FLAGS = '/var/lib/kubelet/kubeadm-flags.env';

/** A kubelet that has just been started gets a few seconds. */
const silence = silenceOf(
  'the kubelet',
  sh`
    port=$(sed -n 's/^healthzPort: *//p' ${KUBELET_CONFIG})
    address=$(sed -n 's/^healthzBindAddress: *//p' ${KUBELET_CONFIG})
    [ "$port" != 0 ] || exit 0
    for _ in 1 2 3; do
      curl -fsS -m 3 --noproxy '*' -o /dev/null "http://\${address:-127.0.0.1}:\${port:-10248}/healthz" && exit 0
      sleep 1
    done
    exit 1`,
);

function filesWith(flag: string, environment: string): Fact<string[]> {
  const script = sh`grep -lsF -e ${flag} ${[environment, KUBEADM_FLAGS]} /etc/systemd/system/kubelet.service{,.d/*.conf}`;
  return namedFact(`files with ${flag}`, script, ({ stdout }) => linesOf(stdout), { codes: 'any' });
}

async function cure(context: FleetReader & HostReader, complaint: string): Promise<Cure> {
  const { host, read, inventory } = context;
  const thenRestart = (advice: string, first?: Script): Cure => {
    const script = first ? sh`${first} && systemctl restart kubelet` : restart('kubelet');
    return { advice, command: hostCommand(inventory, host.name, script) };
  };
  if (/swap on/i.test(complaint)) {
    const command = provisionCommand(inventory, 'up', '--limit', host.name);
    return { advice: '`provision up` turns swap off, now and at boot.', command };
  }
  const flag = /flag.*?(--[a-z][\w-]*)|(--[a-z][\w-]*)\\?" flag/.exec(complaint)?.slice(1).find(Boolean);
  if (flag) {
    const files = await read(filesWith(flag, (await hostPlatform(context)).kubeletEnvironment));
    const advice = `Correct or remove ${flag} in ${files.join(' and ') || "the kubelet's unit"}, and then restart the kubelet.`;
    return thenRestart(advice, sh`systemctl daemon-reload`);
  }
  if (/kubelet config|config\.yaml|invalid configuration/i.test(complaint)) {
    return thenRestart(
      `The command replaces ${KUBELET_CONFIG} with the cluster's copy, which needs the API. It keeps the old file as config.yaml.bak.`,
      sh`cp -p ${KUBELET_CONFIG}{,.bak} && kubeadm upgrade node phase kubelet-config`,
    );
  }
  return thenRestart('Mend what the message names, and then restart the kubelet.');
}

export const kubelet: HostExamination = {
  subject: 'the kubelet',
  on: isNode,
  async examine(context) {
    const { host, read, inventory } = context;
    const { joined, unfinishedInit } = await read(membership);
    if (joined && !unfinishedInit) {
      const follows = causesOn(host.name, 'host', 'disk', 'clock', 'containerd', 'certificate');
      const service = { area: 'kubelet', label: 'the kubelet', silence, follows } as const;
      return serviceFindings(context, { ...service, cure: (complaint) => cure(context, complaint) });
    }
    return [
      {
        area: 'kubelet',
        host: host.name,
        summary: unfinishedInit ? 'kubeadm init has not finished' : 'the host has not joined the cluster',
        evidence: [
          unfinishedInit ? 'its log is /var/log/provision/kubeadm-init.log' : `there is no ${KUBELET_CONF} in use`,
        ],
        advice: '`provision up` goes on from where the host is.',
        command: provisionCommand(inventory, 'up'),
        follows: causesOn(host.name, 'host', 'disk', 'containerd'),
      },
    ];
  },
};
