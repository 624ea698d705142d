import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { Secret } from '../../inventory/secret.js';
import { checkedText, choice, cidr, flag, integer, nonEmptyText, oneOrList, sha256 } from '../../inventory/values.js';
import { localItems } from '../../resources/archive/index.js';
import { TIMER_NAME } from '../../resources/timer.js';
import { readProxyLogin } from '../download.js';
import { archive, download, fetchFile, firewall, link, mount, timer } from '../resources.js';
import {
  accountName,
  binding,
  environment,
  fileMode,
  hostFile,
  hostPath,
  localPath,
  matching,
  oneOf,
  prepared,
  presence,
  singleLine,
  textWithoutNul,
  type Binding,
} from './binding.js';

const ownership = { owner: accountName.optional(), group: accountName.optional() };
const seconds = integer(1, 86_400);
const filled = textWithoutNul.refine((value) => value !== '', 'this must not be empty');

const url = checkedText((value) => {
  if (!URL.canParse(value) || !/^https?:\/\/\S+$/i.test(value))
    return 'expected a URL that starts with http:// or https://';
  const { username, password } = new URL(value);
  return username + password !== '' && 'put the login in `username` and `password`, where it is kept secret';
});

const downloadBinding = binding({
  subject: 'path',
  secrets: ['url', 'username', 'password'],
  schema: z
    .strictObject({
      path: hostFile,
      url,
      sha256,
      mode: fileMode.optional(),
      ...ownership,
      username: singleLine.optional(),
      password: singleLine.optional(),
      timeout: seconds.optional(),
    })
    .refine(
      (spec) => (spec.username === undefined) === (spec.password === undefined),
      'give both username and password, or neither',
    ),
  bind: ({ timeout, ...spec }, tools) =>
    prepared(download({ ...spec, timeoutSeconds: timeout, hideUrl: tools.holdsSecret() }), tools, 'url', (fleet) =>
      fleet.once(readProxyLogin),
    ),
  artifacts({ url: address, sha256: digest, username, password }, tools) {
    const login = password === undefined ? undefined : { username, password: new Secret(password) };
    const name = tools.holdsSecret() ? new URL(address).origin : address;
    return [{ kind: 'url', name, download: { url: address, sha256: digest, login } }];
  },
});

const archiveBinding = binding({
  subject: 'path',
  reads: ['source'],
  schema: z
    .strictObject({
      path: hostPath,
      source: localPath.optional(),
      remote: hostPath.optional(),
      strip: integer(0, 100).optional(),
      exclude: oneOrList(nonEmptyText).optional(),
      ...ownership,
    })
    .check(oneOf('source', 'remote')),
  bind(spec, tools) {
    if (spec.source === undefined) return () => [archive(spec)];
    const source = tools.localPath(spec.source);
    return prepared(archive({ ...spec, source }), tools, 'source', (fleet) => localItems(fleet, source, spec));
  },
  // Only the file tells its format, and the families name xz's package differently.
  artifacts: () =>
    ['tar', 'gzip', 'bzip2', 'xz', 'xz-utils', 'zstd'].map((name) => ({
      kind: 'package',
      name,
      wanted: { name, optional: true },
    })),
});

const linkBinding = binding({
  subject: 'path',
  schema: z
    .strictObject({ path: hostPath, target: filled.optional(), state: presence })
    .refine((spec) => spec.state === 'absent' || spec.target !== undefined, 'give a target'),
  bind: (spec) => () => [link(spec)],
});

const mountOptions = checkedText((options) => {
  if (/(^|,)\s*(pass|password2?|secret)=/.test(options))
    return 'every user can read fstab; give the password in a file, as with credentials=FILE';
  return /[\0\r\n]/.test(options) && 'expected a single line';
}).transform((options) => options.split(/\s*,\s*/).filter(Boolean));

