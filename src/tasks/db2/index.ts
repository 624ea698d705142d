import { bundleOf } from '../../bundle/settings.js';
import { ARCHIVE_TOOLS } from '../../cluster/backup/make-archive.js';
import { imageInDocker } from '../../cluster/bundled/docker.js';
import { isDrained } from '../../cluster/drained.js';
import { images, type Artifact, type Feature, type NextStep } from '../../cluster/feature.js';
import { HOST_GUARDS } from '../../cluster/guards.js';
import type { FleetReader } from '../../engine/context.js';
import { Refusal } from '../../engine/errors.js';
import { skip, type Task } from '../../engine/task.js';
import { InputError } from '../../inventory/errors.js';
import { hostsWithRole, type Inventory } from '../../inventory/model.js';
import { problemAt } from '../../inventory/validate.js';
import { db2ToRestore } from './backup/archive.js';
import { fetchDb2Backup } from './backup/fetch.js';
import { logsArchived } from './backup/logging.js';
import { restoreDb2 } from './backup/restore.js';
import { backupTimer } from './backup/timer.js';
import { tarAndGzip } from './backup/tools.js';
import { clientFilter, clientStatus, filterIsInForce, oldPortReleased } from './clients.js';
import { bootAndShutdown } from './container.js';
import { db2Examinations, db2ReportFiles } from './diagnosis.js';
import { db2Status, db2Tests } from './health.js';
import { hpuFile, valueFault } from './hpu.js';
import { builtImage } from './image.js';
import { imageNoted, wantedImage } from './installation.js';
import { inspectInstaller } from './installer.js';
import { db2IsBack, startDb2, stopDb2 } from './maintenance.js';
import { passwordLasts } from './password.js';
import { refuseProblems } from './preflight.js';
import { instanceRuns, ready } from './ready.js';
import { loadScripts, scriptsRun } from './scripts.js';
import { clientAddress, db2Section, DEFAULT_IMAGE, INSTANCE, passwordFault } from './settings.js';
import { db2Container } from './upgrade.js';

const NO_SECTION = skip('the inventory has no db2 section');

const db2: Task = {
  id: 'db2',
  title: 'Run Db2 in Docker',
  prepare: (fleet) => fleet.once(checkInputs),
  async resources(context) {
    const settings = context.inventory.get(db2Section);
    if (!settings) return NO_SECTION;
    // A restore is about to replace the database, which may be in no state to answer.
    const restores = context.parameter(db2ToRestore) !== undefined;
    const reading = Promise.all([wantedImage(context, settings), context.once(loadScripts)]);
    const [drained] = await Promise.all([isDrained(context), reading.catch(() => undefined)]);
    if (drained && restores) throw new Refusal('the host is drained', { hint: 'Run `provision uncordon` first.' });
    if (drained) return skip('the host is drained');
    const [wanted, scripts] = await reading;
    const { image, recipe, now } = wanted;
    await refuseProblems(context, { settings, image, release: recipe?.installer.layout.release, now });
    const bundle = await bundleOf(context);
    return [
      clientFilter(settings),
      recipe ? builtImage(recipe) : bundle && image !== now?.Config.Image && imageInDocker(bundle, image),
      bootAndShutdown(settings),
      db2Container(settings, wanted),
      restores ? instanceRuns(settings) : ready(settings),
      imageNoted(settings, wanted),
      passwordLasts,
      settings.backup && tarAndGzip,
      // Before the scripts, while a new database is still unused.
      !restores && settings.backup && logsArchived(settings),
      backupTimer(settings, context.host),
      !restores && scripts.length > 0 && scriptsRun(settings, scripts),
      settings.hpu && hpuFile(settings.hpu),
      oldPortReleased(settings),
    ];
  },
};

const verifyDb2: Task = {
  id: 'verify-db2',
  title: 'Log in to Db2',
  guards: [],
  prepare: (fleet) => fleet.once(checkInputs),
  resources({ inventory, host }) {
    const settings = inventory.get(db2Section);
    return settings ? [...db2Tests(settings, host), filterIsInForce(settings)] : NO_SECTION;
  },
};

/** Checks what loading the inventory does not read: secrets given by reference, and the text of the scripts. */
async function checkInputs(fleet: FleetReader): Promise<void> {
  const { inventory } = fleet;
  const password = inventory.get(db2Section)?.password;
  const problems = inventory.secrets
    .filter(({ path }) => path[0] === 'db2')
    .flatMap((secret) => {
      const fault = (secret === password ? passwordFault : valueFault)(secret.reveal());
      return fault ? problemAt(inventory, secret.path, fault) : [];
    });
  if (problems.length > 0) throw new InputError(problems);
  await fleet.once(loadScripts);
}

function artifacts(inventory: Inventory): Artifact[] {
  const settings = inventory.get(db2Section);
  if (!settings || hostsWithRole(inventory, 'db2').length === 0) return [];
  if (!settings.installer) return images(settings.image ?? DEFAULT_IMAGE);
  const { layout } = inspectInstaller(settings.installer);
  if (!layout) return [];
  const { baseImage, packages } = layout;
  const note = "for Db2's image, from the repositories of its base";
  return [
    ...images(settings.baseImage ?? baseImage),
    ...packages.map((name): Artifact => ({ kind: 'package', name, note, imageOs: layout.os })),
  ];
}

function hostPackages(inventory: Inventory): Artifact[] {
  if (!inventory.get(db2Section) || hostsWithRole(inventory, 'db2').length === 0) return [];
  return [
    {
      kind: 'package',
      name: 'nftables',
      note: "for the filter of Db2's port",
      wanted: { name: 'nftables', optional: true },
    },
    ...ARCHIVE_TOOLS.map((name): Artifact => ({ kind: 'package', name, note: "for Db2's backups" })),
  ];
}

function nextSteps(inventory: Inventory): NextStep[] {
  const settings = inventory.get(db2Section);
  if (!settings) return [];
  return hostsWithRole(inventory, 'db2').map((host) => ({
    label: 'Db2',
    text: `jdbc:db2://${clientAddress(settings, host)}:${settings.port}/${settings.database} (user ${INSTANCE})`,
  }));
}

export const db2Feature: Feature = {
  sections: [db2Section],
  guards: HOST_GUARDS,
  tasks: [db2, verifyDb2, fetchDb2Backup, restoreDb2, stopDb2, startDb2, db2IsBack],
  status: async (fleet) => (await Promise.all([db2Status(fleet), clientStatus(fleet)])).flat(),
  examinations: db2Examinations,
  reportFiles: db2ReportFiles,
  artifacts: (inventory) => [...artifacts(inventory), ...hostPackages(inventory)],
  nextSteps,
};
