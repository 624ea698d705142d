// `patch` and `reboot`.

import { setTimeout as sleep } from 'node:timers/promises';
import { hasDrainedNode } from '../../cluster/drained.js';
import type { Host } from '../../inventory/model.js';
import { builtInPlays } from '../../playbook/load.js';
import { ConnectionError } from '../../ssh/connection.js';
import { roundRequest } from '../../tasks/maintenance/round.js';
import type { ExitCode, Invocation } from '../invocation.js';
import { openProject } from '../project.js';
import { runPlays, unlessNamed } from '../run-plays.js';
import { withSession, type Session } from '../session.js';

const GRACE_SECONDS = 90;
const PAUSE_SECONDS = 3;

/** The run that was stopped may have left a host in the middle of its reboot, so one that is away gets some time. */
async function awaitHost({ fleet, terminal }: Session, host: Host): Promise<void> {
  const machine = fleet.machine(host);
  const isAway = (): Promise<boolean> =>
    machine.shell().then(
      () => false,
      (error: unknown) =>
        error instanceof ConnectionError && ['unreachable', 'handshake', 'lost'].includes(error.fault),
    );
  if (!(await isAway()) || (await hasDrainedNode(fleet.reader, host))) return;
  terminal.err.line(`Waiting up to ${GRACE_SECONDS} s for ${host.name}, which may be rebooting...`);
  const deadline = performance.now() + GRACE_SECONDS * 1000;
  do {
    await sleep(PAUSE_SECONDS * 1000, undefined, { signal: fleet.signal });
    await machine.disconnect();
  } while ((await isAway()) && performance.now() < deadline);
}

async function round(command: 'patch' | 'reboot', invocation: Invocation<{ security?: boolean }>): Promise<ExitCode> {
  const project = await openProject(invocation);
  const parameters = [roundRequest.is({ command, securityOnly: invocation.flags.security })];
  return withSession(project, { parameters }, async (session) => {
    const { inventory, selected, flags } = session;
    if (!flags.check) await Promise.all(selected.map((host) => awaitHost(session, host)));
    return runPlays(session, await builtInPlays(command, inventory, selected), { sparesDrained: unlessNamed(flags) });
  });
}

export function patch(invocation: Invocation<{ security?: boolean }>): Promise<ExitCode> {
  return round('patch', invocation);
}

export function reboot(invocation: Invocation<object>): Promise<ExitCode> {
  return round('reboot', invocation);
}
