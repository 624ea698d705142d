// The cluster's rules are iptables chains of provision's own, which ufw loads from after.rules. The `ufw` command is
// no way to make them: it overwrites a like rule of the owner's, lacks some protocols, and takes one peer at a time.
import { StepError } from '../../engine/errors.js';
import { AFTER_RULES, type Hook } from '../../facts/ufw.js';
import { MANAGED_NOTE } from '../file.js';

const HOOKS: readonly Hook[] = ['input', 'output', 'forward'];
const BEGIN = `# BEGIN provision. ${MANAGED_NOTE}`;
const END = '# END provision';

const jumpOf = (hook: Hook): string => `-A ufw-after-${hook} -j provision-${hook}`;
const JUMPS = HOOKS.map(jumpOf);

const isRule = (line: string): boolean => line.startsWith('-A provision-');
const isChain = (line: string): boolean => line.startsWith(':provision-');
const declaration = (chain: string): string => `:${chain} - [0:0]`;

export const chainOf = (rule: string): string => rule.split(' ')[1] ?? '';

/** A line is provision's by what it says. One that the owner has put between the markers is therefore kept. */
export function isOurs(line: string): boolean {
  return isRule(line) || isChain(line) || [BEGIN, END, ...JUMPS].includes(line);
}

export const rulesIn = (lines: readonly string[]): string[] => lines.filter(isRule);

/** iptables words a rule anew, differently from release to release, but keeps its comment. */
export function keyOf(rule: string): string {
  const comment = / --comment "(.*)"/.exec(rule)?.[1];
  return comment ? `${chainOf(rule)} ${comment}` : rule;
}

/** Declaring a chain empties it, so a jump counts only after the last declaration of the chain that holds it. */
function lastDeclaration(lines: readonly string[], hook: Hook): number {
  return lines.findLastIndex((line) => line.startsWith(`:ufw-after-${hook} `));
}

/** The rules that packets get to. */
export function reachedRules(lines: readonly string[]): string[] {
  const cutOff = HOOKS.filter((hook) => lines.lastIndexOf(jumpOf(hook)) <= lastDeclaration(lines, hook));
  return rulesIn(lines).filter((rule) => !cutOff.some((hook) => chainOf(rule) === `provision-${hook}`));
}

function chainsFor(rules: readonly string[]): string[] {
  if (rules.length === 0) return [];
  const named = rules.flatMap((rule) => [chainOf(rule), ...(/ -j (provision-\S+)$/.exec(rule)?.slice(1) ?? [])]);
  return [...new Set([...HOOKS.map((hook) => `provision-${hook}`), ...named.sort()])];
}

/** All other rules accept, so only those that hand a packet to ufw's policy have a place: the last. */
function inOrder(rules: readonly string[]): string[] {
  const isLast = (rule: string): number => Number(rule.includes(' -j ufw-skip-to-policy-'));
  return rules.toSorted((a, b) => chainOf(a).localeCompare(chainOf(b), 'en') || isLast(a) - isLast(b));
}

/** The lines of after.rules, with these rules at the end of its filter table. */
export function withRules(lines: readonly string[], rules: readonly string[]): string[] {
  const theirs = lines.filter((line) => !isOurs(line.trim()));
  if (rules.length === 0) return theirs;
  const declared = HOOKS.map((hook) => lastDeclaration(theirs, hook));
  const end = theirs.findIndex((line, index) => index > Math.max(...declared) && line.trim() === 'COMMIT');
  if (declared.includes(-1) || end < 0) {
    throw new StepError(`${AFTER_RULES} lacks the ufw-after chains or their COMMIT line`, {
      hint: 'Compare it with /usr/share/ufw/iptables/after.rules, and mend it.',
    });
  }
  return theirs.toSpliced(end, 0, BEGIN, ...chainsFor(rules).map(declaration), ...inOrder(rules), ...JUMPS, END);
}

/** The input for `iptables-restore --noflush` that replaces provision's running rules in one step, and no others. */
export function replacement(live: readonly string[], rules: readonly string[]): string {
  const chains = chainsFor(rules);
  const old = live.filter(isChain).flatMap((line) => /^:(\S+)/.exec(line)?.[1] ?? []);
  const jumps =
    rules.length > 0
      ? JUMPS.filter((jump) => !live.includes(jump))
      : live.filter((line) => JUMPS.includes(line)).map((jump) => jump.replace('-A', '-D'));
  const steps = [
    ...[...new Set([...chains, ...old])].map(declaration),
    ...inOrder(rules),
    ...jumps,
    ...old.filter((chain) => !chains.includes(chain)).map((chain) => `-X ${chain}`),
  ];
  return `*filter\n${steps.join('\n')}\nCOMMIT\n`;
}
