import { withBundle } from '../bundle/settings.js';
import { hasCluster } from '../cluster/settings/kubernetes.js';
import { AnsibleConfig } from '../inventory/ansible/config-file.js';
import { isMapping, type Mapping } from '../inventory/data.js';
import { describeProblem, inputError, InputError, type Position } from '../inventory/errors.js';
import { isAnsibleInventory, loadInventory, type LoadOptions } from '../inventory/load.js';
import type { Host, Inventory } from '../inventory/model.js';
import { selectHosts } from '../inventory/patterns.js';
import { isProgram, readSecret } from '../inventory/secrets.js';
import { resolvePath } from '../inventory/text-file.js';
import { parseYaml } from '../inventory/yaml-file.js';
import { allSections } from '../playbook/section.js';
import { styled } from '../report/lines.js';
import { warningLine } from '../report/problems.js';
import { sh } from '../ssh/script.js';
import type { Flags } from './flags.js';
import { inventoryFile, type Invocation } from './invocation.js';
import { passwordReader } from './prompts.js';

/** A command with its inventory loaded, before it connects to any host. */
export interface Project extends Invocation {
  readonly inventory: Inventory;
  /** The hosts left by `--limit`. */
  readonly selected: readonly Host[];
}

async function vaultPasswordIn(path: string, at?: Position): Promise<string> {
  const file = resolvePath('.', path);
  try {
    return (await readSecret(isProgram(file) ? { command: sh`${file}`.source } : { file }, '.')).trim();
  } catch (error) {
    throw new InputError([{ at, message: `the vault password: ${(error as Error).message}` }]);
  }
}

type Ask = (what: string) => Promise<string>;

/** Gets the vault password as the flags say, once however often it is wanted. Undefined if they name none. */
export function vaultPasswordFrom(flags: Flags, ask: Ask): (() => Promise<string>) | undefined {
  const file = flags.vaultPasswordFile ?? (process.env.ANSIBLE_VAULT_PASSWORD_FILE || undefined);
  let password: Promise<string> | undefined;
  if (flags.askVaultPass) return () => (password ??= ask('Vault password'));
  return file === undefined ? undefined : () => (password ??= vaultPasswordIn(file));
}

/** Gets the vault password as ansible.cfg says, once, and only for an Ansible inventory. */
function configuredVaultPassword(inventory: string, ask: Ask | undefined): LoadOptions['vaultPassword'] {
  const find = async (): Promise<string | undefined> => {
    if (!(await isAnsibleInventory(inventory))) return undefined;
    const config = new AnsibleConfig();
    const file = config.path(['defaults.vault_password_file']);
    if (file) return vaultPasswordIn(file.text, file.at);
    return config.flag(['defaults.ask_vault_pass', 'ANSIBLE_ASK_VAULT_PASS']) ? ask?.('Vault password') : undefined;
  };
  let password: Promise<string | undefined> | undefined;
  return () => (password ??= find());
}

export function hostsMatching(inventory: Inventory, pattern: string): Host[] {
  const hosts = selectHosts(inventory, pattern);
  if (hosts.length === 0) throw new InputError(`no host matches "${pattern}"`);
  return hosts;
}

/** Loads the inventory as the flags ask, and shows its warnings. The first of `args`, if any, names the file. */
export async function openProject(invocation: Invocation, args = invocation.args): Promise<Project> {
  const { flags, terminal } = invocation;
  const path = inventoryFile(args[0], flags, (note) => terminal.err.line(styled('dim', note)));
  const password = passwordReader(terminal);
  const vaultPassword =
    vaultPasswordFrom(flags, password) ?? configuredVaultPassword(path, terminal.interactive ? password : undefined);
  const { extraVars, decrypted } = await readExtraVars(flags.extraVars, vaultPassword);
  const overrides = {
    user: flags.user,
    key: flags.privateKey && resolvePath('.', flags.privateKey),
    password: flags.askPass ? await password('SSH password') : undefined,
    sudoPassword: flags.askBecomePass ? await password('sudo password') : undefined,
    extraVars,
    decrypted,
  };

  const loaded = await loadInventory(path, { sections: allSections, overrides, vaultPassword });
  const inventory = flags.bundle === undefined ? loaded : withBundle(loaded, resolvePath('.', flags.bundle));
  terminal.err.print(inventory.warnings.map((warning) => warningLine(describeProblem(warning))));
  const selected = flags.limit === undefined ? inventory.hosts : hostsMatching(inventory, flags.limit);
  return { ...invocation, inventory, selected };
}

export function requireClusterIn({ inventory }: Project): void {
  if (!hasCluster(inventory)) throw new InputError(`${inventory.file} has no cluster`);
}

const FLAG = '--extra-vars';
const PAIR = /\s*([A-Za-z_]\w*)=(?:"([^"]*)"|'([^']*)'|(?!["'])(\S*))(?=\s|$)/gy;

/** Parses `a=1 b="two words"`. Values are text, as in Ansible. The error leaves out the input, which may be a secret. */
function pairs(text: string): Mapping {
  const found = [...text.matchAll(PAIR)];
  if (found.length === 0 || found.map(([whole]) => whole).join('') !== text) {
    throw new InputError(`${FLAG} takes key=value (quote a value with spaces: -e 'key="a b"'), YAML, JSON or @FILE`);
  }
  return Object.fromEntries(found.map(([, key = '', double, single, bare]) => [key, double ?? single ?? bare]));
}

function variablesIn(text: string): Mapping {
  if (!/^[{[]/.test(text)) return pairs(text);
  const { data } = parseYaml(text, FLAG);
  if (isMapping(data)) return data;
  throw inputError({ file: FLAG }, 'expected a mapping of variable names to values');
}

/** The values of every `-e`, of which a later one wins, and the text among them that came out of a vault. */
export async function readExtraVars(
  texts: readonly string[] = [],
  vaultPassword?: LoadOptions['vaultPassword'],
): Promise<{ extraVars: Mapping; decrypted: string[] }> {
  if (texts.length === 0) return { extraVars: {}, decrypted: [] };
  const documents = new (await import('../inventory/ansible/documents.js')).Documents(vaultPassword);
  const entries: [string, unknown][] = [];
  for (const text of texts.map((written) => written.trim())) {
    if (!text.startsWith('@')) entries.push(...Object.entries(variablesIn(text)));
    else for (const [name, { data }] of await documents.variables(text.slice(1))) entries.push([name, data]);
  }
  return { extraVars: Object.fromEntries(entries), decrypted: [...documents.decrypted] };
}
