import { Refusal } from '../engine/errors.js';
import type { Change } from '../engine/task.js';
import type { FileState } from '../facts/files.js';
import { OPEN_FILE, openFile } from '../facts/paths.js';
import { sh, type Script } from '../ssh/script.js';
import { setAttributes, UNLOCK_HINT, type Attributes, type WriteOptions } from './replace-file.js';

type State = Omit<FileState, 'content'>;

export function wantedAttributes({ mode, owner, group, secret }: WriteOptions): Attributes {
  return { mode: mode?.padStart(4, '0') ?? (secret ? '0600' : undefined), owner, group };
}

export function requireUnlocked(path: string, state: State | undefined): void {
  if (!state?.locked) return;
  throw new Refusal(`${path} has to change, but it is immutable or on a read-only file system`, { hint: UNLOCK_HINT });
}

/** Each attribute that is not as wanted, such as `mode 0644 to 0600`. */
export function attributeDifferences(state: State, { mode, owner, group }: Attributes): string[] {
  return [
    mode && mode !== state.mode && `mode ${state.mode} to ${mode}`,
    owner && ![state.owner, state.uid].includes(owner) && `owner ${state.owner} to ${owner}`,
    group && ![state.group, state.gid].includes(group) && `group ${state.group} to ${group}`,
  ].flatMap((difference) => difference || []);
}

export function attributeChanges(path: string, state: State, wanted: Attributes, script: Script): Change[] {
  const differences = attributeDifferences(state, wanted);
  if (differences.length === 0) return [];
  return [{ summary: `change ${path}: ${differences.join(', ')}`, apply: ({ run }) => run(script) }];
}

/** What is left to do to a file whose content is right. */
export function fileAttributeChanges(path: string, state: State, wanted: Attributes): Change[] {
  const script = sh`# change ${JSON.stringify(path)}
    ${openFile(path)}
    ${setAttributes(sh`${OPEN_FILE}`, wanted)}`;
  const changes = attributeChanges(path, state, wanted, script);
  if (changes.length > 0) requireUnlocked(path, state);
  return changes;
}
