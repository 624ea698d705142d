import { StepError } from '../engine/errors.js';
import type { Resource } from '../engine/task.js';
import { liveSysctl, parseSysctlLine, sysctlFiles, sysctlPath } from '../facts/sysctl.js';
import { wordsOf } from '../facts/text.js';
import { sh } from '../ssh/script.js';
import { group, lazily } from './compose.js';
import { commentedOut, editLines, file, MANAGED_NOTE } from './file.js';

// These keys set the same kernel value, so whichever is written last wins.
const ALIASES: Partial<Record<string, string>> = {
  '/proc/sys/net/ipv4/conf/all/forwarding': '/proc/sys/net/ipv4/ip_forward',
};

type Values = Readonly<Record<string, string | number>>;

function settingsOf(values: Values): { key: string; value: string }[] {
  return Object.entries(values).map(([key, value]) => ({ key, value: wordsOf(String(value)).join(' ') }));
}

/** Kernel settings that hold now and after a reboot. Only these keys are applied, never a whole `sysctl --system`. */
export function sysctl(name: string, values: Values): Resource {
  // The name sorts after the distribution's files and those of most hardening guides.
  const filename = `99-zz-provision-${name}.conf`;
  const settings = settingsOf(values);
  const content = [`# ${MANAGED_NOTE}`, ...settings.map(({ key, value }) => `${key} = ${value}`), ''].join('\n');

  return (context) => {
    const odd = [name, ...Object.keys(values)].find((word) => !/^\w[\w./-]*$/.test(word) || word.includes('..'));
    if (odd !== undefined) throw new StepError(`${JSON.stringify(odd)} cannot name a sysctl or its file`);
    return group([
      file({ path: `/etc/sysctl.d/${filename}`, content }),
      noContradiction(values, filename),
      ...settings.map(({ key, value }) => liveValue(key, value)),
    ])(context);
  };
}

/** Tells whether a line of a sysctl file gives one of these keys another value. */
export function contradicting(values: Values): (line: string) => boolean {
  const wanted = new Map(settingsOf(values).map(({ key, value }) => [sysctlPath(key), value]));
  return (line) => {
    const setting = parseSysctlLine(line);
    const ours = setting && (wanted.get(setting.path) ?? wanted.get(ALIASES[setting.path] ?? ''));
    return ours !== undefined && ours !== setting?.value;
  };
}

/** Comments out such lines, in all files or only in those that are applied after `filename`. */
export function noContradiction(values: Values, filename = ''): Resource {
  const contradicts = contradicting(values);
  const withoutConflicts = (lines: readonly string[]): string[] =>
    lines.map((line) => (contradicts(line) ? commentedOut(line) : line));

  return lazily(async ({ read }) =>
    (await read(sysctlFiles))
      .filter(({ name, text }) => name > filename && text.split('\n').some(contradicts))
      .map(({ path, name, text }) =>
        // A package's file is overridden by a corrected copy in /etc, as the package's next update would undo an edit.
        path.startsWith('/etc/')
          ? editLines({ path }, withoutConflicts)
          : file({ path: `/etc/sysctl.d/${name}`, content: withoutConflicts(text.split('\n')).join('\n') }),
      ),
  );
}

export function liveValue(key: string, value: string): Resource {
  return async ({ read }) => {
    const live = await read(liveSysctl(key));
    if (live === value) return [];
    const hint = live === undefined ? 'The kernel has no such key. Is its module loaded?' : undefined;
    const summary = `set ${key} to ${value}${live === undefined ? '' : ` (now ${live})`}`;
    const script = sh`printf '%s\n' ${value} >${sysctlPath(key)}`;
    return [{ summary, deferred: live === undefined, apply: ({ run }) => run(script, { hint }) }];
  };
}
