import { createDecipheriv, createHmac, pbkdf2Sync } from 'node:crypto';
import { Unavailable } from '../unavailable.js';

export function isVault(text: string): boolean {
  return text.startsWith('$ANSIBLE_VAULT;');
}

/** Opens Ansible Vault's formats 1.1 and 1.2: https://docs.ansible.com/ansible/latest/vault_guide/ */
export function decrypt(vault: string, password: string | undefined): string | Unavailable {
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
