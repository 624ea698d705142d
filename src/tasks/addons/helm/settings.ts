import { existsSync } from 'node:fs';
import * as z from 'zod';
import { podNetwork } from '../../../cluster/networks/index.js';
import { checkSource, source, type Source } from '../../../cluster/objects/sources.js';
import { namespaceName } from '../../../cluster/settings/addons.js';
import { isCredentialName } from '../../../inventory/credentials.js';
import { isMapping, mapValues, type Mapping } from '../../../inventory/data.js';
import type { Inventory, KeyPath } from '../../../inventory/model.js';
import { section, type Fields, type Findings } from '../../../inventory/section.js';
import { checkedText, flag, nonEmptyText, oneOrList, overlay } from '../../../inventory/values.js';

export interface Release {
  readonly name: string;
  readonly namespace: string;
  /** An absolute path, `oci://...`, or with `repo` a name. */
  readonly chart: string;
  readonly repo?: string;
  readonly version?: string;
  readonly plainHttp: boolean;
  readonly valuesFiles: readonly string[];
  /** Any leaf of these two may be a Secret. */
  readonly values: Mapping;
  readonly secretValues: Mapping;
  readonly podNetwork: boolean;
}

export const isOci = (chart: string): boolean => chart.startsWith('oci://');
export const isLocal = ({ chart, repo }: Pick<Release, 'chart' | 'repo'>): boolean => !repo && !isOci(chart);
export const labelOf = ({ namespace, name }: Pick<Release, 'namespace' | 'name'>): string => `${namespace}/${name}`;

/** Only the chart's own name counts, as those projects publish other charts too. */
export const isPodNetwork = (chart: string): boolean =>
  /(^|\/)(calico|tigera-operator|cilium)(\/|@[^/]*|-v?\d[^/]*)?$/.test(chart);

export const releaseName: z.ZodType<string> = checkedText(
  (value) =>
    (value.length > 53 || !value.split('.').every((part) => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(part))) &&
    `"${value}" is not the name of a release, which has up to 53 lower-case letters, digits, dots and dashes`,
);

/** With a range, two runs of one inventory could install different charts. */
export const exactVersion: z.ZodType<string> = checkedText(
  (value) => !/^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/.test(value) && `"${value}" is not one exact version, such as 1.2.3`,
);

export const repository: z.ZodType<string> = checkedText((value) => {
  if (isOci(value)) return 'write an OCI chart whole, as `chart: oci://REGISTRY/PATH/NAME`, with no repo';
  if (!/^https?:\/\/\S+$/.test(value) || !URL.canParse(value))
    return 'expected a URL that starts with https:// or http://';
  const { username, password } = new URL(value);
  return username + password !== '' && 'put the login in `registries`, where it is kept secret';
});

/** Charts have keys such as `env` and `command` of their own, so in `values` a reference counts only where it cannot be one of those. */
function isReference(value: Mapping, key: string): boolean {
  const [[kind, text] = [], ...others] = Object.entries(value);
  if (others.length > 0 || typeof text !== 'string' || !['env', 'file', 'command'].includes(kind ?? '')) return false;
  return isCredentialName(key) || (kind === 'env' && /^[A-Z][A-Z\d_]*$/.test(text));
}

function valuesWith({ secret }: Fields, isSecret: (value: unknown, key: string) => boolean): z.ZodType<Mapping> {
  return overlay
    .transform((values, context) => {
      const convert = (value: unknown, path: KeyPath): unknown => {
        if (path.length > 0 && isSecret(value, path.findLast((key) => typeof key === 'string') ?? '')) {
          const { data, error } = secret.safeParse(value);
          if (error) context.addIssue({ code: 'custom', path: [...path], message: error.issues[0]?.message ?? '' });
          return data;
        }
        if (Array.isArray(value)) return value.map((item, index) => convert(item, [...path, index]));
        return isMapping(value) ? mapValues(value, (item, key) => convert(item, [...path, key])) : value;
      };
      return convert(values, []) as Mapping;
    })
    .prefault({});
}

function releaseSchema(fields: Fields): z.ZodType<Release> {
  const isLeaf = (value: unknown): boolean =>
    isMapping(value) ? isReference(value, 'password') : !Array.isArray(value);
  return z
    .strictObject({
      name: releaseName,
      namespace: namespaceName.default('default'),
      chart: nonEmptyText.describe(
        "A folder or an archive on this machine, oci://REGISTRY/PATH/NAME, or a chart's name in repo.",
      ),
      repo: repository.optional(),
      version: exactVersion.optional(),
      plainHttp: flag.default(false).describe('The OCI registry speaks HTTP, and not HTTPS.'),
      valuesFiles: oneOrList(fields.localPath)
        .default([])
        .describe('Files of values, beneath those that are written here.'),
      values: valuesWith(fields, (value, key) => isMapping(value) && isReference(value, key)),
      secretValues: valuesWith(fields, isLeaf).describe('Values of which each is a secret.'),
      podNetwork: flag.optional().describe('It is the pod network, and goes first. Known of Calico and Cilium.'),
    })
    .transform((written) => ({
      ...written,
      chart: isLocal(written) ? fields.localPath.parse(written.chart) : written.chart,
      podNetwork: written.podNetwork ?? isPodNetwork(written.chart),
    }));
}

function checkRelease(release: Release, inventory: Inventory, error: (key: KeyPath, message: string) => void): void {
  const { chart, repo, version, valuesFiles } = release;
  if (isLocal(release)) {
    if (!existsSync(chart))
      error(['chart'], `${chart}: no such file or folder; a chart from a repository needs \`repo\``);
    if (version) error(['version'], 'a chart on this machine has its version in its Chart.yaml');
  } else if (isOci(chart)) {
    if (!/^oci:\/\/[\w.:-]+(\/[\w.-]+)+(@sha256:[0-9a-f]{64})?$/.test(chart))
      error(['chart'], 'expected oci://REGISTRY/PATH/NAME, with its version in `version`');
    else if (!version && !chart.includes('@'))
      error(['version'], 'this is required, unless the chart ends in its @sha256: digest');
    if (repo) error(['repo'], 'an OCI chart needs no repo');
  } else {
    if (!/^\w[\w.-]*$/.test(chart)) error(['chart'], "expected the chart's name in that repository, such as podinfo");
    if (!version) error(['version'], 'this is required, so that every run installs the same chart');
  }
  for (const [index, path] of valuesFiles.entries())
    if (!existsSync(path)) error(['valuesFiles', index], `${path}: no such file`);
  const other = release.podNetwork && podNetwork(inventory);
  if (other) error(['chart'], `this is a pod network; set \`${other.section.key}: false\`, as two break each other`);
}

function check(releases: readonly Release[], inventory: Inventory, findings: Findings): void {
  for (const [index, release] of releases.entries()) {
    checkRelease(release, inventory, (key, message) => findings.error([index, ...key], message));
    if (releases.slice(0, index).some((other) => labelOf(other) === labelOf(release)))
      findings.error([index, 'name'], `${labelOf(release)} is listed twice`);
  }
}

export const helmSettings = section<readonly Release[]>(
  'addons.helm',
  (fields) =>
    z
      .preprocess(
        (value) => (value === false || value === null ? [] : value),
        z.array(releaseSchema(fields)).default([]),
      )
      .describe('Helm releases, installed in this order.'),
  check,
);

export const programSettings = section<Source | undefined>(
  'addons.helmArchive',
  (fields) =>
    source(fields).optional().describe("Helm 4's release archive for the control planes: a path, or { url, sha256 }."),
  (from, _, findings) => from && checkSource(from, [], findings),
);
