// An archive holds keys and data, and the folder with the inventory is often a git checkout.
import { existsSync } from 'node:fs';
import { appendFile, mkdir, readFile, realpath } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { runProgram, type ProgramResult } from '../../programs.js';

const GIT_SECONDS = 30;
const NOTE = '# A backup by provision, which must not be committed';

function isInCheckout(folder: string): boolean {
  return existsSync(join(folder, '.git')) || (folder !== dirname(folder) && isInCheckout(dirname(folder)));
}

/** Patterns for the archive and its drafts. A time in the name is a wildcard, so that daily backups add no lines. */
function patternsFor(path: string): string[] {
  const pattern = path
    .replace(/[\\*?[ ]/g, '\\$&')
    .replace(/[\r\n]/g, '?')
    .replace(/\d{8}T\d{6}Z(?=[^/]*$)/, '????????T??????Z');
  return [`/${pattern}`, `/${pattern}.*.part`];
}

async function addPatterns(list: string, patterns: readonly string[]): Promise<void> {
  const text = existsSync(list) ? await readFile(list, 'utf8') : '';
  const lines = text.split(/\r?\n/);
  // A later line that starts with ! may undo an earlier one.
  const inForce = lines.slice(lines.map((line) => line[0]).lastIndexOf('!') + 1);
  if (patterns.every((pattern) => inForce.includes(pattern))) return;
  await mkdir(dirname(list), { recursive: true });
  await appendFile(list, `${/[^\n]$/.test(text) ? '\n' : ''}${[NOTE, ...patterns].join('\n')}\n`);
}

/** Uses the checkout's private list, which changes no tracked file. False if git would still add the archive. */
async function excludeInCheckout(folder: string, name: string): Promise<boolean> {
  const git = (...words: string[]): Promise<ProgramResult> =>
    runProgram(['git', ...words], GIT_SECONDS, { cwd: folder });
  const { code, stdout } = await git('rev-parse', '--git-path', 'info/exclude', '--show-prefix');
  const [list, prefix = ''] = stdout.split('\n');
  if (code !== 0 || !list) return false;
  await addPatterns(resolve(folder, list), patternsFor(prefix + name));
  return (await git('check-ignore', '--quiet', '--no-index', '--', `./${name}`)).code === 0;
}

/** Makes git ignore `file`. With `evenLater`, that also holds if its folder becomes a checkout only afterwards. */
export async function keepOutOfGit(file: string, evenLater: boolean): Promise<void> {
  const [folder, name] = [await realpath(dirname(file)), basename(file)];
  const isSafe = isInCheckout(folder) ? await excludeInCheckout(folder, name).catch(() => false) : !evenLater;
  if (!isSafe) await addPatterns(join(folder, '.gitignore'), patternsFor(name));
}
