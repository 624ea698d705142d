import * as z from 'zod';
import { checkedText, choice, flag, integer, oneOrList } from '../../inventory/values.js';
import { packages, repo } from '../../platform/index.js';
import { withChangeOptions } from '../../resources/compose.js';
import { kernelModules } from '../../resources/kernel-modules.js';
import { service } from '../../resources/service.js';
import { PUBLIC_KEY } from '../../resources/ssh-keys.js';
import { sysctl } from '../../resources/sysctl.js';
import { user } from '../../resources/user.js';
import { accountName, binding, hostPath, matching, presence, singleLine } from './binding.js';

export const packageBinding = binding({
  subject: 'name',
  schema: z.strictObject({
    name: oneOrList(matching(/^[\w/][\w.+:~^/()-]*$/, 'a package name')),
    version: matching(/^\d[\w.+~^]*$/, 'a version such as 4 or 4.5.1').optional(),
    docs: flag.optional(),
    state: presence,
  }),
  bind({ name: names, version, docs, state }) {
    const resource = packages({ packages: names.map((name) => ({ name, version })), docs, state });
    // The package manager also removes whatever depends on the package.
    return () => [state === 'absent' ? withChangeOptions({ risk: 'remove' }, resource) : resource];
  },
  artifacts: ({ name: names, version, state }) =>
    state === 'absent' ? [] : names.map((name) => ({ kind: 'package', name, wanted: { name, version } })),
});

export const repoBinding = binding({
  subject: 'id',
  secrets: ['baseurl', 'options.*'],
  schema: z.strictObject({
    id: matching(/^\w[\w.:-]*$/, 'a repository id'),
    baseurl: singleLine,
    description: singleLine.optional(),
    gpgkey: singleLine.optional(),
    gpgcheck: flag.optional(),
    enabled: flag.optional(),
    exclude: oneOrList(singleLine).optional(),
    suites: oneOrList(matching(/^\S+$/, 'one suite')).optional(),
    components: oneOrList(matching(/^\S+$/, 'one component')).optional(),
    options: z.record(z.string().regex(/^\w[\w-]*$/, 'this is not an option of a repository'), singleLine).optional(),
  }),
  bind(spec, tools) {
    const secret = tools.holdsSecret();
    return () => [repo({ ...spec, secret })];
  },
});

export const serviceBinding = binding({
  subject: 'name',
  schema: z
    .strictObject({
      name: matching(/^\w[\w@:.\\-]*$/, 'the name of a unit'),
      state: choice(['running', 'stopped']).optional(),
      enabled: flag.optional(),
      watch: oneOrList(hostPath).optional(),
      disruptive: flag.optional(),
    })
    .refine((spec) => (spec.state ?? spec.enabled ?? spec.watch) !== undefined, 'give state, enabled or watch'),
  bind: (spec) => () => [service(spec)],
});

// Each key and module has a file of its own, so that no two tasks compete for one, however they are named or ordered.

export const sysctlBinding = binding({
  subject: 'values',
  schema: z.record(z.string().regex(/^\w[\w-]*([./][\w-]+)+$/, 'this is not a key such as vm.swappiness'), singleLine),
  bind: (values) => () =>
    Object.entries(values).map(([key, value]) => sysctl(key.replaceAll('/', '.'), { [key]: value })),
});

export const kernelModuleBinding = binding({
  subject: 'name',
  schema: z.strictObject({ name: oneOrList(matching(/^\w[\w-]*$/, 'the name of a module')) }),
  bind: (spec) => () => spec.name.map((name) => kernelModules(name, [name])),
});

const NOT_A_HASH = 'expected a hash, as `openssl passwd -6` prints it, not the password';
const keysIn = (text: string): string[] => text.split(/\s*[\r\n]\s*/).filter((line) => !line.startsWith('#'));
const keyLines = checkedText(
  (text) =>
    !keysIn(text).every((line) => PUBLIC_KEY.test(line)) && 'expected public keys, one a line, as in authorized_keys',
).transform(keysIn);
const passwdField = singleLine.refine((value) => !value.includes(':'), 'a colon cannot go here');

export const userBinding = binding({
  subject: 'name',
  // A public key is no secret, but this lets it be given as { file: PATH }.
  secrets: ['passwordHash', 'sshKeys', 'sshKeys.*'],
  schema: z
    .strictObject({
      name: accountName,
      uid: integer(0, 2 ** 32 - 2).optional(),
      group: accountName.optional(),
      groups: oneOrList(accountName).optional(),
      home: hostPath.optional(),
      shell: hostPath.optional(),
      comment: passwdField.optional(),
      system: flag.optional(),
      passwordHash: checkedText((hash) => !/^[!*$][^:\s]*$/.test(hash) && NOT_A_HASH).optional(),
      sshKeys: oneOrList(keyLines)
        .transform((keys) => keys.flat())
        .optional(),
      exclusive: flag.optional(),
      state: presence,
    })
    .refine((spec) => !spec.exclusive || spec.sshKeys !== undefined, 'exclusive needs sshKeys, which may be []'),
  bind(spec, tools) {
    const fingerprints = tools.holdsSecret();
    return () => [user({ ...spec, fingerprints })];
  },
});
