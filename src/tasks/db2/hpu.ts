// The destinations of Optim High Performance Unload: https://www.ibm.com/docs/he/SSC6UE_6.1.0/inmucon_bddest.html

import * as z from 'zod';
import type { Resource } from '../../engine/task.js';
import { mapValues } from '../../inventory/data.js';
import { isSlip, nearest } from '../../inventory/nearest.js';
import type { Secret } from '../../inventory/secret.js';
import type { Fields, Findings } from '../../inventory/section.js';
import { checkedText, choice, flag } from '../../inventory/values.js';
import { file } from '../../resources/file.js';

interface Keys {
  readonly mandatory?: readonly string[];
  readonly optional?: readonly string[];
  readonly refused?: readonly string[];
}

const COMMON = ['alias', 'binpath', 'host', 'user'];
const HADOOP: Keys = { mandatory: ['hdfspath'], optional: ['keytab'], refused: ['url'] };

// IBM's lists for the last four could not be checked, so none of their keys is mandatory.
const KEYS = {
  Cloudant: { mandatory: ['url', 'dbname'] },
  CouchDB: { mandatory: ['url'], optional: ['dbname'] },
  MongoDB: { mandatory: ['url', 'dbname', 'collectionname'], optional: ['keytab'] },
  HDFS: HADOOP,
  Hive: { mandatory: ['hdfspath', 'url'], optional: ['keytab'] },
  HBase: { ...HADOOP, optional: ['keytab', 'pig'] },
  MapReduce: { ...HADOOP, mandatory: ['hdfspath', 'command'] },
  RemoteDB2: { optional: ['dbname'] },
  Warehouse: { optional: ['url', 'dbname'] },
  AWS_S3: { optional: ['accesskey', 'secretkey', 'bucket', 'directory', 'region', 'curl', 'url'] },
  Swift: { optional: ['container', 'url', 'version', 'id'] },
} satisfies Record<string, Keys>;

type DestinationType = keyof typeof KEYS;

/** The keys that only one type of destination takes. */
const EXCLUSIVE: ReadonlyMap<string, DestinationType> = new Map([
  ['collectionname', 'MongoDB'],
  ['pig', 'HBase'],
  ['command', 'MapReduce'],
]);

interface Destination {
  readonly type: DestinationType;
  readonly [key: string]: string | Secret | undefined;
}

export interface HpuSettings {
  readonly path: string;
  readonly owner?: string;
  readonly destinations: readonly Destination[];
}

export function valueFault(value: string): string | false {
  return value === '' ? 'this must not be empty' : /\p{Cc}/u.test(value) && 'the value must be one line';
}

const absolutePath = checkedText((path) => valueFault(path) || (!path.startsWith('/') && 'expected an absolute path'));
const yesOrNo = flag.transform((on) => (on ? 'yes' : 'no'));

function knownKeysOf(type: DestinationType): string[] {
  const { mandatory = [], optional = [] }: Keys = KEYS[type];
  return [...mandatory, ...optional, ...COMMON];
}

export function hpuSchema({ secret }: Fields): z.ZodType<HpuSettings> {
  const knownKeys = z.object({
    type: choice(Object.keys(KEYS) as DestinationType[]),
    alias: checkedText(valueFault).optional(),
    hdfspath: absolutePath.optional(),
    keytab: absolutePath.optional(),
    pig: yesOrNo.optional(),
    id: yesOrNo.optional(),
    curl: yesOrNo.optional(),
    accesskey: secret.optional(),
    secretkey: secret.optional(),
    password: secret.optional(),
  });
  const secretReference = z.looseObject({}).pipe(secret as z.ZodType<Secret, Record<string, unknown>>);
  // Nothing tells what an unknown key holds, so its text is kept as secret as a password.
  const hideUnknown = (given: Destination): Destination => {
    const shown = ['type', ...knownKeysOf(given.type)];
    return mapValues(given, (value, key) =>
      typeof value === 'string' && !shown.includes(key) ? secret.parse(value) : value,
    ) as Destination;
  };
  const destination = knownKeys.catchall(z.union([checkedText(valueFault), secretReference])).transform(hideUnknown);
  return z.strictObject({
    path: absolutePath.default('/opt/ibm/HPU/V6.5/cfg/db2hpu.dest').describe('Where the file goes on the host.'),
    owner: checkedText((name) => !/^\w[\w.-]*$/.test(name) && 'this is not a user name or id').optional(),
    destinations: z.array(destination).min(1, 'give at least one destination'),
  });
}

function checkKeys({ type, ...given }: Destination, findings: Findings): void {
  const { mandatory = [], refused = [] }: Keys = KEYS[type];
  const known = knownKeysOf(type);
  const spellings = [...known, 'password'];
  const missing = mandatory.filter((key) => given[key] === undefined);
  if (missing.length > 0) findings.error([], `${type} needs ${missing.join(' and ')}`);
  for (const key of Object.keys(given).filter((key) => !known.includes(key))) {
    const owner = EXCLUSIVE.get(key);
    if (!/^\w+$/.test(key)) findings.error([key], `${JSON.stringify(key)} cannot be a key of db2hpu.dest`);
    else if (owner) findings.error([key], `${key} is for ${owner} only, not for ${type}`);
    else if (refused.includes(key)) findings.error([key], `${type} takes no ${key}`);
    else if (!spellings.includes(key) && isSlip(key, spellings)) {
      findings.error([key], `${key} is not a key of ${type}; did you mean "${nearest(key, spellings)}"?`);
    } else findings.warn([key], `${key} is not a known key of ${type}, and is written as it is`);
  }
  if (type === 'Hive' && typeof given.url === 'string' && !given.url.startsWith('jdbc:hive2://')) {
    findings.error(['url'], 'expected a URL such as jdbc:hive2://HOST:PORT/DATABASE');
  }
  if (type === 'AWS_S3' && !given.accesskey !== !given.secretkey)
    findings.error([], 'give both accesskey and secretkey');
}

export function checkHpu({ destinations }: HpuSettings, findings: Findings): void {
  const seen = new Set<string>();
  for (const [index, destination] of destinations.entries()) {
    const own: Findings = {
      error: (path, message) => findings.error(['hpu', 'destinations', index, ...path], message),
      warn: (path, message) => findings.warn(['hpu', 'destinations', index, ...path], message),
    };
    checkKeys(destination, own);
    const identity = JSON.stringify([destination.type, destination.alias]);
    if (seen.has(identity)) own.error(['alias'], `each ${destination.type} destination needs an alias of its own`);
    seen.add(identity);
  }
}

/** The file gets no "Managed by provision" line, as IBM does not document comments in it. */
export function renderDestinations(destinations: readonly Destination[]): string {
  const sections = destinations.map(({ type, ...values }) => {
    const lines = Object.entries(values).flatMap(([key, value]) =>
      value === undefined ? [] : `${key}=${typeof value === 'string' ? value : value.reveal()}\n`,
    );
    return `[${type}]\n${lines.join('')}`;
  });
  return sections.join('\n');
}

export function hpuFile({ path, owner, destinations }: HpuSettings): Resource {
  return file({ path, owner, content: renderDestinations(destinations), secret: true });
}
