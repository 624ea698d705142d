// The keys of `kubernetes` that set the API server up: its audit log, Pod Security, OIDC and further files.
import { existsSync } from 'node:fs';
import * as z from 'zod';
import type { Inventory } from '../../inventory/model.js';
import type { Fields, Findings } from '../../inventory/section.js';
import { checkedText, choice, integer, nonEmptyText, oneOrList, text, toggle } from '../../inventory/values.js';
import { namespaceName } from './addons.js';
import { certificatesIn } from './mirrors.js';

/** The files that these settings put beside the user's own. */
export const OWN_FILES = {
  auditPolicy: 'audit-policy.yaml',
  admission: 'pod-security.yaml',
  issuerCa: 'oidc-ca.crt',
} as const;

/** The least that CIS accepts. */
const AUDIT_LIMITS = { maxAge: 30, maxBackups: 10, maxSize: 100 };

export interface Audit {
  readonly policy?: string;
  readonly maxAge: number;
  readonly maxBackups: number;
  readonly maxSize: number;
}

export interface PodSecurity {
  readonly level: 'baseline' | 'restricted';
  readonly exempt: readonly string[];
}

export interface Oidc {
  readonly issuer: string;
  readonly clientId: string;
  readonly usernameClaim: string;
  readonly usernamePrefix: string;
  readonly groupsClaim?: string;
  readonly groupsPrefix: string;
  readonly ca?: string;
}

export interface ApiServerSettings {
  readonly hardening?: 'cis' | 'off';
  readonly audit: Audit | false;
  readonly podSecurity?: PodSecurity | false;
  readonly oidc?: Oidc;
  readonly files: Readonly<Record<string, string>>;
}

const level = choice(['baseline', 'restricted']);

export const issuer: z.ZodType<string> = checkedText((value) => {
  const isPlain = /^https:\/\/[^\s?#@]+$/.test(value) && URL.canParse(value);
  return !isPlain && 'expected a URL that starts with https://, and has no login, query or fragment';
});

const word = checkedText((value) => !/^[^\s\p{Cc}]+$/u.test(value) && 'expected one word');

const prefix = text
  .refine((value) => /^[^\s\p{Cc}]*$/u.test(value), 'a prefix has no spaces')
  .refine(
    (value) => !/^(system|kubeadm):/.test(value),
    "such a prefix would give the issuer's users the cluster's own names",
  )
  .default('oidc:');

const fileName = z
  .string()
  .regex(/^\w[\w.-]{0,99}$/, 'expected a file name without a folder, such as tracing.yml')
  .refine(
    (name) => !['encryption.yaml', ...Object.values(OWN_FILES)].includes(name) && !name.endsWith('.rejected'),
    'provision has a file of this name; choose another',
  );

type Shape = {
  [Key in keyof ApiServerSettings]-?: z.ZodType<ApiServerSettings[Key]>;
};

export function apiServerShape({ localPath }: Fields): Shape {
  const audit = z.strictObject({
    policy: localPath.optional().describe("A file with your own audit Policy, in place of provision's."),
    maxAge: integer(1, 36_500).default(AUDIT_LIMITS.maxAge).describe('The days for which old logs are kept.'),
    maxBackups: integer(1, 10_000).default(AUDIT_LIMITS.maxBackups).describe('How many old logs are kept.'),
    maxSize: integer(1, 100_000).default(AUDIT_LIMITS.maxSize).describe('The size of one log, in MB.'),
  });
  const podSecurity = z.strictObject({
    level,
    exempt: oneOrList(namespaceName).default([]).describe('Namespaces that may run any pod, beside kube-system.'),
  });
  const oidc = z.strictObject({
    issuer,
    clientId: word,
    usernameClaim: word.default('sub'),
    usernamePrefix: prefix,
    groupsClaim: nonEmptyText.optional(),
    groupsPrefix: prefix,
    ca: localPath.optional().describe("The CA of the issuer's certificate, unless the hosts trust it."),
  });
  return {
    hardening: choice(['cis', 'off']).optional().describe('Meet the scored items of the CIS benchmark.'),
    audit: toggle(audit, false).prefault(false).describe('An audit log on each control plane.'),
    podSecurity: z
      .union([z.literal(false), level.transform((written) => ({ level: written, exempt: [] })), podSecurity])
      .optional()
      .describe('The Pod Security level of namespaces that name none: baseline or restricted.'),
    oidc: oidc.optional().describe('Logins through an OpenID Connect issuer.'),
    files: z.record(fileName, localPath).default({}).describe('Further files for the control planes, by name.'),
  };
}

export function auditOf({ audit, hardening }: ApiServerSettings): Audit | false {
  return audit || (hardening === 'cis' && AUDIT_LIMITS);
}

export function podSecurityOf({ podSecurity, hardening }: ApiServerSettings): PodSecurity | false {
  return podSecurity || (hardening === 'cis' && { level: 'baseline', exempt: [] });
}

export function checkApiServer(
  settings: ApiServerSettings & { readonly encryptSecrets?: boolean },
  inventory: Inventory,
  findings: Findings,
): void {
  const { hardening, audit, oidc, files } = settings;
  if (hardening === 'cis') {
    for (const key of ['audit', 'podSecurity', 'encryptSecrets'] as const) {
      if (settings[key] === false && inventory.names(`kubernetes.${key}`))
        findings.error([key], '`hardening: cis` needs this; take one of the two out');
    }
    for (const key of ['maxAge', 'maxBackups', 'maxSize'] as const) {
      if (audit && audit[key] < AUDIT_LIMITS[key])
        findings.error(['audit', key], `\`hardening: cis\` needs at least ${AUDIT_LIMITS[key]}`);
    }
  }
  const named = [
    ...Object.entries(files).map(([name, path]) => ({ key: ['files', name], path })),
    ...(audit && audit.policy ? [{ key: ['audit', 'policy'], path: audit.policy }] : []),
  ];
  for (const { key, path } of named) if (!existsSync(path)) findings.error(key, `${path}: no such file`);
  try {
    if (oidc?.ca) certificatesIn(oidc.ca);
  } catch (error) {
    findings.error(['oidc', 'ca'], `cannot use ${oidc?.ca} as a CA: ${(error as Error).message}`);
  }
}
