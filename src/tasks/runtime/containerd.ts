import { parse, stringify, TomlError } from 'smol-toml';
import { keepsExistingSettings } from '../../cluster/adoption.js';
import { networkFiles, REGISTRY_HOSTS } from '../../cluster/closed-network.js';
import type { NodeContext, NodeImage } from '../../cluster/feature.js';
import { nodeCgroupDriver } from '../../cluster/kernel.js';
import { runtimeSettings } from '../../cluster/settings/hosts.js';
import { clusterSpec } from '../../cluster/spec.js';
import { pauseTag } from '../../cluster/versions.js';
import { guarded } from '../../engine/guards.js';
import { skip, task } from '../../engine/task.js';
import { parsed } from '../../facts/documents.js';
import { fileText } from '../../facts/files.js';
import { membership, type CgroupDriver } from '../../facts/kubeadm.js';
import { CONTAINERD_SOCKET, liveCri, type LiveCri } from '../../facts/runtime.js';
import { osRelease } from '../../facts/system.js';
import { credentialsIn } from '../../inventory/credentials.js';
import { merge, nest, valueAt, type Mapping } from '../../inventory/data.js';
import { isNode, type Inventory } from '../../inventory/model.js';
import { hostPlatform, installedPackages, releaseOf } from '../../platform/index.js';
import { withChangeOptions } from '../../resources/compose.js';
import { settingsDiff } from '../../resources/diff.js';
import { file, MANAGED_NOTE } from '../../resources/file.js';
import { service } from '../../resources/service.js';
import { withStartRecorded } from '../../resources/service-watch.js';
import { sh } from '../../ssh/script.js';
import { accepts, keepingWhatWorks, startOrPutBack, type Runtime } from './trial.js';

const CONTAINERD_CONFIG = '/etc/containerd/config.toml';

const CONTAINERD: Runtime = {
  name: 'containerd',
  package: 'containerd.io',
  path: CONTAINERD_CONFIG,
  validate: sh`containerd --config "$config" config dump`,
  // A file that is imported by a relative path is not found from the copy that is judged.
  cannotJudge: /no such file/,
  // containerd runs on when its CRI plugin fails to load.
  works: sh`grep -qE '^io.containerd.grpc.v1 +cri .* ok *$' <<<"$(timeout 60 ctr plugins ls)"`,
};

const CRI_V1 = 'io.containerd.grpc.v1.cri';
const RUNC = ['containerd', 'runtimes', 'runc'];

/** Where each config version keeps its settings. containerd 1.x reads version 2, and 2.x reads both. */
const LAYOUTS = {
  2: { runtime: CRI_V1, images: CRI_V1, pause: ['sandbox_image'] },
  3: {
    runtime: 'io.containerd.cri.v1.runtime',
    images: 'io.containerd.cri.v1.images',
    pause: ['pinned_images', 'sandbox'],
  },
} as const;

interface ContainerdSpec {
  readonly major: number;
  readonly cgroupDriver: CgroupDriver;
  readonly pauseImage: string;
  readonly overlay: Mapping;
}

function tomlText(config: unknown): string {
  return `${stringify(config).trimEnd()}\n`;
}

/** The whole config.toml. It does not build on `containerd config default`, which changes between releases. */
export function containerdConfig({ major, cgroupDriver, pauseImage, overlay }: ContainerdSpec): string {
  // An overlay written for 1.x keeps working on 2.x, which migrates a version 2 file as it starts.
  const oldOverlay =
    overlay['version'] === undefined ? valueAt(overlay, ['plugins', CRI_V1]) : overlay['version'] === 2;
  const version = major < 2 || oldOverlay ? 2 : 3;
  const { runtime, images, pause } = LAYOUTS[version];
  const config = [
    { version },
    nest(['plugins', images, ...pause], pauseImage),
    // One path only: containerd 2.1 and 2.2 silently ignore a list.
    nest(['plugins', images, 'registry', 'config_path'], REGISTRY_HOSTS),
    runcSettings(runtime, cgroupDriver),
    overlay,
  ].reduce(merge);
  return `# ${MANAGED_NOTE}\n${tomlText(config)}`;
}

function runcSettings(table: string, cgroupDriver: CgroupDriver): unknown {
  const runc = { runtime_type: 'io.containerd.runc.v2', options: { SystemdCgroup: cgroupDriver === 'systemd' } };
  return nest(['plugins', table, ...RUNC], runc);
}

/** An adopted node's own config. It is rewritten only if its cgroup driver is not the kubelet's. */
export function withCgroupDriver(text: string, cgroupDriver: CgroupDriver): string {
  const config = parsed(CONTAINERD_CONFIG, 'TOML', () => parse(text));
  const { runtime } = LAYOUTS[Number(config['version']) >= 3 ? 3 : 2];
  const systemd = valueAt(config, ['plugins', runtime, ...RUNC, 'options', 'SystemdCgroup']) === true;
  if (systemd === (cgroupDriver === 'systemd')) return text;
  return tomlText([{ version: 2 }, config, runcSettings(runtime, cgroupDriver)].reduce(merge));
}

