import { createDecipheriv, createHmac, pbkdf2Sync } from 'node:crypto';
import type { Scalar } from 'yaml';
import { isMapping, mapLeaves, within, type Located } from '../data.js';
import { inputError, type InputProblem } from '../errors.js';
import { readTextFile } from '../text-file.js';
import { Unavailable } from '../secret.js';
import { asWritten, parseYaml } from '../yaml-file.js';
import type { Variables } from './graph.js';

// These variables become settings, whose schemas mark their own secrets. Masking a version or user would garble output.
const SETTINGS = /^(provision$|ansible_|kube_(version|pods_subnet|service_addresses)$|ip$|node_(labels|taints)$)/;

/** Opens Ansible Vault's formats 1.1 and 1.2: https://docs.ansible.com/ansible/latest/vault_guide/ */
function decrypt(vault: string, password: string | undefined): string | Unavailable {
  if (password === undefined) {
    return new Unavailable('it is encrypted with Ansible Vault; give --vault-password-file or --ask-vault-pass', true);
  }
  const [, body = ''] = /^\s*\$ANSIBLE_VAULT;1\.[12];AES256(?:;\S*)?\s+([\da-f][\da-f\s]*)$/i.exec(vault) ?? [];
  const parts = Buffer.from(body.replace(/\s/g, ''), 'hex').toString().split('\n');
  const [salt, signature, ciphertext] = parts.map((part) => Buffer.from(part, 'hex'));
  if (!salt || !signature || !ciphertext)
    return new Unavailable('it is not a whole Ansible Vault of format 1.1 or 1.2');

  const keys = pbkdf2Sync(password, salt, 10_000, 80, 'sha256');
  if (!createHmac('sha256', keys.subarray(32, 64)).update(ciphertext).digest().equals(signature)) {
    return new Unavailable('the vault password is wrong, or the encrypted text is damaged');
  }
  const padded = createDecipheriv('aes-256-ctr', keys.subarray(0, 32), keys.subarray(64)).update(ciphertext);
  return new TextDecoder().decode(padded.subarray(0, -(padded.at(-1) ?? 0)));
}

/** Ansible reads YAML 1.1, in which these words are booleans. */
function ansibleScalar(node: Scalar.Parsed): unknown {
  if (node.type !== 'PLAIN' || node.tag) return asWritten(node);
  if (/^(yes|Yes|YES|on|On|ON)$/.test(node.source)) return true;
  return /^(no|No|NO|off|Off|OFF)$/.test(node.source) ? false : asWritten(node);
}

export function variablesIn(mapping: Located): Variables {
  return new Map(Object.keys(mapping.data ?? {}).map((name) => [name, within(mapping, [name])]));
}

/** Reads files as Ansible does, opening vaults on the way. */
export class Documents {
  readonly warnings: InputProblem[] = [];
  /** Text that came out of a vault, and must reach no output. */
  readonly decrypted = new Set<string>();
  /** Text that is never a template, whatever braces it holds. */
  readonly verbatim = new Set<string>();
  readonly #encryptedFiles = new Set<string>();
  #password: string | undefined;

  constructor(private readonly askPassword?: () => Promise<string | undefined>) {}

  /** Decrypts a file that is a vault. The password is asked for here too if the text has inline `!vault` values. */
  async plainText(text: string, file: string): Promise<string> {
    if (text.includes('$ANSIBLE_VAULT;')) this.#password ??= (await this.askPassword?.())?.trim();
    if (!text.startsWith('$ANSIBLE_VAULT;')) return text;
    const plain = decrypt(text, this.#password);
    if (plain instanceof Unavailable) throw inputError({ file, line: 1 }, plain.reason);
    this.#encryptedFiles.add(file);
    return this.plainText(plain, file);
  }

  /** `text` has been through `plainText`. */
  yaml(text: string, file: string): Located {
    const yaml = parseYaml(text, file, (node) => this.#scalar(node));
    for (const { at, message } of yaml.duplicates)
      this.warnings.push({ at, message: `${message}; the last one counts` });
    return yaml;
  }

  async variables(file: string): Promise<Variables> {
    const yaml = this.yaml(await this.plainText(await readTextFile(file), file), file);
    if (yaml.data !== null && !isMapping(yaml.data))
      throw inputError(yaml.locate([]), 'expected a mapping of variable names to values, in YAML');
    const variables = variablesIn(yaml);
    this.noteSecrets(variables);
    return variables;
  }

  /** Counts the values of those variables that were written in an encrypted file as secret. */
  noteSecrets(variables: Variables): void {
    if (this.#encryptedFiles.size === 0) return;
    for (const [name, value] of variables) {
      if (SETTINGS.test(name) || !this.#encryptedFiles.has(value.locate([]).file)) continue;
      mapLeaves(value.data, (leaf) => {
        if ((typeof leaf === 'string' || typeof leaf === 'number') && String(leaf).length >= 4)
          this.decrypted.add(String(leaf));
      });
    }
  }

  #scalar(node: Scalar.Parsed): unknown {
    if (node.tag !== '!vault' && node.tag !== '!unsafe') return ansibleScalar(node);
    const value = node.tag === '!vault' ? decrypt(node.source, this.#password) : node.source;
    if (typeof value !== 'string') return value;
    this.verbatim.add(value);
    if (node.tag === '!vault' && value.trim() !== '') this.decrypted.add(value.trim());
    return value;
  }
}