const mountBinding = binding({
  subject: 'path',
  schema: z
    .strictObject({
      path: hostPath,
      source: checkedText(
        (source) => !/^[^\0\r\n]+$/.test(source) && 'expected a device, a share or a folder',
      ).optional(),
      type: matching(/^(?!swap$)\w[\w.-]*$/, 'a type of file system').optional(),
      options: oneOrList(mountOptions)
        .transform((options) => options.flat())
        .optional(),
      state: choice(['mounted', 'present', 'absent']).default('mounted'),
    })
    .refine((spec) => spec.state === 'absent' || spec.source !== undefined, 'give a source'),
  bind: (spec) => () => [mount(spec)],
});

const schedule = checkedText((when) => {
  if (/^(\S+\s+){4}\S+$|^@[a-z]/.test(when))
    return "this is cron's form; write it as systemd does, such as daily or Mon *-*-* 03:00";
  return !/^[^\0\r\n]+$/.test(when) && 'expected a time such as daily or Mon *-*-* 03:00';
});

const timerBinding = binding({
  subject: 'name',
  scripts: ['run'],
  secrets: ['env.*'],
  schema: z
    .strictObject({
      name: matching(TIMER_NAME, 'the name of a timer').transform((name) => name.replace(/\.timer$/, '')),
      run: nonEmptyText.optional(),
      schedule: oneOrList(schedule).optional(),
      description: singleLine.optional(),
      user: accountName.optional(),
      cwd: hostPath.optional(),
      env: environment.optional(),
      timeout: integer(1, 604_800).optional(),
      randomDelay: seconds.optional(),
      persistent: flag.optional(),
      state: presence,
    })
    .refine((spec) => spec.state === 'absent' || (spec.run && spec.schedule?.length), 'give run and schedule'),
  async bind({ run, timeout, randomDelay, ...spec }, tools) {
    const script = run === undefined ? undefined : (await tools.renderScript('run', run)).script;
    return () => [timer({ ...spec, run: script, timeoutSeconds: timeout, randomDelaySeconds: randomDelay })];
  },
});

const PORT = /^(\d+)(?:-(\d+))?(?:\/(tcp|udp|sctp))?$/i;
const port = checkedText((value) => {
  const [, first, last = first] = PORT.exec(value) ?? [];
  const isValid = 1 <= Number(first) && Number(first) <= Number(last) && Number(last) <= 65_535;
  return !isValid && `"${value}" is not a port such as 9100, 53/udp or 6000-6010/tcp`;
}).transform((value) => {
  const [, first, last = first, protocol = 'tcp'] = PORT.exec(value) ?? [];
  return `${[...new Set([Number(first), Number(last)])].join('-')}/${protocol.toLowerCase()}`;
});

const source = checkedText((value) => {
  if (isIP(value) !== 0 || ipaddr.IPv6.isValidCIDR(value)) return false;
  return cidr.safeParse(value).error?.issues[0]?.message;
});

const zoneName = matching(/^\w[\w+.-]*$/, 'a name in firewalld');
const serviceName = matching(/^\w[\w +.-]*$/, 'a name in firewalld or ufw');

const firewallBinding = binding({
  subject: 'port',
  schema: z
    .strictObject({
      port: oneOrList(port).optional(),
      service: oneOrList(serviceName).optional(),
      from: oneOrList(source).optional(),
      zone: zoneName.optional(),
      state: presence,
    })
    .refine((spec) => (spec.port ?? spec.service) !== undefined, 'give port or service'),
  bind: (spec) => () => [firewall(spec)],
});

const fetchBinding = binding({
  subject: 'path',
  local: ['to'],
  schema: z.strictObject({ path: hostPath, to: nonEmptyText }),
  bind:
    ({ path, to }, tools) =>
    () => [fetchFile({ path, to: tools.localPath(to) })],
});

export const resourceBindings: Readonly<Record<string, Binding>> = {
  download: downloadBinding,
  archive: archiveBinding,
  link: linkBinding,
  mount: mountBinding,
  timer: timerBinding,
  firewall: firewallBinding,
  fetch: fetchBinding,
};
