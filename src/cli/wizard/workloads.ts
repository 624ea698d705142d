import { existsSync } from 'node:fs';
import * as z from 'zod';
import { contains, spanOf } from '../../inventory/addresses.js';
import { valueAt } from '../../inventory/data.js';
import { InputError } from '../../inventory/errors.js';
import { resolvePath } from '../../inventory/text-file.js';
import { addressRange, checkedText, choice } from '../../inventory/values.js';
import { warningLine } from '../../report/problems.js';
import { ANYWHERE, client, DEFAULT_CLIENTS } from '../../tasks/db2/clients-settings.js';
import { fromFlag, type Dialog } from './dialog.js';
import type { AddonChoices, Db2Choices, DraftHost, Found } from './draft.js';
import { ADDONS, SECURITY, type InitFlags } from './flags.js';
import { chooseForTeam, TEAM_DESCRIPTIONS } from './team.js';

const DESCRIPTIONS: Record<(typeof ADDONS)[number], string> = {
  dashboard: 'Kubernetes Dashboard: a web UI, archived and no longer fixed',
  headlamp: 'Headlamp: a web UI, and the maintained choice',
  metallb: 'MetalLB: addresses for LoadBalancer Services',
  dse: 'DataStax Enterprise: Cassandra, under a commercial licence',
  storage: "Storage: volumes in a folder of the pod's node",
  metrics: 'metrics-server: `kubectl top` and autoscaling',
  ingress: 'Traefik: Ingress and the Gateway API',
};

const installerFile = checkedText(
  (path) => !(path && existsSync(resolvePath('.', path))) && `there is no file "${path}"`,
).transform((path) => resolvePath('.', path));

/** Only a flag or a typed yes accepts a licence. */
async function accepts(dialog: Dialog, licence: string, flag: string, given: boolean | undefined): Promise<boolean> {
  if (given) return true;
  if (!dialog.interactive) throw new InputError(`${licence} must be accepted: pass ${flag}`);
  const accepted = await dialog.confirm(`Do you accept ${licence}?`, false);
  if (!accepted) dialog.say('It is left out.');
  return accepted;
}

async function metallbAddresses(dialog: Dialog, flags: InitFlags, hosts: readonly DraftHost[]): Promise<string[]> {
  if (flags.metallbAddresses) return fromFlag('--metallb-addresses', z.array(addressRange), flags.metallbAddresses);
  if (!dialog.interactive)
    throw new InputError('MetalLB needs addresses that nothing else uses: pass --metallb-addresses');
  const free = addressRange.refine(
    (range) => !spanOf(range) || !hosts.some(({ address }) => address && contains(range, address)),
    "a host's own address is in this range",
  );
  return [await dialog.text('Unused addresses on the node network for MetalLB, as first-last:', free)];
}

async function keepsOwnNetwork(dialog: Dialog): Promise<boolean> {
  if (await dialog.confirm('The imported inventory has another pod network. Use Flannel in its place?', false))
    return false;
  dialog.say(warningLine("Flannel is off. Put your pod network's manifest in addons.manifests, or no pod will start."));
  return true;
}

export async function chooseAddons(
  dialog: Dialog,
  flags: InitFlags,
  { hosts, ownNetwork, settings }: Found,
): Promise<AddonChoices> {
  const flannel = ownNetwork && (await keepsOwnNetwork(dialog)) ? false : undefined;
  const choices = Object.entries({ ...DESCRIPTIONS, ...TEAM_DESCRIPTIONS }).map(([value, name]) => ({ name, value }));
  const security = fromFlag('--security', z.array(choice([...SECURITY, 'none'])), flags.security ?? []);
  const chosen: readonly string[] = flags.addons
    ? fromFlag('--addons', z.array(choice([...ADDONS, 'none'])), flags.addons)
    : await dialog.pickMany(
        'Add-ons:',
        choices,
        valueAt(settings, ['addons', 'dashboard']) === false ? [] : ['dashboard'],
      );
  return {
    flannel,
    dashboard: chosen.includes('dashboard'),
    headlamp: chosen.includes('headlamp'),
    metallbAddresses:
      chosen.includes('metallb') || flags.metallbAddresses ? await metallbAddresses(dialog, flags, hosts) : undefined,
    dse:
      chosen.includes('dse') &&
      (await accepts(dialog, 'the licence for DataStax Enterprise', '--accept-dse-license', flags.acceptDseLicense)),
    team: await chooseForTeam(dialog, [...chosen, ...security], settings),
  };
}

/** Gives undefined if the licence is declined. */
export async function chooseDb2(dialog: Dialog, flags: InitFlags): Promise<Db2Choices | undefined> {
  if (!(await accepts(dialog, "IBM's licence for Db2", '--accept-db2-license', flags.acceptDb2License)))
    return undefined;
  return { ...(await db2Source(dialog, flags)), allowFrom: await db2Clients(dialog, flags) };
}

/** Undefined leaves the default, which asks nothing of a host without firewalld. */
async function db2Clients(dialog: Dialog, flags: InitFlags): Promise<readonly string[] | undefined> {
  if (flags.db2AllowFrom) return fromFlag('--db2-allow-from', z.array(client), flags.db2AllowFrom);
  const list = z
    .string()
    .transform((text): unknown[] => text.split(/[\s,]+/).filter(Boolean))
    .pipe(z.array(client).min(1, 'name at least one, such as 198.51.100.0/24'));
  const ask = (): Promise<string[]> => dialog.text('Their addresses or networks, with commas between them:', list);
  return dialog.menu<readonly string[] | undefined>("Who are Db2's clients?", {
    "These hosts, the pods and the Db2 host's own subnet": () => undefined,
    'Those, and others that I name': async () => [...DEFAULT_CLIENTS, ...(await ask())],
    'Only those that I name': ask,
    'Anyone who can reach the host': () => [ANYWHERE],
  });
}

async function db2Source(dialog: Dialog, flags: InitFlags): Promise<Db2Choices> {
  if (flags.db2Installer) return { installer: fromFlag('--db2-installer', installerFile, flags.db2Installer) };
  return dialog.menu<Db2Choices>('Where does Db2 come from?', {
    "IBM's Community image": () => ({}),
    "IBM's installer tarball, such as Express-C's, which I have": async () => ({
      installer: await dialog.text('The tarball:', installerFile),
    }),
  });
}
