import { InvalidArgumentError, Option } from 'commander';
import { NAMED_RISKS, RISKS, type Risk } from '../engine/task.js';

/** The flags that several commands share. Those that Ansible has keep its names and meaning. */
export interface Flags {
  readonly inventory?: string;
  readonly extraVars?: readonly string[];
  readonly vaultPasswordFile?: string;
  readonly askVaultPass?: boolean;
  readonly bundle?: string;
  readonly limit?: string;
  readonly user?: string;
  readonly privateKey?: string;
  readonly askPass?: boolean;
  readonly askBecomePass?: boolean;
  readonly forks?: number;
  readonly verbose?: number;
  readonly tags?: readonly string[];
  readonly skipTags?: readonly string[];
  readonly check?: boolean;
  readonly diff?: boolean;
  readonly exitCode?: boolean;
  readonly allow?: readonly Risk[];
  readonly yes?: boolean;
  readonly timings?: boolean;
  readonly json?: boolean;
}

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d{0,5}$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1 to 999999.');
  return Number(text);
}

export function commaList(text: string, earlier: readonly string[] = []): string[] {
  const items = text.split(',').flatMap((item) => item.trim() || []);
  if (items.length === 0) throw new InvalidArgumentError('It is empty.');
  return [...earlier, ...items];
}

function riskList(text: string, earlier?: readonly string[]): string[] {
  const risks = commaList(text, earlier);
  if (risks.every((risk) => RISKS.some((known) => known === risk))) return risks;
  throw new InvalidArgumentError(`The kinds are ${RISKS.join(', ')}.`);
}

/** Refuses an empty value, so that an unset shell variable cannot select every host or another inventory. */
function nonEmpty(text: string): string {
  if (!text.trim()) throw new InvalidArgumentError('It is empty.');
  return text;
}

function single(text: string, earlier?: string): string {
  if (earlier !== undefined) throw new InvalidArgumentError('The flag can be given only once.');
  return nonEmpty(text);
}

function parsedFlag<T>(usage: string, description: string, parse: (text: string, earlier: T) => T): Option {
  return new Option(usage, description).argParser(parse);
}

export const inventoryFlag = parsedFlag(
  '-i, --inventory <FILE>',
  "the inventory (default: ./inventory.yml, or ansible.cfg's)",
  single,
);

export const vaultFlags = [
  new Option('--vault-password-file <FILE>', 'a file or program that gives the Ansible Vault password'),
  new Option('-J, --ask-vault-pass', 'ask for the Ansible Vault password').conflicts('vaultPasswordFile'),
];

const repeated = (text: string, earlier: readonly string[] = []): string[] => [...earlier, text];
const varsFlag = parsedFlag('-e, --extra-vars <VARS>', 'variables, as key=value, YAML, JSON or @FILE', repeated);

export const inventoryFlags = [inventoryFlag, varsFlag, ...vaultFlags];

export const verboseFlag = parsedFlag('-v, --verbose', 'show more, up to -vvv', (_, level: number = 0) => level + 1);

export const loginFlags = [
  parsedFlag('-u, --user <USER>', 'log in as this user', nonEmpty),
  parsedFlag('--private-key <FILE>', 'log in with this key', nonEmpty),
  new Option('-k, --ask-pass', 'ask for the SSH password'),
  new Option('-K, --ask-become-pass', 'ask for the sudo password'),
];

const forksFlag = parsedFlag('-f, --forks <N>', 'work on at most N hosts at a time (default: 64)', positiveInteger);

export const connectionFlags = [...inventoryFlags, ...loginFlags, forksFlag, verboseFlag];

export const bundleFlag = parsedFlag('--bundle <FILE>', 'use this bundle in place of the network', single);

export const limitFlag = parsedFlag('-l, --limit <PATTERN>', 'only the hosts that match', single);

export const tagFlags = [
  parsedFlag('-t, --tags <TAGS>', 'only these tasks, plays or tags', commaList),
  parsedFlag('--skip-tags <TAGS>', 'all but these', commaList),
];

export const jsonFlag = new Option('--json', 'print JSON');

/** `--json` for the commands that run steps. Their output then ends with a summary line, even after an error. */
export const jsonLinesFlag = new Option('--json', 'print JSON Lines: a line a step, then a summary');

export const reportFlags = [new Option('--timings', 'show where the time went, and the critical path'), jsonLinesFlag];

export const driftFlag = new Option('--exit-code', 'only plan, and exit with 3 if anything would change').implies({
  check: true,
});

const checkFlag = new Option('-C, --check', 'show what would change, and change nothing');
const diffFlag = new Option('-D, --diff', 'show the differences in files');

export const allowFlag = parsedFlag('--allow <KINDS>', `consent to these risks: ${RISKS.join(', ')}`, riskList);

const yesFlag = new Option('-y, --yes', `consent to every risk but ${NAMED_RISKS.join(' and ')}`);

/** For a command that changes hosts through `runPlays`. */
export const changeFlags = [checkFlag, diffFlag, allowFlag, yesFlag, ...reportFlags, ...connectionFlags];
