import { accessSync, constants, copyFileSync, existsSync, lstatSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { withoutUndefined } from '../../inventory/data.js';
import { inputError } from '../../inventory/errors.js';
import type { SshSettings } from '../../inventory/model.js';
import { Secret } from '../../inventory/secret.js';
import { describeFileError, resolvePath } from '../../inventory/text-file.js';
import { nonEmptyText } from '../../inventory/values.js';
import { styled } from '../../report/lines.js';
import { checkSshSettings } from '../../ssh/connector.js';
import { whyTrivial } from '../../tasks/db2/password.js';
import { passwordFault } from '../../tasks/db2/settings.js';
import { DEFAULT_FILE, EXIT, type ExitCode, type Invocation } from '../invocation.js';
import { vaultPasswordFrom } from '../project.js';
import { passwordReader } from '../prompts.js';
import { composeInventory } from '../wizard/compose.js';
import { Dialog } from '../wizard/dialog.js';
import type { InitFlags } from '../wizard/flags.js';
import { findHosts, nameHosts } from '../wizard/hosts.js';
import { chooseLogin, showHosts, testLogins } from '../wizard/logins.js';
import { bareHost } from '../wizard/probe.js';
import { DB2_PASSWORD, type References } from '../wizard/references.js';

interface Destination {
  readonly file: string;
  readonly replace: boolean;
}

/** Settles where the inventory goes before any other question, so that no answer is given in vain. */
async function chooseDestination(dialog: Dialog, file: string, force: boolean): Promise<Destination> {
  try {
    accessSync(`${dirname(file)}/`, constants.W_OK);
  } catch (error) {
    throw inputError({ file: dirname(file) }, existsSync(dirname(file)) ? describeFileError(error) : 'no such folder');
  }
  if (!lstatSync(file, { throwIfNoEntry: false })) return { file, replace: false };
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) throw inputError({ file }, 'this is not a file');
  if (force || (await dialog.confirm(`${file} exists. Replace it?`, false))) return { file, replace: true };
  if (!dialog.interactive) throw inputError({ file }, 'the file exists; name another, or pass --force to replace it');
  return chooseDestination(dialog, await dialog.text('Another name:', nonEmptyText), false);
}

/** Writes the file, and returns the name of a replaced one's copy. It is synchronous, so Ctrl-C cannot interrupt it. */
function save({ file, replace }: Destination, text: string): string | undefined {
  let backup: string | undefined;
  if (replace && existsSync(file)) {
    backup = `${file}.bak`;
    for (let number = 2; existsSync(backup); number++) backup = `${file}.${number}.bak`;
    copyFileSync(file, backup, constants.COPYFILE_EXCL);
  }
  writeFileSync(file, text, { flag: replace ? 'w' : 'wx' });
  return backup;
}

async function askDb2Password(dialog: Dialog): Promise<string> {
  for (;;) {
    const password = await dialog.hidden('A password for Db2:');
    const trivial = whyTrivial(password, 'sample');
    const fault = passwordFault(password) || (trivial && `the password is too easy to guess, as ${trivial}`);
    if (!fault && password === (await dialog.hidden('The same again:'))) return password;
    dialog.say(styled('red', fault || 'the two differ'));
  }
}

/** Offers `plan`, and then `up`, on the new inventory. */
async function offerFirstRun(
  dialog: Dialog,
  { terminal }: Invocation,
  file: string,
  { values }: References,
): Promise<ExitCode> {
  if (!dialog.interactive || !(await dialog.confirm('Show the plan now? It changes nothing.', true))) return EXIT.done;
  // The inventory refers to these variables, and this process is about to read it.
  for (const [name, value] of values) if (value !== undefined) process.env[name] = value;
  if (values.has(DB2_PASSWORD)) process.env[DB2_PASSWORD] ||= await askDb2Password(dialog);
  for (const name of values.keys()) process.env[name] ??= await dialog.hidden(`The value of ${name}:`);

  const next = { args: [file], flags: {}, terminal };
  const { plan, up } = await import('./playbooks.js');
  const planned = await plan({ name: 'plan', ...next });
  if (planned !== EXIT.done || !(await dialog.confirm('Run "provision up" now?', false))) return planned;
  return up({ name: 'up', ...next });
}

type Flags = Invocation<InitFlags>['flags'];

async function sshFromFlags(flags: Flags, password: (what: string) => Promise<string>): Promise<Partial<SshSettings>> {
  const ssh = withoutUndefined({
    user: flags.user,
    key: flags.privateKey && resolvePath('.', flags.privateKey),
    jump: flags.jump,
    knownHosts: flags.knownHosts && resolvePath('.', flags.knownHosts),
    password: flags.askPass ? new Secret(await password('SSH password')) : undefined,
    sudoPassword: flags.askBecomePass ? new Secret(await password('sudo password')) : undefined,
  });
  const hosts = [bareHost('any', { host: 'any', ...ssh })];
  if (!flags.offline) await checkSshSettings({ hosts, locate: () => ({ file: 'the flags' }) });
  return ssh;
}

export async function init(invocation: Invocation<InitFlags>): Promise<ExitCode> {
  const { args, flags, terminal } = invocation;
  const dialog = new Dialog(terminal, terminal.interactive && !flags.defaults);
  const password = passwordReader(terminal);
  const destination = await chooseDestination(dialog, args[0] || DEFAULT_FILE, flags.force ?? false);

  const found = await findHosts(dialog, flags, vaultPasswordFrom(flags, password));
  await chooseLogin(dialog, found.hosts, await sshFromFlags(flags, password));
  const hosts = flags.offline ? found.hosts : await testLogins(dialog, found.hosts, terminal.signal);
  nameHosts(dialog, hosts);
  if (!flags.offline) showHosts(dialog, hosts);

  const { file } = destination;
  const { text, references } = await composeInventory(dialog, flags, { ...found, hosts }, file);
  terminal.signal.throwIfAborted();
  const backup = save(destination, text);

  const variables = [...references.values.keys()].join(', ');
  terminal.out.line([styled('green', `Wrote ${file}`), backup ? `; the earlier one is in ${backup}` : '']);
  if (variables) terminal.out.line(`It holds no secret. Commands read these from the environment: ${variables}`);
  terminal.out.line(`Next: provision plan ${file}, then provision up ${file}`);
  return offerFirstRun(dialog, invocation, file, references);
}
