import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { afterEach, expect, it, vi } from 'vitest';
import { cli, inFolderWith } from './support.js';

// `ansible_user: from-vault`, encrypted by ansible-vault with the password open-sesame.
const vault = `$ANSIBLE_VAULT;1.1;AES256
30626463316338313761666661646566323365623365383731663934663364363064326562343964
6534646331366532303130333335323063303938313736300a303031663831636239623761663232
34623432333362616438336161616436363464646563613766343037633637373866636531316661
3934323633313866320a356234333234346264313461333932613236356332323436346264313064
33303962656532353134636139386631633361656661343535396366363263373063
`;

async function validate(args: string[], input?: string) {
  inFolderWith({
    'hosts.ini': '[web]\none ansible_host=10.20.0.1\n',
    password: 'open-sesame\n',
    wrong: 'guess\n',
    'print password': '#!/bin/sh\necho open-sesame\n',
  });
  chmodSync('print password', 0o700);
  mkdirSync('group_vars');
  writeFileSync('group_vars/all.yml', vault);
  return cli(['validate', 'hosts.ini', '--json', ...args], input);
}

afterEach(() => void vi.unstubAllEnvs());

it.each([
  ['a file', ['--vault-password-file', 'password'], ''],
  ['a program', ['--vault-password-file', 'print password'], ''],
  ['standard input', ['--ask-vault-pass'], 'wrong'],
  ['the file that Ansible’s variable names', [], 'password'],
])('takes the vault password from %s', async (_, args, variable) => {
  vi.stubEnv('ANSIBLE_VAULT_PASSWORD_FILE', variable);
  const { stdout, stderr } = await validate(args, 'open-sesame\n');
  expect(JSON.parse(stdout), stderr).toMatchObject({ hosts: [{ ssh: { user: 'from-vault' } }] });
});

it.each([
  ['wrong', /group_vars\/all.yml.*password/],
  ['missing', /the vault password: .*missing: no such file/],
])('exits 2 when the password file is %s', async (file, message) => {
  expect(await validate(['--vault-password-file', file])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});
