// What is the same for containerd, Docker and the kubelet: the state of their units.
import { hostCommand, provisionCommand, type Area, type Cause, type Finding } from '../../cluster/diagnosis.js';
import type { FleetReader, HostReader } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { assignments, linesOf } from '../../facts/text.js';
import { unitState } from '../../facts/units.js';
import { sh, type Script } from '../../ssh/script.js';
import { complaintsOf } from './logs.js';

export type Cure = Pick<Finding, 'advice' | 'command'>;

export interface Service {
  /** Its unit without `.service`. */
  readonly area: Extract<Area, 'containerd' | 'docker' | 'kubelet'>;
  /** As a sentence names it. */
  readonly label: string;
  /** Why it does not answer. It is read only while the unit is active. */
  readonly silence: Fact<string | undefined>;
  /** What would explain that it fails. */
  readonly follows: readonly Cause[];
  /** The way out if it fails with these words. */
  readonly cure: (complaint: string) => Cure | Promise<Cure>;
}

/** For a command that succeeds if a program answers: undefined then, and otherwise the command's last words. */
export function silenceOf(name: string, script: Script): Fact<string | undefined> {
  return namedFact(
    `whether ${name} answers`,
    script,
    ({ code, stderr }) => (code === 0 ? undefined : (linesOf(stderr).at(-1) ?? `${name} gave no answer in time`)),
    { codes: Array.from({ length: 125 }, (_, code) => code), slow: true },
  );
}

export function restart(unit: string): Script {
  return sh`systemctl reset-failed ${unit}; systemctl restart ${unit}`;
}

function lastRun(unit: string): Fact<{ failed: boolean; text: string }> {
  const script = sh`systemctl show -p ActiveState,SubState,Result,ExecMainStatus,InactiveEnterTimestamp ${unit}`;
  return namedFact(`last run of ${unit}`, script, ({ stdout }) => {
    const { ActiveState, SubState, Result, ExecMainStatus, InactiveEnterTimestamp: since } = assignments(stdout);
    const failed = Result !== 'success' || SubState === 'auto-restart';
    const state = `${unit} is ${ActiveState} (${SubState})`;
    if (failed) return { failed, text: `${state}; its last run ended with ${Result}, status ${ExecMainStatus}` };
    return {
      failed: ActiveState === 'activating',
      text: since && ActiveState === 'inactive' ? `${state} since ${since}` : state,
    };
  });
}

export async function serviceFindings(context: FleetReader & HostReader, service: Service): Promise<Finding[]> {
  const { host, read, inventory } = context;
  const { area, label, follows } = service;
  const unit = `${area}.service`;
  const about = { area, host: host.name };
  const onHost = (script: Script): string => hostCommand(inventory, host.name, script);
  const state = await read(unitState(unit));

  if (!state.exists) {
    const cure = {
      advice: '`provision up` installs it.',
      command: provisionCommand(inventory, 'up', '--limit', host.name),
    };
    const evidence = [`systemd has no unit ${unit}`];
    return [
      { ...about, summary: `${label} is not installed`, evidence, ...cure, follows: [{ ...about, area: 'host' }] },
    ];
  }
  const enable = state.masked ? sh`systemctl unmask ${area} && systemctl enable ${area}` : sh`systemctl enable ${area}`;
  const offAtBoot = state.masked || state.atBoot === 'disabled';
  const silence = state.active ? await read(service.silence) : undefined;
  if (state.active && silence === undefined) {
    const summary = `${label} will not start at the next boot`;
    const evidence = [`${unit} is ${state.masked ? 'masked' : 'disabled'}`];
    return offAtBoot
      ? [{ ...about, summary, evidence, advice: 'Enable it.', command: onHost(enable), warning: true }]
      : [];
  }

  const [run, complaints] = await Promise.all([read(lastRun(unit)), read(complaintsOf(unit))]);
  if (!state.active && (state.masked || !run.failed)) {
    const start = sh`systemctl start ${area}`;
    return [
      {
        ...about,
        summary: `${label} is ${state.masked ? 'masked' : 'stopped'}`,
        evidence: [run.text],
        advice: 'Start it, unless someone has stopped it for work on the host.',
        command: onHost(offAtBoot ? sh`${enable} && ${start}` : start),
      },
    ];
  }
  // A unit that is restarted in a loop is active for a moment each time.
  if (silence === undefined || run.failed) {
    const cure = await service.cure(complaints.at(-1) ?? '');
    return [{ ...about, summary: `${label} fails to start`, evidence: [run.text, ...complaints], ...cure, follows }];
  }
  return [
    {
      ...about,
      summary: `${label} runs but does not answer`,
      evidence: [silence, ...complaints],
      advice: area === 'docker' ? 'Restart it. That restarts its containers too.' : 'Restart it. Pods keep running.',
      command: onHost(restart(area)),
      follows,
    },
  ];
}
