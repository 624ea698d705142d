function wildcard(pattern: string): RegExp {
  const source = pattern
    .replace(/[.+^${}()|[\]\\]/g, '\\$&')
    .replace(/\*+/g, '.*')
    .replaceAll('?', '.');
  return new RegExp(`^${source}$`);
}

/** OpenSSH's pattern lists: `*` and `?`, and a matching `!pattern` vetoes the rest. */
export function matchesPatterns(patterns: readonly string[], name: string): boolean {
  const matches = (pattern: string): boolean =>
    /[*?]/.test(pattern) ? wildcard(pattern).test(name) : pattern === name;
  const vetoed = patterns.some((pattern) => pattern.startsWith('!') && matches(pattern.slice(1)));
  return !vetoed && patterns.some(matches);
}
