import * as z from 'zod';
import { isDnsName } from './addresses.js';
import { ROLES, type Host, type SshSettings, type Taint } from './model.js';
import { suggest } from './nearest.js';
import { section, type Fields } from './section.js';
import { checkedText, choice, hostAddress, integer, nonEmptyText, oneOrList, port, sshHost, text } from './values.js';

const EFFECTS = ['NoSchedule', 'PreferNoSchedule', 'NoExecute'] as const;
const WORD = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const WORD_RULE = 'at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';

function keyFault(key: string): string | false {
  const [name = '', prefix, ...extra] = key.split('/').reverse();
  const validPrefix = prefix === undefined || (isDnsName(prefix) && prefix === prefix.toLowerCase());
  const valid = WORD.test(name) && validPrefix && extra.length === 0;
  return !valid && `"${key}" is not a valid key: use an optional lower-case DNS name and "/", then ${WORD_RULE}`;
}

function valueFault(value: string): string | false {
  return value !== '' && !WORD.test(value) && `"${value}" is not a valid value: use ${WORD_RULE}`;
}

const labelValue = checkedText(valueFault)
  .nullable()
  .transform((value) => value ?? '');

const labels = z.record(z.string(), labelValue).superRefine((record, context) => {
  for (const key of Object.keys(record)) {
    const message = keyFault(key);
    if (message) context.addIssue({ code: 'custom', message, path: [key] });
  }
});

/** As kubectl writes it: `key=value:Effect` or `key:Effect`. */
const taint = z
  .string({ error: 'expected key=value:Effect, with no space after the colon' })
  .transform((written, context): Taint => {
    const [, key = '', value = '', word] = /^([^=:]*)(?:=([^:]*))?:(.*)$/.exec(written.trim()) ?? [];
    const effect = EFFECTS.find((known) => known.toLowerCase() === word?.toLowerCase());
    const message =
      word === undefined
        ? `"${written}" is not a taint; write key=value:Effect, such as dedicated=db:NoSchedule`
        : keyFault(key) || valueFault(value) || (!effect && `"${word}" is not an effect${suggest(word, EFFECTS)}`);
    if (message) context.addIssue({ code: 'custom', message });
    return effect ? { key, ...(value && { value }), effect } : z.NEVER;
  });

/** A host as the inventory writes it. */
export type HostEntry = Partial<Omit<Host, 'name' | 'discoverAddress' | 'ssh'> & { ssh: Partial<SshSettings> }>;

// These become arguments of ssh, where a leading dash would make an option.
const sshWord = (what: string): z.ZodType<string> =>
  checkedText((value) => !/^[^\s\p{Cc}-][^\s\p{Cc}]*$/u.test(value) && `"${value}" is not ${what}`);

const groupName = checkedText(
  (name) => !/^[\p{L}\p{N}_.-]+$/u.test(name) && `"${name}" is not a group name: use letters, digits, "_", "." and "-"`,
);

export const roles = oneOrList(choice([...ROLES, 'none'])).transform((listed) =>
  ROLES.filter((role) => listed.includes(role)),
);

const vars = z.record(z.string(), z.unknown()).describe('Variables for playbooks and templates');

function sshSchema({ secret, localPath }: Fields): z.ZodType<Partial<SshSettings>> {
  return z
    .strictObject({
      host: sshHost.describe('Where SSH connects, if not to the address'),
      port,
      user: sshWord('a user name'),
      key: localPath.describe('A private key file'),
      passphrase: secret.describe('The passphrase of the key'),
      password: secret.describe('The login password'),
      sudoPassword: secret,
      jump: oneOrList(sshWord('a jump host such as user@bastion:22'))
        .transform((hops) => hops.join(',') || 'none')
        .describe('Jump hosts, as in ProxyJump'),
      knownHosts: localPath.describe('A known_hosts file'),
      hostKeys: choice(['accept-new', 'strict', 'off']),
      client: choice(['builtin', 'openssh', 'local']),
      config: localPath.describe('An ssh_config file to read in place of ~/.ssh/config'),
      options: z
        .record(
          z.string().regex(/^[A-Za-z]\w*$/, 'this is not an ssh_config keyword'),
          text.refine((value) => !/[\r\n]/.test(value), 'an option must be one line'),
        )
        .describe('Options as ssh -o takes them'),
      timeout: integer(1, 3600).describe('Seconds allowed for connecting and logging in'),
    })
    .partial();
}

export function hostSchema(fields: Fields): z.ZodType<HostEntry | null> {
  return z
    .strictObject({
      address: hostAddress.describe('The address that other nodes use'),
      roles,
      groups: oneOrList(groupName),
      labels: labels.describe('Kubernetes node labels'),
      taints: oneOrList(taint).describe('Kubernetes node taints, as key=value:Effect'),
      vars,
      ssh: sshSchema(fields),
    })
    .partial()
    .nullable();
}

/** The keys beside `hosts` that no feature owns. */
export const core = {
  name: section('name', () => nonEmptyText.describe('A name for this inventory').optional()),
  ssh: section('ssh', (fields) => sshSchema(fields).describe('How to reach every host').optional()),
  vagrant: section('vagrant', ({ localPath }) =>
    localPath.describe('A Vagrant project that knows how to reach the hosts').optional(),
  ),
  vars: section('vars', () => vars.optional()),
};

/** Whether a variable is for playbooks, as opposed to a password or our own settings. */
export function isPlainVariable(name: string): boolean {
  return !/^(provision|ansible_\w*pass(word|phrase)?(\W.*)?)$/.test(name);
}

/** Nests schemas under their dotted keys, in strict mappings. */
export function nestedSchema(leaves: readonly (readonly [key: string, schema: z.ZodType])[]): z.ZodType {
  const heads = new Set(leaves.map(([key]) => key.replace(/\..*/, '')));
  const shape = [...heads].map((head) => {
    const children = leaves
      .filter(([key]) => key.startsWith(`${head}.`))
      .map(([key, schema]) => [key.slice(head.length + 1), schema] as const);
    return [head, leaves.find(([key]) => key === head)?.[1] ?? nestedSchema(children).nullish()] as const;
  });
  return z.strictObject(Object.fromEntries(shape));
}
