// Settings that would stop a component, and the ways back from them.
import { stringify } from 'yaml';
import { ENCRYPTION_FLAGS } from '../../../src/cluster/encryption/keys.js';
import { CONFIG_COPY } from '../../../src/tasks/reconfigure/config-copy.js';
import { cluster, prints } from '../../support/fake-host.js';
import { Output } from '../../support/host-states.js';
import { controlPlane, decisionsOf, worker } from './table.js';

const risks = ['restart'];
const POLICY = '/etc/audit-policy/policy.yaml';
const VOLUME = { name: 'audit', hostPath: '/etc/audit-policy', mountPath: '/audit' };
const flag = (name: string, value: string) => ({ extraArgs: [{ name, value }] });
const apiServer = (settings) => ({ kubernetes: { kubeadm: { apiServer: settings } } });
const audit = apiServer({ ...flag('audit-policy-file', '/audit/policy.yaml'), extraVolumes: [VOLUME] });

function manifest(...flags: string[]) {
  const volumeMounts = [{ name: 'audit', mountPath: '/audit' }];
  const volumes = flags.length > 0 ? [{ name: 'audit', hostPath: { path: VOLUME.hostPath } }] : [];
  const spec = { containers: [{ command: ['kube-apiserver', ...flags], volumeMounts }], volumes };
  return { '/etc/kubernetes/manifests/kube-apiserver.yaml': stringify({ spec }) };
}

const AUDIT_FLAG = '--audit-policy-file=/audit/policy.yaml';
const reading = (state: string) =>
  controlPlane({
    files: manifest(AUDIT_FLAG),
    facts: {
      'static pods': {
        'kube-apiserver': {
          image: 'kube-apiserver:v1.34.3',
          flags: [AUDIT_FLAG, ...ENCRYPTION_FLAGS.map(({ name, value }) => `--${name}=${value}`)],
        },
      },
      'the files that kube-apiserver reads': prints(state),
    },
  });
const verdict = (code: number, text: string) => ({
  facts: { "kube-apiserver's verdict on the config": new Output(code, text, '') },
});

decisionsOf('control-plane-settings', {
  'refuses a flag that the program rejects': {
    hosts: controlPlane(verdict(1, 'Usage:\nError: unknown flag: --event-tll\n')),
    inventory: apiServer(flag('event-tll', '2h')),
    refuses: 'kube-apiserver rejects its new flags',
  },
  'leaves a flag to the trial if the program cannot be asked': {
    hosts: controlPlane(verdict(126, 'timeout: failed to run command: Operation not permitted')),
    inventory: apiServer(flag('event-ttl', '2h')),
    plans: [/event-ttl$/],
    risks,
  },
  'refuses a flag whose file the host lacks': {
    hosts: controlPlane({ files: manifest() }),
    inventory: audit,
    refuses: `--audit-policy-file names ${POLICY}: no such file`,
  },
  'refuses a flag whose file is in no volume': {
    hosts: controlPlane({ files: { ...manifest(), [POLICY]: 'rules: []' } }),
    inventory: apiServer(flag('audit-policy-file', POLICY)),
    refuses: 'the pod does not see it',
  },
  'refuses a volume whose file the host lacks': {
    hosts: controlPlane({ files: manifest() }),
    inventory: apiServer({ extraVolumes: [{ ...VOLUME, hostPath: POLICY, pathType: 'File' }] }),
    refuses: `extraVolumes names ${POLICY}: no such file`,
  },
  'takes a flag whose file is there': {
    hosts: controlPlane({ files: { ...manifest(), [POLICY]: 'rules: []' } }),
    inventory: audit,
    plans: [/audit-policy-file/],
    risks,
  },
  'takes a flag that names a file to write': {
    hosts: controlPlane(),
    inventory: apiServer(flag('audit-log-path', '/var/log/audit.log')),
    plans: [/audit-log-path$/],
    risks,
  },
  'restarts a pod whose file has changed': {
    hosts: reading('changed'),
    plans: [`restart kube-apiserver: ${POLICY} changed`],
    risks,
  },
  'only notes a file that the pod runs with': { hosts: reading('unnoted'), waits: [/^note which/] },
  'leaves a pod alone whose file is the same': { hosts: reading('same'), waits: [] },
  'warns of a file that has gone': { hosts: reading('missing'), warns: ['would not start again'] },
});

decisionsOf('kubelet-settings', {
  'restarts no kubelet for a change that never reached it': {
    hosts: worker({}, cluster({ notes: { 'kubelet.uid-node1': '[{"part":"kubelet","path":["maxPods"]}]' } })),
    waits: ['note that the kubelet has its settings'],
  },
});

const EVENT_TTL = flag('event-ttl', '2h');
const made = {
  kubeadm: [{ path: ['apiServer', 'extraArgs', 'event-ttl'], value: EVENT_TTL.extraArgs }],
  kubelet: [{ path: ['reservedSystemCPUs'], value: '6-7' }],
};
const kubeletConfig = { '/var/lib/kubelet/config.yaml': 'reservedSystemCPUs: 6-7\n' };
const withNotes = cluster({ notes: { made: JSON.stringify(made) } });
const MENDS_KUBELET = 'restart the kubelet with the changed kubelet.reservedSystemCPUs';
const files = { [CONFIG_COPY]: JSON.stringify({ config: { apiServer: EVENT_TTL }, made, nodeName: 'cp' }) };

decisionsOf('recover-settings', {
  'ends a trial that was cut short, with no consent': {
    hosts: controlPlane({ apiDown: true, facts: { 'trials of settings': ['kube-apiserver'] } }),
    plans: [/^put back the earlier settings of kube-apiserver/],
  },
  'takes a dropped flag out while the API is down': {
    hosts: controlPlane({ apiDown: true, files }),
    plans: [/^restart kube-apiserver with the changed .*event-ttl, as the API does not answer/],
    risks,
  },
  "takes a dropped key out of a control plane's kubelet while the API is down": {
    hosts: controlPlane({ apiDown: true, files: { ...files, ...kubeletConfig } }),
    inventory: apiServer(EVENT_TTL),
    plans: [MENDS_KUBELET],
    risks,
    diff: ['-reservedSystemCPUs'],
  },
  "takes a dropped key out of a worker's kubelet that is down": {
    hosts: worker({ files: kubeletConfig, units: { 'kubelet.service': 'stopped' } }, withNotes),
    plans: [MENDS_KUBELET],
    risks,
  },
  'leaves a kubelet that runs to the usual roll': { hosts: worker({ files: kubeletConfig }, withNotes) },
  'leaves that to the cluster while the API answers': { hosts: controlPlane({ files }) },
  'leaves the pods alone while the inventory is unchanged': {
    hosts: controlPlane({ apiDown: true, files }),
    inventory: apiServer(EVENT_TTL),
  },
});
