import { isIPv4 } from 'node:net';
import { posix } from 'node:path';
import * as z from 'zod';
import { hostsWithRole, type Host, type Inventory } from '../../inventory/model.js';
import { section, type Findings, type Section } from '../../inventory/section.js';
import { describeFileError } from '../../inventory/text-file.js';
import { checkedText, flag, megabytes, oneOrList, port, sha256, text } from '../../inventory/values.js';
import { backupSchema } from './backup/settings.js';
import { allowFrom } from './clients-settings.js';
import { checkHpu, hpuSchema } from './hpu.js';
import { inspectInstaller, unknownRelease } from './installer.js';
import { scriptNames } from './script-files.js';

export const DEFAULT_IMAGE = 'icr.io/db2_community/db2:12.1.5.0';
export const CONTAINER = 'db2';
export const INSTANCE = 'db2inst1';
export const CONTAINER_PORT = 50000;
export const VOLUME = '/database';
export const STOP_SECONDS = 120;
export const LEAST_MEMORY_MB = 1024;

const OWN_VARIABLES = ['LICENSE', 'DB2INSTANCE', 'DB2INST1_PASSWORD', 'DBNAME', 'STORAGE_DIR'];
const SYSTEM_FOLDERS =
  /^\/((bin|boot|dev|etc|lib|lib64|proc|run|sbin|sys|tmp)(\/.*)?|home|opt|root|usr|var|var\/lib|)$/;

const database = checkedText((name) => {
  if (!/^[a-z]\w{0,7}$/i.test(name)) return `"${name}" must be 1 to 8 letters, digits or _, with a letter first`;
  return /^(sys|dbm|ibm)/i.test(name) && 'Db2 reserves names that start with SYS, DBM or IBM';
});

const image = checkedText(
  (name) => !/^[a-z0-9][\w./:@-]*$/i.test(name) && `"${name}" is not an image name such as ${DEFAULT_IMAGE}`,
);

const bindAddress = checkedText((address) => !isIPv4(address) && `"${address}" is not an IPv4 address`);

const dataDir = checkedText((path) => {
  if (!/^\/[\w./@+-]*$/.test(path)) return `"${path}" must be an absolute path of letters, digits and _ . / @ + -`;
  return SYSTEM_FOLDERS.test(posix.resolve(path)) && `Db2 needs a folder of its own, which ${path} cannot be`;
}).transform((path) => posix.resolve(path));

const memory = checkedText((size) => {
  if (Number.isNaN(megabytes(size))) return `"${size}" is not a size such as 4g or 4096m`;
  return megabytes(size) < LEAST_MEMORY_MB && 'Db2 needs at least 1g';
}).transform(megabytes);

const editName = checkedText(
  (name) => !/.@[0-9a-f]{12}$/.test(name) && `"${name}" is not a script's name and digest, such as 01.sql@3fa9c2d41b7e`,
).transform((name) => name.normalize());

const unchecked = section('db2', (fields) =>
  z
    .strictObject({
      acceptLicense: flag.default(false).describe("Set it to true to accept IBM's licence for Db2."),
      password: fields.secret.describe(`The password of the instance user, ${INSTANCE}.`),
      database: database.default('sample').describe('The database to create.'),
      image: image.optional().describe(`Left out, a container keeps its image and a new one gets ${DEFAULT_IMAGE}.`),
      installer: fields.localPath.optional().describe("IBM's tarball, to build the image from."),
      installerSha256: sha256.optional().describe('The checksum that the tarball must have.'),
      baseImage: image.optional().describe('The image to install Db2 on.'),
      dataDir: dataDir.default('/var/lib/db2').describe('The folder on the host that holds the data.'),
      port: port.default(CONTAINER_PORT).describe('The port on the host.'),
      bindAddress: bindAddress.optional().describe("The address to listen on. The host's own by default."),
      allowFrom,
      memory: memory.optional().describe('A memory limit, such as 4g.'),
      env: z.record(z.string(), text).default({}).describe("More variables for the image's start script."),
      scripts: fields.localPath.optional().describe('A folder of SQL files, each run once in name order.'),
      acceptEdits: oneOrList(editName)
        .optional()
        .describe('Edits of scripts that have run, to record without running them.'),
      backup: backupSchema.describe('Online backups on a schedule, with pruning of the logs. false switches them off.'),
      hpu: hpuSchema(fields).optional().describe('The destinations of Optim High Performance Unload.'),
    })
    .optional(),
);

export type Db2Settings = NonNullable<z.output<ReturnType<typeof unchecked.schema>>>;

function check(settings: Db2Settings | undefined, inventory: Inventory, findings: Findings): void {
  const [host] = hostsWithRole(inventory, 'db2');
  if (!settings) {
    if (host)
      findings.error([], `${host.name} has the role db2, so a db2 section must give acceptLicense and password`);
    return;
  }
  if (!host) findings.warn([], 'no host has the role db2, so this section has no effect');
  else if (!settings.acceptLicense) {
    findings.error(['acceptLicense'], "Db2 runs only if you accept IBM's licence: set acceptLicense to true");
  }
  const fault = settings.password.resolved && passwordFault(settings.password.reveal());
  if (fault) findings.error(['password'], fault);
  for (const [name, value] of Object.entries(settings.env)) {
    if (OWN_VARIABLES.includes(name)) findings.error(['env', name], `${name} follows from the other settings`);
    else if (!/^[a-z_]\w*$/i.test(name)) findings.error(['env', name], `"${name}" cannot name a variable`);
    else if (/[\r\n\0]/.test(value)) findings.error(['env', name], 'the value must be one line');
  }
  if (settings.backup && settings.env.ARCHIVE_LOGS === 'false') {
    const conflict = 'online backups need archived logs, so `up` switches them on all the same';
    findings.warn(['env', 'ARCHIVE_LOGS'], `${conflict}; to log circularly, set db2.backup to false`);
  }
  checkFiles(settings, findings);
  if (settings.hpu) checkHpu(settings.hpu, findings);
}

function checkFiles(settings: Db2Settings, findings: Findings): void {
  const open = <T>(key: 'installer' | 'scripts', read: (path: string) => T): T | undefined => {
    try {
      return settings[key] === undefined ? undefined : read(settings[key]);
    } catch (error) {
      findings.error([key], `${settings[key]}: ${describeFileError(error)}`);
      return undefined;
    }
  };
  const installer = open('installer', inspectInstaller);
  // An instance that was already made from it keeps working, so only a host can refuse it.
  if (installer && !installer.layout) findings.warn(['installer'], unknownRelease(installer));
  if (open('scripts', scriptNames)?.length === 0) findings.warn(['scripts'], `${settings.scripts} holds no .sql file`);
  if (settings.installer && settings.image) findings.error(['image'], 'give image or installer, not both');
  for (const key of ['installerSha256', 'baseImage'] as const) {
    if (settings[key] && !settings.installer) findings.error([key], `${key} needs installer`);
  }
}

export function passwordFault(password: string): string | false {
  if (/\p{Cc}/u.test(password)) return 'the password must be one line, without control characters';
  if (password !== password.trim()) return 'the password must not start or end with a blank, which Db2 would drop';
  return Buffer.byteLength(password) > 100 && 'the password must not be longer than 100 bytes';
}

export const db2Section: Section<Db2Settings | undefined> = { ...unchecked, check };

/** Where clients reach Db2 on this host. */
export function clientAddress({ bindAddress }: Db2Settings, host: Host): string {
  return bindAddress === undefined || bindAddress === '0.0.0.0' ? host.address : bindAddress;
}
