import { parse } from 'smol-toml';
import type { CheckContext } from '../engine/context.js';
import { namedFact, unreadable, type Fact } from '../engine/fact.js';
import { requireDocker } from '../facts/docker-containers.js';
import { fromJson, parsed } from '../facts/documents.js';
import { fileText } from '../facts/files.js';
import { STOPPED } from '../facts/units.js';
import { sh } from '../ssh/script.js';
import { runtimeSettings } from './settings/hosts.js';

const DAEMON_JSON = '/etc/docker/daemon.json';
const CONTAINERD_CONFIG = '/etc/containerd/config.toml';

interface ImageStore {
  /** A new Docker 29 leaves its images to containerd, whatever `data-root` says. */
  readonly keeper: 'docker' | 'containerd';
  readonly dataRoot: string;
}

/** Undefined while Docker is stopped. */
const imageStore: Fact<ImageStore | undefined> = namedFact(
  "Docker's image store",
  sh`${requireDocker}; docker info --format '{{println .DockerRootDir}}{{.DriverStatus}}'`,
  (output) => {
    if (output.code === STOPPED) return undefined;
    const [dataRoot = '', driver = ''] = output.stdout.split('\n');
    if (!dataRoot.startsWith('/')) throw unreadable("Docker's image store", output);
    return { keeper: driver.includes('io.containerd.snapshotter') ? 'containerd' : 'docker', dataRoot };
  },
  { codes: [0, STOPPED], slow: true, buffered: true },
);

const firstPath = (...values: unknown[]): string | undefined =>
  values.find((value): value is string => typeof value === 'string' && value.startsWith('/'));

/** The folder that a new image will go to. Until Docker runs, it may be either of two. */
export async function imageFolders({ read, inventory }: CheckContext): Promise<string[]> {
  const [store, json, toml = ''] = await Promise.all([
    read(imageStore),
    read(fileText(DAEMON_JSON)),
    read(fileText(CONTAINERD_CONFIG)),
  ]);
  const { docker, containerd } = inventory.get(runtimeSettings);
  const daemon = fromJson(DAEMON_JSON, json?.trim() || '{}') as { 'data-root'?: unknown } | null;
  const { root } = parsed(CONTAINERD_CONFIG, 'TOML', () => parse(toml));
  const folders = {
    docker: firstPath(docker['data-root'], store?.dataRoot, daemon?.['data-root']) ?? '/var/lib/docker',
    containerd: firstPath(containerd.root, root) ?? '/var/lib/containerd',
  };
  return store ? [folders[store.keeper]] : Object.values(folders);
}
