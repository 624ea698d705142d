import { extname } from 'node:path';

/** Whether an inventory is plain YAML, as opposed to INI, a vault or a script. People give INI files any name. */
export function isYaml(text: string, file: string): boolean {
  const firstLine = /^[ \t]*([^\s#;].*)/m.exec(text)?.[1] ?? '';
  if (/^(\$ANSIBLE_VAULT;|#!)/.test(text) || /^\[[^\],]+\]\s*(#.*)?$|^\S+\s+ansible_\w+=/.test(firstLine)) return false;
  return ['.yml', '.yaml', '.json'].includes(extname(file).toLowerCase()) || /^(---|\{|[^\s=]+:(\s|$))/.test(firstLine);
}
