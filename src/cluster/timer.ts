// Work that a host does by itself: a script, a service that runs it, and a timer that starts the service.
import type { FleetReader, HostReader } from '../engine/context.js';
import { namedFact, type Fact } from '../engine/fact.js';
import type { Resources } from '../engine/task.js';
import { assignments } from '../facts/text.js';
import { unitState } from '../facts/units.js';
import { thenRun } from '../resources/compose.js';
import { file, MANAGED_NOTE } from '../resources/file.js';
import { service } from '../resources/service.js';
import { renderTemplate } from '../resources/template.js';
import { sh, type Script } from '../ssh/script.js';
import { settingApplies } from './defaults.js';

/** systemd ends the script after this long, unless its timer says otherwise. */
export const TIMER_SECONDS = 1800;

const PREAMBLE = sh`set -euo pipefail
export LC_ALL=C
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY`;

interface Timer {
  readonly description: string;
  /** The keys of the unit's [Timer] section. */
  readonly when: Readonly<Record<string, string | number>>;
  readonly script: Script;
  /** The units that it waits for at a boot. The kubelet by default. */
  readonly after?: string;
  readonly seconds?: number;
}

export const timerUnit = (name: string): string => `provision-${name}`;
const scriptPath = (name: string): string => `/etc/provision/${name}.sh`;
const unitPath = (name: string, type: string): string => `/etc/systemd/system/${timerUnit(name)}.${type}`;

export function timer(name: string, { when, script, ...unit }: Timer): Resources {
  const values = { after: 'kubelet.service', seconds: TIMER_SECONDS, ...unit, script: scriptPath(name) };
  const content = `# ${MANAGED_NOTE}\n${PREAMBLE.source}\n${script.source}\n`;
  return [
    file({ path: scriptPath(name), content, mode: '0600' }),
    file({ path: unitPath(name, 'service'), content: renderTemplate('timer/service.ejs', values) }),
    file({ path: unitPath(name, 'timer'), content: renderTemplate('timer/timer.ejs', { when }) }),
    service({ name: `${timerUnit(name)}.timer`, state: 'running', enabled: true }),
  ];
}

export function withoutTimer(name: string): Resources {
  const unit = timerUnit(name);
  const forget = sh`systemctl stop ${unit}.service 2>/dev/null || true
    systemctl reset-failed ${unit}.service 2>/dev/null || true
    rm -f /var/lib/systemd/timers/stamp-${unit}.timer
    systemctl daemon-reload`;
  return [
    service({ name: `${unit}.timer`, state: 'stopped', enabled: false }),
    ...[scriptPath(name), unitPath(name, 'service')].map((path) => file({ path, content: null })),
    thenRun(file({ path: unitPath(name, 'timer'), content: null }), 'reload systemd', forget),
  ];
}

/** An adopted cluster gets a timer only if the inventory names one of `keys`. One that it has already is kept up. */
export async function timerApplies(
  fleet: FleetReader,
  { read }: HostReader,
  name: string,
  keys: readonly string[],
): Promise<boolean> {
  const named = Promise.all(keys.map((key) => settingApplies(fleet, key)));
  const [{ exists }, applies] = await Promise.all([read(unitState(`${timerUnit(name)}.timer`)), named]);
  return exists || applies.includes(true);
}

export interface TimerState {
  readonly isOn: boolean;
  readonly isAtWork: boolean;
  readonly hasFailed: boolean;
}

export function timerState(name: string): Fact<TimerState> {
  const script = sh`systemctl show -p ActiveState ${timerUnit(name)}.timer | sed s/ActiveState/Timer/
    systemctl show -p ActiveState,Result ${timerUnit(name)}.service`;
  return namedFact(`state of the ${name} timer`, script, ({ stdout }) => {
    const { Timer, ActiveState, Result } = assignments(stdout);
    return { isOn: Timer === 'active', isAtWork: ActiveState === 'activating', hasFailed: Result !== 'success' };
  });
}

/** Why a timer cannot be relied on, and the next step. */
export function timerFault(name: string, { isOn, hasFailed }: TimerState): string | undefined {
  if (!isOn) return 'the timer is not running: run `provision up`';
  return hasFailed ? `the timer's last run failed: see \`journalctl -u ${timerUnit(name)}\`` : undefined;
}
