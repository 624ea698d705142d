import { isDeepStrictEqual } from 'node:util';
import { StepError } from '../../engine/errors.js';
import { skip, task } from '../../engine/task.js';
import { membership, type CgroupDriver } from '../../facts/kubeadm.js';
import { installedPackages } from '../../facts/packages.js';
import { liveDocker } from '../../facts/runtime.js';
import { cgroupVersion } from '../../facts/system.js';
import { isMapping, merge, type Mapping } from '../../inventory/data.js';
import { isNode } from '../../inventory/model.js';
import { editFile } from '../../resources/file.js';
import { service } from '../../resources/service.js';
import { isKeptAsFound } from '../kubernetes/adoption.js';
import { nodeCgroupDriver } from './cgroup-driver.js';
import { runtimeSettings } from './settings.js';

const DAEMON_JSON = '/etc/docker/daemon.json';
const DRIVER_OPTION = 'native.cgroupdriver=';

export const docker = task('docker', 'Run Docker with the right cgroup driver', async (context) => {
  const { host, read } = context;
  const [live, cgroups, { joined }, installed, kept, driver] = await Promise.all([
    read(liveDocker),
    read(cgroupVersion),
    read(membership),
    read(installedPackages),
    isKeptAsFound(context),
    isNode(host) ? nodeCgroupDriver(context) : undefined,
  ]);
  if (kept && !host.roles.includes('db2')) {
    return skip(
      installed.has('docker-ce') ? 'an adopted node keeps its Docker settings' : 'this adopted node has no Docker',
    );
  }
  const overlay = context.inventory.get(runtimeSettings).docker;
  const disagrees = live && driver && live.cgroupDriver !== driver;
  return [
    editFile({ path: DAEMON_JSON, edit: (current) => daemonJson(current, { driver, cgroups, overlay }) }),
    service({
      name: 'docker',
      state: 'running',
      enabled: true,
      watch: [DAEMON_JSON],
      outdated: disagrees ? `it runs with the ${live.cgroupDriver} cgroup driver, not ${driver}` : undefined,
      disruptive: joined || (live?.runningContainers ?? 0) > 0,
    }),
  ];
});

export interface DaemonWish {
  /** Undefined where no kubelet has to agree with it. */
  readonly driver: CgroupDriver | undefined;
  readonly cgroups: 1 | 2;
  readonly overlay: Mapping;
}

/** daemon.json with our keys set and all others kept. A file that says the same already stays as it is written. */
export function daemonJson(
  current: Buffer | undefined,
  { driver, cgroups, overlay }: DaemonWish,
): Buffer | string | undefined {
  const before = parseDaemonJson(current);
  const after = { ...(merge(before, overlay) as Mapping) };
  const options = Array.isArray(after['exec-opts']) ? after['exec-opts'].map(String) : [];
  const written = options.findLast((option) => option.startsWith(DRIVER_OPTION))?.slice(DRIVER_OPTION.length);
  if (driver && driver !== (written ?? (cgroups === 2 ? 'systemd' : 'cgroupfs'))) {
    after['exec-opts'] = [...options.filter((option) => !option.startsWith(DRIVER_OPTION)), DRIVER_OPTION + driver];
  }
  return isDeepStrictEqual(before, after) ? current : `${JSON.stringify(after, null, 2)}\n`;
}

function parseDaemonJson(bytes: Buffer | undefined): Mapping {
  const hint = 'Mend the file, as Docker cannot read it either. It was left as it is.';
  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder().decode(bytes).trim() || '{}');
  } catch (error) {
    throw new StepError(`${DAEMON_JSON} is not valid JSON: ${(error as Error).message}`, { hint });
  }
  if (!isMapping(value)) throw new StepError(`${DAEMON_JSON} does not hold a JSON object`, { hint });
  return value;
}
