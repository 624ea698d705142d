import { setTimeout as sleep } from 'node:timers/promises';
import type { ApplyContext, CheckContext } from '../engine/context.js';
import { ifReachable, StepError } from '../engine/errors.js';
import { bootId } from '../facts/system.js';
import { hostPlatform } from '../platform/index.js';
import { ConnectionError } from '../ssh/connection.js';
import { sh } from '../ssh/script.js';

const REBOOT_SECONDS = 1200;
// Whole logins, and not too often: sshd locks out a source that keeps connecting without logging in.
const LOGIN_INTERVAL_SECONDS = 3;

/** Reboots the host, and returns once it runs with a new boot id and is locked again. */
export async function reboot(context: ApplyContext): Promise<void> {
  const before = await context.read(bootId);
  await ifReachable(context.run(sh`systemctl --no-block reboot`));
  const isBack = async (): Promise<true | string> => {
    await context.disconnect();
    try {
      return (await context.read(bootId)) !== before || 'it is still shutting down';
    } catch (error) {
      if (error instanceof ConnectionError && error.fault !== 'host-key') return error.message;
      // The shutdown may kill the command that reads it.
      if (error instanceof StepError) return error.message;
      throw error;
    }
  };
  const pause = (): Promise<void> => sleep(LOGIN_INTERVAL_SECONDS * 1000);
  await context.waitFor('the host to come back from its reboot', REBOOT_SECONDS, isBack, pause);
  await waitForBoot(context);
}

/** sshd is up before Docker and the rest, which the next steps would take for stopped. */
export function waitForBoot(context: ApplyContext): Promise<void> {
  return context.waitFor('the boot to finish', REBOOT_SECONDS, async () => {
    const state = (await context.attempt(sh`systemctl is-system-running`)).stdout.toString().trim();
    return ['running', 'degraded'].includes(state) || `systemd is ${state || 'not answering'}`;
  });
}

/** The packages that take effect only at boot, and were updated since the last one or will be by an earlier change. */
export async function packagesAwaitingBoot(context: CheckContext): Promise<string[]> {
  const platform = await hostPlatform(context);
  const [updated, earlier] = await Promise.all([context.read(platform.updatedSinceBoot), context.earlierChanges()]);
  const due = earlier.flatMap(({ packages = [] }) => packages).filter(platform.needsReboot);
  return [...new Set([...updated, ...due])];
}
