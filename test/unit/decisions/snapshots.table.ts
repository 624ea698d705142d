import { adopted, controlPlane, decisionsOf, newHost, worker } from './table.js';

const TIMER = 'provision-snapshot.timer';
const FILES = [/snapshot.sh/, /snapshot.service/, /snapshot.timer/];
const INSTALLS = [...FILES, `enable ${TIMER}`, `start ${TIMER}`];
const tools = { packages: { tar: '1', gzip: '1' } };
const running = { ...tools, units: { [TIMER]: 'running' } };

decisionsOf('scheduled-snapshots', {
  'saves etcd daily by default, keeps seven, and catches up': {
    hosts: controlPlane(tools),
    plans: INSTALLS,
    diff: ['OnCalendar=daily', 'Persistent=true', 'head -n -6 '],
  },
  'is switched off by false': {
    hosts: controlPlane(running),
    inventory: { backup: { schedule: false } },
    plans: [`disable ${TIMER}`, `stop ${TIMER}`],
  },
  'then has nothing to do': { hosts: controlPlane(), inventory: { backup: { schedule: false } } },
  'does not come to an adopted cluster': { hosts: controlPlane(tools, adopted), skips: 'backup.schedule' },
  'comes to one that names it': {
    hosts: controlPlane(tools, adopted),
    inventory: { backup: { schedule: 'hourly' } },
    plans: INSTALLS,
    diff: ['OnCalendar=hourly'],
  },
  'stays in one that has it': { hosts: controlPlane(running, adopted), plans: [...FILES, /^have systemd read/] },
});

const SAVES =
  /^save every object and Secret in etcd, the cluster's keys .* in \/srv\/s\/before-reset-\w+.tar.gz on cp$/;
const inventory = { backup: { directory: '/srv/s', schedule: false } };

decisionsOf('last-snapshot', {
  'says where it goes and what it holds, whatever the schedule': { hosts: worker(), inventory, plans: [SAVES] },
  'needs no API server': { hosts: controlPlane({ apiDown: true }), inventory, plans: [SAVES] },
  'tries the data of an etcd that does not answer': {
    hosts: controlPlane({ apiDown: true, facts: { 'etcd member': { problem: 'connection refused' } } }),
    plans: [/if its data can be read, as etcd does not answer$/],
  },
  'has nothing to save on a bare host': { hosts: newHost() },
});