/** Nothing is shown of a file that cannot be parsed, as its credentials cannot be found. */
async function maskedDiff(...sides: [Buffer | undefined, Buffer]): Promise<string | undefined> {
  try {
    const [before, after] = sides.map((bytes) => bytes && parse(bytes.toString()));
    return await settingsDiff(CONTAINERD_CONFIG, 'runtime', before, after, tomlText);
  } catch (error) {
    if (error instanceof TomlError) return undefined;
    throw error;
  }
}

function pauseImageIn(text: string): string | undefined {
  return /^\s*sandbox(?:_image)? = "(.+)"/m.exec(text)?.[1];
}

/** The pause image that `runtime.containerd` names in place of kubeadm's. */
export function chosenPauseImage(inventory: Inventory): string | undefined {
  const overlay = inventory.get(runtimeSettings).containerd;
  return Object.values(LAYOUTS)
    .map(({ images, pause }) => valueAt(overlay, ['plugins', images, ...pause]))
    .find((value) => typeof value === 'string');
}

/** A member keeps its pause image through upgrades, so that may be older than kubeadm's. */
export async function pauseImagesOn({ inventory, read }: NodeContext): Promise<NodeImage[]> {
  const chosen = chosenPauseImage(inventory);
  if (chosen) return [{ name: chosen }];
  const [{ joined }, current = ''] = await Promise.all([read(membership), read(fileText(CONTAINERD_CONFIG))]);
  const name = joined ? pauseImageIn(current) : undefined;
  return name ? [{ name, optional: true }] : [];
}

export const containerd = task('containerd', 'Run containerd with CRI and the right cgroup driver', async (context) => {
  if (!isNode(context.host)) return skip('Docker starts it, and only nodes need its CRI');
  const { read } = context;
  const settings = context.inventory.get(runtimeSettings);
  credentialsIn('containerd', settings.containerd).forEach(context.conceal);
  const [os, platform, installed, { joined }, current = '', live, cgroupDriver, spec, kept] = await Promise.all([
    read(osRelease),
    hostPlatform(context),
    installedPackages(context),
    read(membership),
    read(fileText(CONTAINERD_CONFIG)),
    read(liveCri),
    nodeCgroupDriver(context),
    clusterSpec(context),
    keepsExistingSettings(context),
  ]);
  // In a plan, `packages` has not yet installed the version that is pinned.
  const moves =
    settings.containerdVersion !== undefined &&
    (await context.earlierChanges()).some(({ packages }) => packages?.includes('containerd.io'));
  const version = moves ? undefined : installed.get('containerd.io');
  const major = parseInt(version ?? settings.containerdVersion ?? '') || (releaseOf(os)?.containerdMajor ?? 2);

  // A node that has joined keeps its pause image through upgrades: a new tag is not worth a restart of the runtime.
  const pause = `${spec.imageRepository}/pause:`;
  const inUse = joined ? pauseImageIn(current) : undefined;
  const pauseImage = inUse?.startsWith(pause) ? inUse : pause + pauseTag(spec.version);

  const theirs = kept && !current.includes(MANAGED_NOTE);
  const content = theirs
    ? withCgroupDriver(current, cgroupDriver)
    : containerdConfig({ major, cgroupDriver, pauseImage, overlay: settings.containerd });
  // The file can hold registry logins, hence 0600. An adopted node's own file keeps its mode until it is rewritten.
  const written = file({ path: CONTAINERD_CONFIG, content, mode: '0600', maskedDiff });
  const config = guarded([accepts(CONTAINERD, content)], keepingWhatWorks(CONTAINERD, written));
  const watch = [...(theirs ? [] : [CONTAINERD_CONFIG]), ...networkFiles(platform, 'containerd')];
  const untouched = theirs && (content === current || live?.cgroupDriver === cgroupDriver);

  const outdated = restartReason(live, cgroupDriver);
  const startWith = startOrPutBack(CONTAINERD);
  return [
    !untouched &&
      withChangeOptions({ deferred: !version && !theirs }, withStartRecorded('containerd.service', watch, config)),
    !kept && file({ path: '/etc/crictl.yaml', content: `runtime-endpoint: unix://${CONTAINERD_SOCKET}\n` }),
    service({ name: 'containerd', state: 'running', enabled: true, watch, outdated, disruptive: joined, startWith }),
  ];
});

function restartReason(live: LiveCri | undefined, wanted: CgroupDriver): string | undefined {
  if (live?.enabled === false) return 'it runs without its CRI plugin';
  if (!live?.cgroupDriver || live.cgroupDriver === wanted) return undefined;
  return `it runs with the ${live.cgroupDriver} cgroup driver, not ${wanted}`;
}
