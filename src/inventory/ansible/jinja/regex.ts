// Python's regular expressions, as far as JavaScript's mean the same.
import { isTrue, refuse, stringOf } from './values.js';

/** `subject` is checked because \w, \d and $ differ beyond one line of ASCII. */
export function regexFor(subject: string, pattern: unknown, ignoreCase: unknown, flags = ''): RegExp {
  if (!/^[\t -~]*$/.test(subject)) refuse('a regular expression is applied to more than one line of ASCII');
  const source = stringOf(pattern).replace(/\\[^]|\(\?P</g, (found) => {
    if (found === '(?P<') return '(?<';
    // The flag u makes an error of each escape that JavaScript does not know, and of needless ones too.
    return /\w/.test(found.charAt(1)) && found !== '\\_' ? found : `\\u{${found.charCodeAt(1).toString(16)}}`;
  });
  const caseFlag = isTrue(ignoreCase ?? false) ? 'i' : '';
  try {
    return new RegExp(source, `u${flags}${caseFlag}`);
  } catch {
    return refuse('a regular expression in it is wrong or not supported');
  }
}

/** A replacement with its \1 and \g<name> filled in. */
export function expanded(replacement: string, match: RegExpMatchArray): string {
  return replacement.replace(/\\(?:([1-9]\d?)(?!\d)|g<(\w+)>|([^]?))/g, (whole, number?: string, name?: string) => {
    const group = number ?? name;
    if (group === undefined) return whole === '\\\\' ? '\\' : refuse('a replacement in it has an unknown escape');
    const groups: Record<string, string | undefined> = { ...match.slice(), ...match.groups } as never;
    return Object.hasOwn(groups, group) ? (groups[group] ?? '') : refuse('a replacement names a missing group');
  });
}
