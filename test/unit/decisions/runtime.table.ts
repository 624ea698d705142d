import { sha256 } from '../../../src/resources/replace-file.js';
import { OWN_KEYS, ownKeysText } from '../../../src/tasks/runtime/own-keys.js';
import { fails } from '../../support/fake-host.js';
import { adopted, db2Host, decisionsOf, dockerRuns, newHost, newWorker, worker } from './table.js';

const DAEMON_JSON = '/etc/docker/daemon.json';
const CONFIG = '/etc/containerd/config.toml';
const WATCH = /^have \S+ note which/;
const START_DOCKER = [WATCH, 'enable docker', 'start docker'];
const units = { 'docker.service': 'stopped' } as const;
const CGROUP_V1 = { 'cgroup version': 1 };
const cgroupfs = { runtime: { cgroupDriver: 'cgroupfs' } };
const debug = { runtime: { docker: { debug: true } } };
const db2WithContainers = (count) => db2Host({ units: { 'docker.service': 'running' }, facts: dockerRuns(count) });
const RESTART_DOCKER = `restart docker: ${DAEMON_JSON} changed`;

decisionsOf('docker', {
  'needs no daemon.json on cgroup v2': { hosts: newHost({ units }), plans: START_DOCKER },
  'sets the systemd driver on cgroup v1, and keeps other keys': {
    hosts: newHost({ facts: CGROUP_V1, files: { [DAEMON_JSON]: '{\n  "mtu": 1400\n}\n' } }),
    plans: [`edit ${DAEMON_JSON}`, ...START_DOCKER],
    diff: [/^\+.*native.cgroupdriver=systemd/m, /^[+ ].*"mtu": 1400/m],
  },
  'leaves the driver of a Db2 host alone': { hosts: db2Host({ units, facts: CGROUP_V1 }), plans: START_DOCKER },
  'refuses cgroupfs on cgroup v2': { hosts: newHost(), inventory: cgroupfs, refuses: 'for cgroup v1 hosts only' },
  "follows a member's kubelet, whatever the inventory says": {
    hosts: worker(),
    inventory: cgroupfs,
    warns: ['kubelets use systemd'],
  },
  'restarts a Docker that runs with the wrong driver': {
    hosts: worker({ facts: dockerRuns(0, 'cgroupfs') }),
    plans: ['restart docker: it runs with the cgroupfs cgroup driver, not systemd'],
    risks: ['restart'],
  },
  'asks before a restart on a member': {
    hosts: worker(),
    inventory: debug,
    plans: [`edit ${DAEMON_JSON}`, RESTART_DOCKER],
    risks: ['restart'],
  },
  'asks before a restart under a container': {
    hosts: db2WithContainers(1),
    inventory: debug,
    plans: [`create ${DAEMON_JSON}`, WATCH, RESTART_DOCKER],
    risks: ['restart'],
  },
  'restarts an idle Docker without asking': {
    hosts: db2WithContainers(0),
    inventory: debug,
    plans: [`create ${DAEMON_JSON}`, WATCH, RESTART_DOCKER],
  },
  'starts a stopped Docker without asking': { hosts: worker({ units }), plans: ['enable docker', 'start docker'] },
  'refuses a daemon.json that it cannot parse': {
    hosts: worker({ files: { [DAEMON_JSON]: '{ "mtu": ' } }),
    refuses: DAEMON_JSON,
  },
  "keeps an adopted node's settings": {
    hosts: worker({ packages: { 'docker-ce': '26.1.5' } }, adopted),
    inventory: debug,
    skips: 'keeps its Docker settings',
  },
});

const SET_UP = [`create ${CONFIG}`, 'create /etc/crictl.yaml', WATCH, 'enable containerd', 'start containerd'];
const RESTART_CONTAINERD = `restart containerd: ${CONFIG} changed`;
const runsWith = (status) => ({ facts: { 'containerd status': { enabled: true, ...status } } });
const noOverlay = { runtime: undefined };

