export function linesOf(text: string): string[] {
  return text.split('\n').filter((line) => line.trim() !== '');
}

export function wordsOf(line: string): string[] {
  return line.split(/\s+/).filter(Boolean);
}

/** `KEY=value` lines, as in os-release and `systemctl show`. */
export function assignments(text: string): Partial<Record<string, string>> {
  const pairs = [...text.matchAll(/^\s*([\w.-]+)=(["']?)(.*?)\2\s*$/gm)];
  return Object.fromEntries(pairs.map(([, key = '', , value]) => [key, value]));
}
