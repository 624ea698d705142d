// Helm's part of a bundle: the program, the charts, and the images that they name once they are rendered.
import { mkdtemp, writeFile } from 'node:fs/promises';
import { machine } from 'node:os';
import { join } from 'node:path';
import { extract } from 'tar';
import type { Architecture, BundledChart, BundledFile, Holdings } from '../../bundle/contents.js';
import { publicUrl } from '../../bundle/names.js';
import { parseManifests } from '../../cluster/objects/parse.js';
import { imagesOf, podsIn } from '../../cluster/objects/pods.js';
import type { Source } from '../../cluster/objects/sources.js';
import { lastLines, StepError } from '../../engine/errors.js';
import { mapLeaves } from '../../inventory/data.js';
import { Secret } from '../../inventory/secret.js';
import { runProgram, type ProgramResult } from '../../programs.js';
import { archiveFor } from '../../tasks/addons/helm/program.js';
import { labelOf } from '../../tasks/addons/helm/settings.js';
import { chartArchive, loadReleases, type Wanted } from '../../tasks/addons/helm/wanted.js';
import { fetchChart } from './charts.js';
import type { Making } from './sources.js';

const RENDER_SECONDS = 120;
/** Stands for each secret value, so that making a bundle needs none of them. */
const NO_SECRET = 'a-secret-that-was-left-out-00000';

type Helm = (...words: string[]) => Promise<ProgramResult>;

/** It gets none of this machine's settings, and so cannot reach any cluster. */
function helmAt(program: string, home: string): Helm {
  const homes = { HELM_CONFIG_HOME: home, HELM_CACHE_HOME: home, HELM_DATA_HOME: home };
  const env = { PATH: process.env['PATH'], HOME: process.env['HOME'], KUBECONFIG: join(home, 'none'), ...homes };
  return (...words) => runProgram([program, ...words], RENDER_SECONDS, { env, stdio: ['ignore', 'pipe', 'pipe'] });
}

/** The Helm that the control planes get if it runs here, and otherwise this machine's own. */
async function localHelm({ inventory, downloads, folder }: Making): Promise<Helm> {
  const home = await mkdtemp(join(folder.scratch, 'helm-'));
  const unpack = async (from: Source): Promise<void> => {
    const file = typeof from === 'string' ? from : downloads.pathOf(await downloads.fetch(from));
    await extract({ file, cwd: home, strip: 1, filter: (path) => path.endsWith('/helm') });
  };
  const from = process.platform === 'linux' ? archiveFor(inventory, machine()) : undefined;
  if (from) await unpack(from).catch(() => undefined);
  for (const helm of [helmAt(join(home, 'helm'), home), helmAt('helm', home)]) {
    if ((await helm('version')).code === 0) return helm;
  }
  const hint = "Install Helm on this machine. On Linux, the control planes' own is used if it runs here.";
  throw new StepError('finding the images of the charts needs Helm, and there is none that runs', { hint });
}

async function renderedImages(
  making: Making,
  helm: Helm,
  release: Wanted,
  chart: string,
  version: string,
): Promise<string[]> {
  const values = join(making.folder.scratch, 'values.json');
  const withoutSecrets = mapLeaves(release.merged, (leaf) => (leaf instanceof Secret ? NO_SECRET : leaf));
  await writeFile(values, JSON.stringify(withoutSecrets), { mode: 0o600 });
  const options = ['--namespace', release.namespace, '--values', values, '--kube-version', version, '--skip-tests'];
  const { code, stdout, stderr } = await helm('template', release.name, chart, ...options);
  const lack = (why: string): void =>
    making.warn(`the bundle may lack images of the release ${labelOf(release)}; name them in bundle.images. ${why}`);
  if (code !== 0) {
    lack(
      `Helm cannot render it without the cluster and the secrets: ${lastLines(stderr.replace(/\s*Use --debug.*/s, ''), 3)}`,
    );
    return [];
  }
  const names = imagesOf(podsIn(parseManifests(stdout, `the release ${labelOf(release)}`, { lenient: true })));
  if (names.some((name) => name.includes(NO_SECRET))) lack("A secret value is a part of an image's name.");
  return names.filter((name) => !name.includes(NO_SECRET));
}

export async function collectReleases(
  making: Making,
  architectures: readonly Architecture[],
  kubernetesVersion: string,
): Promise<Pick<Holdings, 'files' | 'charts' | 'releases'>> {
  const { inventory, downloads, folder, tell } = making;
  const wanted = await loadReleases({ inventory });
  const [files, charts, releases]: [BundledFile[], BundledChart[], Holdings['releases']] = [[], [], []];
  if (wanted.length === 0) return { files, charts, releases };

  tell('Fetching Helm and the charts');
  for (const from of architectures.map((architecture) => archiveFor(inventory, architecture))) {
    if (typeof from === 'object') files.push({ url: publicUrl(from.url), ...(await downloads.fetch(from)) });
  }
  const helm = await localHelm(making);
  for (const release of wanted) {
    const chart = release.files ? undefined : await fetchChart(making, release);
    if (chart) charts.push(chart);
    const path = join(folder.scratch, 'chart.tgz');
    await writeFile(path, await (chart ? downloads.bytes(chart) : chartArchive(release)));
    releases.push({
      name: labelOf(release),
      images: await renderedImages(making, helm, release, path, kubernetesVersion),
    });
  }
  return { files, charts, releases };
}
