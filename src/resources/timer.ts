// A user's own timer. Those of provision are in src/cluster/timer.ts.
import { checkResources } from '../engine/check.js';
import { StepError } from '../engine/errors.js';
import { namedFact, type Fact, type FactOutput } from '../engine/fact.js';
import type { Resource } from '../engine/task.js';
import { fileState } from '../facts/files.js';
import { assignments } from '../facts/text.js';
import { unitState } from '../facts/units.js';
import { checkedScript, sh, type Script } from '../ssh/script.js';
import { file, MANAGED_NOTE } from './file.js';
import { service } from './service.js';

export interface TimerSpec {
  /** The units are NAME.timer and NAME.service. */
  readonly name: string;
  /** Run by bash under `set -euo pipefail`. */
  readonly run?: Script;
  /** Values of systemd's OnCalendar, such as `daily`. */
  readonly schedule?: readonly string[];
  readonly description?: string;
  readonly user?: string;
  readonly cwd?: string;
  /** Only root can read the values. */
  readonly env?: Readonly<Record<string, string>>;
  readonly timeoutSeconds?: number;
  readonly randomDelaySeconds?: number;
  /** A run that was missed while the host was off is made up for. */
  readonly persistent?: boolean;
  readonly state?: 'present' | 'absent';
}

export const TIMER_NAME = /^\w[\w.-]{0,199}$/;

const unitPath = (unit: string): string => `/etc/systemd/system/${unit}`;

/** The file that a unit comes from, or '' if there is no such unit. */
function unitFile(unit: string): Fact<string> {
  const script = sh`systemctl show -p FragmentPath -- ${unit}`;
  return namedFact(`the file of ${unit}`, script, ({ stdout }) => assignments(stdout)['FragmentPath'] ?? '');
}

/** systemd only logs a schedule that it cannot read. Before version 236 it cannot be asked. */
function scheduleFault(schedule: string): Fact<string | undefined> {
  const parse = ({ stderr }: FactOutput): string | undefined => /^Failed to parse calendar.*/m.exec(stderr)?.[0];
  const absent = /Failed to parse calendar|Hint:|Unknown operation/;
  return namedFact(`the schedule ${schedule}`, sh`systemd-analyze calendar -- ${schedule}`, parse, { absent });
}

type Section = readonly (readonly [key: string, value: string | number | boolean | undefined])[];

function unitText(sections: Readonly<Record<string, Section>>): string {
  const line = ([key, value]: Section[number]): string => {
    if (/[\r\n]|\\$/.test(String(value))) throw new StepError(`a timer's ${key} must be one line`);
    return value === undefined ? '' : `${key}=${String(value).replaceAll('%', '%%')}\n`;
  };
  const parts = Object.entries(sections).map(([name, section]) => `[${name}]\n${section.map(line).join('')}`);
  return `# ${MANAGED_NOTE}\n${parts.join('\n')}`;
}

/** Has systemd read the units again if their files have changed, whether in this run or in one that was stopped. */
function reloaded(units: readonly string[]): Resource {
  return async ({ read, earlierChanges }) => {
    const [states, earlier] = await Promise.all([
      Promise.all(units.map((unit) => read(unitState(unit)))),
      earlierChanges(),
    ]);
    const isEdited = (unit: string): boolean => earlier.some(({ writes = {} }) => unitPath(unit) in writes);
    if (!states.some(({ needsReload }) => needsReload) && !units.some(isEdited)) return [];
    return [
      { summary: `have systemd read ${units.join(' and ')}`, apply: ({ run }) => run(sh`systemctl daemon-reload`) },
    ];
  };
}

/** A script that systemd runs on a schedule. It never takes over a unit that provision did not write. */
export function timer(spec: TimerSpec): Resource {
  const { name, run, schedule = [], description = name, user, env = {}, state = 'present' } = spec;
  const [timerUnit, serviceUnit] = [`${name}.timer`, `${name}.service`];
  const scriptPath = `/usr/local/libexec/provision/${name}.sh`;
  const envPath = `/etc/provision/timers/${name}.env`;

  const isOurs: Resource = async ({ read }) => {
    const foreign = async (unit: string): Promise<string | false> => {
      const [loaded, written] = await Promise.all([read(unitFile(unit)), read(fileState(unitPath(unit)))]);
      if (written) return !written.content.includes(MANAGED_NOTE) && unitPath(unit);
      return loaded !== unitPath(unit) && loaded;
    };
    const other = (await Promise.all([timerUnit, serviceUnit].map(foreign))).find(Boolean);
    if (!other) return [];
    throw new StepError(`the timer ${name} has the name of ${other}, which provision did not write`, {
      hint: 'Give the timer another name. `service` starts and stops the units of others.',
    });
  };

  const removed = (): Resource[] => [
    service({ name: timerUnit, state: 'stopped', enabled: false }),
    ...[unitPath(timerUnit), unitPath(serviceUnit), scriptPath, envPath].map((path) => file({ path, content: null })),
    reloaded([timerUnit, serviceUnit]),
  ];

  const installed = (): Resource[] => {
    if (schedule.length === 0) throw new StepError(`the timer ${name} needs a schedule`);
    const script = `# ${MANAGED_NOTE}\nset -euo pipefail\n${checkedScript("timer's run", run).source.trimEnd()}\n`;
    const variables = Object.entries(env).map(([key, value]) => `${key}="${value.replace(/["\\`$]/g, '\\$&')}"\n`);
    const unit: Section = [['Description', description]];
    const serviceText = unitText({
      Unit: unit,
      Service: [
        ['Type', 'oneshot'],
        ['User', user],
        ['WorkingDirectory', spec.cwd],
        ['EnvironmentFile', variables.length > 0 ? envPath : undefined],
        ['ExecStart', `/bin/bash ${scriptPath}`],
        ['TimeoutStartSec', spec.timeoutSeconds],
      ],
    });
    const timerText = unitText({
      Unit: unit,
      Timer: [
        ...schedule.map((when) => ['OnCalendar', when] as const),
        ['RandomizedDelaySec', spec.randomDelaySeconds],
        ['Persistent', spec.persistent],
        ['AccuracySec', 1],
      ],
      Install: [['WantedBy', 'timers.target']],
    });
    const isReadable: Resource = async ({ read }) => {
      const fault = (await Promise.all(schedule.map((when) => read(scheduleFault(when))))).find(Boolean);
      if (!fault) return [];
      throw new StepError(`the timer ${name}: ${fault}`, {
        hint: "Write it as `daily` or `Mon *-*-* 03:00`, not in cron's form.",
      });
    };
    return [
      isReadable,
      file({ path: envPath, content: variables.join('') || null, secret: true }),
      file({ path: scriptPath, content: script, mode: '0400', owner: user ?? 'root' }),
      file({ path: unitPath(serviceUnit), content: serviceText }),
      file({ path: unitPath(timerUnit), content: timerText }),
      reloaded([serviceUnit]),
      service({ name: timerUnit, state: 'running', enabled: true }),
    ];
  };

  return async (context) => {
    if (!TIMER_NAME.test(name)) throw new StepError(`${JSON.stringify(name)} cannot be the name of a timer`);
    return checkResources(context, [isOurs, ...(state === 'absent' ? removed() : installed())]);
  };
}
