// Helm applies .helmignore to a folder, but not to an archive, and a chart's folder travels as an archive.
import { posix } from 'node:path';

/** Helm's own rule, which keeps out an editor's swap files. */
const ALWAYS = 'templates/.?*';

/** A pattern of Go's `filepath.Match`. */
function patternOf(glob: string): RegExp {
  const source = glob.replace(/\[[^\]]+\]|\\?[^]/g, (part) => {
    if (part === '*' || part === '?') return part === '*' ? '[^/]*' : '[^/]';
    return /^\[./.test(part) ? part : part.slice(-1).replace(/\W/, '\\$&');
  });
  return new RegExp(`^${source}$`);
}

/** Whether the rules leave out a path, which starts at the chart's folder. */
export function ignoredBy(text: string): (path: string, isFolder: boolean) => boolean {
  const lines = [...text.split('\n'), ALWAYS].map((line) => line.trim()).filter((line) => /^[^#]/.test(line));
  const rules = lines.map((line) => {
    if (line.includes('**')) throw new Error('its .helmignore has a pattern with **, which Helm does not take');
    const glob = line.replace(/^!|\/$/g, '');
    const pattern = patternOf(glob.replace(/^\//, ''));
    return (path: string, isFolder: boolean): boolean => {
      const matches =
        (isFolder || !line.endsWith('/')) && pattern.test(glob.includes('/') ? path : posix.basename(path));
      // Unlike git's, Helm's `!` leaves out all that does not match.
      return matches !== line.startsWith('!');
    };
  });
  return (path, isFolder) => rules.some((rule) => rule(path, isFolder));
}
