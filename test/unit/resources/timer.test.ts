import { MANAGED_NOTE } from '../../../src/resources/file.js';
import { plansOf } from './table.js';

const timer = (more = {}) => ({
  timer: { name: 'report', run: 'date +%F', schedule: ['daily', 'Mon 03:00'], ...more },
});
const ours = { '/etc/systemd/system/report.timer': `# ${MANAGED_NOTE}\n` };

plansOf('timer', {
  'writes its script and units, and starts it': {
    tasks: timer({ description: '100% sure', user: 'lab', env: { TOKEN: 'hunter2' } }),
    plans: [
      'create /etc/provision/timers/report.env (secret, so no diff)',
      'create /usr/local/libexec/provision/report.sh',
      'create /etc/systemd/system/report.service',
      'create /etc/systemd/system/report.timer',
      'have systemd read report.service',
      'enable report.timer',
      'start report.timer',
    ],
    deferred: true,
    diff: ['+date +%F', '+Description=100%% sure', '+User=lab', '+OnCalendar=daily\n+OnCalendar=Mon 03:00'],
    hides: 'hunter2',
  },
  'stops it before it removes its files': {
    tasks: { timer: { name: 'report', state: 'absent' } },
    host: { files: ours, units: { 'report.timer': 'running' } },
    plans: [
      'disable report.timer',
      'stop report.timer',
      'remove /etc/systemd/system/report.timer',
      /^have systemd read/,
    ],
  },
  'has nothing to remove on a bare host': { tasks: { timer: { name: 'report', state: 'absent' } } },
  "never takes the name of a package's service": {
    tasks: timer({ name: 'sshd' }),
    host: { units: { 'sshd.service': 'running' } },
    fails: 'has the name of /usr/lib/systemd/system/sshd.service',
  },
  "never removes the owner's unit": {
    tasks: timer({ state: 'absent' }),
    host: { files: { '/etc/systemd/system/report.timer': '[Timer]\n' } },
    fails: 'which provision did not write',
  },
  'fails for a schedule that systemd cannot read': {
    tasks: timer({ schedule: 'often' }),
    host: { facts: { 'the schedule often': "Failed to parse calendar specification 'often'" } },
    fails: "'often'",
  },
  "rejects cron's form": { tasks: timer({ schedule: '0 3 * * *' }), rejects: "cron's form" },
});