decisionsOf('containerd', {
  'writes a version 2 file for containerd 1': {
    hosts: newHost({ packages: { 'containerd.io': '1.7.24' } }),
    inventory: noOverlay,
    plans: SET_UP,
    diff: ['version = 2', 'SystemdCgroup = true'],
  },
  'writes a version 3 file for containerd 2': {
    hosts: newHost({ packages: { 'containerd.io': '2.1.4' } }),
    inventory: noOverlay,
    plans: SET_UP,
    diff: ['version = 3', 'SystemdCgroup = true'],
  },
  'takes cgroupfs on cgroup v1': {
    hosts: newHost({ facts: CGROUP_V1 }),
    inventory: cgroupfs,
    plans: SET_UP,
    diff: ['SystemdCgroup = false'],
  },
  "gives a new worker the cluster's driver": {
    hosts: newWorker({ facts: CGROUP_V1 }),
    inventory: cgroupfs,
    plans: SET_UP,
    diff: ['SystemdCgroup = true'],
    warns: ['kubelets use systemd'],
  },
  "follows a member's own kubelet": {
    hosts: worker({ membership: { cgroupDriver: 'cgroupfs' } }),
    plans: [`edit ${CONFIG}`, RESTART_CONTAINERD],
    risks: ['restart'],
    diff: [/^\+.*SystemdCgroup = false/m],
  },
  'restarts a containerd that runs with the wrong driver': {
    hosts: worker(runsWith({ cgroupDriver: 'cgroupfs' })),
    plans: [/^restart containerd: .*cgroupfs/],
    risks: ['restart'],
  },
  'restarts a containerd that runs without CRI': {
    hosts: worker(runsWith({ enabled: false })),
    plans: [/^restart containerd: .*CRI/],
    risks: ['restart'],
  },
  "keeps an adopted node's file, and does not restart it": { hosts: worker({}, adopted), plans: [WATCH] },
  'is skipped on a Db2 host': { hosts: db2Host(), skips: 'only nodes need' },
});

const VERDICT = "'s verdict on the config";
const digest = (value) => sha256(JSON.stringify(value));
const dockerHas = (settings, ...keys) => ({
  files: {
    [DAEMON_JSON]: { text: JSON.stringify(settings), mode: '0600' },
    [OWN_KEYS]: { text: ownKeysText(keys), mode: '0600' },
  },
});

decisionsOf('docker', {
  'refuses what dockerd rejects': {
    hosts: worker({ facts: { [`docker${VERDICT}`]: fails(1, "directives don't match: log-drivr") } }),
    inventory: { runtime: { docker: { 'log-drivr': 'json-file' } } },
    refuses: 'docker rejects the settings',
  },
  'goes on with a dockerd that is too old to judge': {
    hosts: worker({ facts: { [`docker${VERDICT}`]: fails(125, 'unknown flag: --validate') } }),
    inventory: debug,
    plans: [`edit ${DAEMON_JSON}`, RESTART_DOCKER],
    risks: ['restart'],
  },
  "takes out a key that has left the inventory, and keeps the owner's": {
    hosts: worker(dockerHas({ mtu: 1400, debug: true }, { path: ['debug'], digests: [digest(true)] })),
    plans: [`edit ${DAEMON_JSON}`, RESTART_DOCKER],
    risks: ['restart'],
    diff: [/^-.*"debug"/m, /^[+ ].*"mtu": 1400/m],
  },
  "gives such a key the owner's value back": {
    hosts: worker(dockerHas({ mtu: 1300 }, { path: ['mtu'], digests: [digest(1300)], was: 1400 })),
    plans: [`edit ${DAEMON_JSON}`, RESTART_DOCKER],
    risks: ['restart'],
    diff: [/^\+.*"mtu": 1400/m],
  },
  'leaves such a key alone once the owner has changed it': {
    hosts: worker(dockerHas({ mtu: 1200 }, { path: ['mtu'], digests: [digest(1300)] })),
  },
});

decisionsOf('containerd', {
  'refuses what containerd rejects': {
    hosts: worker({ facts: { [`containerd${VERDICT}`]: fails(1, 'failed to load TOML') } }),
    inventory: { runtime: { containerd: { oom_score: 'low' } } },
    refuses: 'containerd rejects the settings',
  },
});
