// The owner's holds and pins. They are the owner's to lift.
import picomatch from 'picomatch';
import { textFiles, type NamedText } from '../../facts/files.js';
import { wordsOf } from '../../facts/text.js';
import { sh } from '../../ssh/script.js';
import { meetsVersion, type Package } from '../platform.js';
import { makersVersion } from './dpkg.js';
import { stanzasIn } from './sources.js';

export const preferenceFiles = {
  ...textFiles(sh`/etc/apt/preferences /etc/apt/preferences.d/*`),
  name: "apt's preferences",
};

/** apt skips the others, such as `kubelet.bak`. */
const IS_READ = /\/([\w-]+|[\w.-]+\.pref)$/;
const USUAL_PRIORITY = 500;

function matches(pattern: string, name: string): boolean {
  const [, expression] = /^\/(.+)\/$/.exec(pattern) ?? [];
  if (expression === undefined) return picomatch.isMatch(name, pattern);
  // What is more than names and alternatives is left to apt, which knows its own dialect.
  return /^\^?[\w.*|-]+\$?$/.test(expression) && !/(^|[|^*])\*/.test(expression) && new RegExp(expression).test(name);
}

/** Whether a pin such as `1.33.*` or `5:27.5.1-1~debian*` can match a wanted version such as `1.33`. */
function covers(pin: string, wanted: string): boolean {
  const [start = '', ...rest] = pin.replace(/^\d+:/, '').split(/[*?[/]/);
  if (rest.length === 0 || start.includes('-')) return meetsVersion(makersVersion(start), wanted);
  return `${wanted}.`.startsWith(start) || start.startsWith(`${wanted}.`);
}

/** apt installs a version that it is asked for whatever the pins say, so they are read here. */
export function pinProblems(files: readonly NamedText[], due: readonly Package[]): string[] {
  const pins = files
    .filter(({ path }) => IS_READ.test(path))
    .flatMap(({ path, text }) =>
      stanzasIn(text.split('\n')).map(({ fields }) => ({
        path,
        patterns: wordsOf(fields['package'] ?? '').filter((pattern) => pattern !== '*'),
        version: /^version\s+(\S+)/.exec(fields['pin'] ?? '')?.[1],
        priority: Number(fields['pin-priority']),
      })),
    );
  return due.flatMap(({ name, version: wanted }) => {
    const own = pins.filter(({ patterns }) => patterns.some((pattern) => matches(pattern, name)));
    // The first pin that fits a version decides. One by origin or release may fit any.
    const first = own.find(({ version }) => !version || !wanted || covers(version, wanted));
    const bansAll = first?.version === '*' || (wanted?.split('.').length === 3 && first?.version !== undefined);
    if (first && first.priority < 0 && bansAll) return `${first.path} forbids ${name}; take that pin out`;
    const other = first ? undefined : own.find(({ priority }) => priority > USUAL_PRIORITY);
    return other ? `${other.path} pins ${name} at ${other.version}, and ${wanted} is due; change that pin` : [];
  });
}

export function holdProblems(held: readonly string[], names: readonly string[]): string[] {
  return names
    .filter((name) => held.includes(name))
    .map((name) => `${name} is on hold; run \`apt-mark unhold ${name}\``);
}
