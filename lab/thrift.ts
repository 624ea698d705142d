// Tests run many hosts on few cores. In a thrifty lab the same programs give up memory and fine timers to save CPU.
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { statePath } from './paths.js';

const MARKER = statePath('thrifty');

/** Fewer garbage collections, and no second thread that spins while it looks for work. */
const GO_SETTINGS = ['GOGC=400', 'GOMAXPROCS=1'];

/** It holds for the images and hosts that come after, until the lab is taken down. */
export async function beThrifty(): Promise<void> {
  await writeFile(MARKER, '');
}

export function thriftyEnvironment(): string[] {
  return existsSync(MARKER) ? GO_SETTINGS : [];
}

/** A host's files that give that environment to its services and to sudo. Pods inherit the coarse timers. */
export function thriftyFiles(hasSudoRs = false): Record<string, string> {
  if (!existsSync(MARKER)) return {};
  return {
    'etc/systemd/system.conf.d/thrift.conf': `[Manager]\nTimerSlackNSec=4ms\nDefaultEnvironment=${GO_SETTINGS.join(' ')}\n`,
    // sudo-rs does not know this setting.
    ...(!hasSudoRs && { 'etc/sudoers.d/thrift': 'Defaults env_file = /etc/thrift.env\n' }),
    'etc/thrift.env': `${GO_SETTINGS.join('\n')}\n`,
  };
}
