import { release } from '../package-root.js';
import { recordRun, type Recorder } from '../report/history/record.js';
import { warningLine } from '../report/problems.js';
import { sh } from '../ssh/script.js';
import type { Flags } from './flags.js';
import type { Session } from './session.js';

/** The command as the history keeps it. `-e` is left out, as nothing tells which of its values are secret. */
function commandLine({ name, args, flags, fleet }: Session): string {
  const { limit, tags, skipTags, allow, yes, plan, security } = flags as Flags & { plan?: string; security?: boolean };
  const given = Object.entries({
    '--limit': limit,
    '--tags': tags,
    '--skip-tags': skipTags,
    '--allow': allow,
    '--plan': plan,
  });
  const words = [...args, ...given.flatMap(([flag, value]) => (value ? [flag, String(value)] : []))];
  const masked = words.map((word) => fleet.redactor.text(word));
  return sh`${[...name.split(' '), ...masked, ...(security ? ['--security'] : []), ...(yes ? ['--yes'] : [])]}`.source;
}

export function startRecording(session: Session, plan?: string): Recorder {
  const about = { command: commandLine(session), release: release(), plan };
  return recordRun(session.inventory.file, about, (message) => session.terminal.err.line(warningLine(message)));
}
