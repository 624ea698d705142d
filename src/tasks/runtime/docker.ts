import { keepsExistingSettings } from '../../cluster/adoption.js';
import { networkFiles } from '../../cluster/closed-network.js';
import { nodeCgroupDriver } from '../../cluster/kernel.js';
import { runtimeSettings } from '../../cluster/settings/hosts.js';
import { guarded } from '../../engine/guards.js';
import { skip, task, type Resource } from '../../engine/task.js';
import { fileState } from '../../facts/files.js';
import { membership, type CgroupDriver } from '../../facts/kubeadm.js';
import { liveDocker } from '../../facts/runtime.js';
import { cgroupVersion } from '../../facts/system.js';
import { credentialsIn } from '../../inventory/credentials.js';
import { merge, type Mapping } from '../../inventory/data.js';
import { isNode } from '../../inventory/model.js';
import { hostPlatform, installedPackages } from '../../platform/index.js';
import { quietly } from '../../resources/compose.js';
import { settingsDiff } from '../../resources/diff.js';
import { file } from '../../resources/file.js';
import { keepingRunningRules } from '../../resources/firewall-reload.js';
import { service } from '../../resources/service.js';
import { readWatched, withStartRecorded } from '../../resources/service-watch.js';
import { editJson, jsonText, parseObject } from '../../resources/shared-file.js';
import { sh } from '../../ssh/script.js';
import { clearRanges } from './docker-ranges.js';
import { OWN_KEYS, ownKeys, ownKeysText, parseOwnKeys, withoutDropped, type OwnKey } from './own-keys.js';
import { accepts, keepingWhatWorks, startOrPutBack, type Runtime } from './trial.js';

const DAEMON_JSON = '/etc/docker/daemon.json';
const DRIVER_OPTION = 'native.cgroupdriver=';

const DOCKER: Runtime = {
  name: 'docker',
  package: 'docker-ce',
  path: DAEMON_JSON,
  validate: sh`dockerd --validate --config-file "$config"`,
  // Docker has --validate from version 23 on.
  cannotJudge: /unknown flag/,
  // Docker starts with a log driver that it lacks, and then no container does.
  works: sh`drivers=$(timeout 60 docker info --format '{{.LoggingDriver}} none {{range .Plugins.Log}}{{.}} {{end}}') &&
    { [[ " \${drivers#* } " == *" \${drivers%% *} "* ]] || docker plugin inspect -- "\${drivers%% *}" >/dev/null; }`,
  aroundStart: keepingRunningRules,
};

export const docker = task('docker', 'Run Docker with the right cgroup driver', async (context) => {
  const { host, read } = context;
  const [live, cgroups, { joined }, platform, installed, kept, driver, daemonJson, note] = await Promise.all([
    read(liveDocker),
    read(cgroupVersion),
    read(membership),
    hostPlatform(context),
    installedPackages(context),
    keepsExistingSettings(context),
    isNode(host) ? nodeCgroupDriver(context) : undefined,
    read(fileState(DAEMON_JSON)),
    read(fileState(OWN_KEYS)),
  ]);
  if (kept && !host.roles.includes('db2')) {
    return skip(
      installed.has('docker-ce') ? 'an adopted node keeps its Docker settings' : 'this adopted node has no Docker',
    );
  }
  const overlay = context.inventory.get(runtimeSettings).docker;
  // dockerd's errors quote the settings that it refuses, so their credentials are masked.
  credentialsIn('docker', overlay).forEach(context.conceal);
  const disagrees = live && driver && live.cgroupDriver !== driver;
  const watch = [DAEMON_JSON, ...networkFiles(platform, 'docker')];
  const current = parseObject(DAEMON_JSON, daemonJson?.content);
  const noted = parseOwnKeys(note?.content.toString());
  const asked = (found: Mapping): Mapping =>
    daemonSettings(withoutDropped(found, overlay, noted ?? []), { driver, cgroups, overlay });
  const ranges = await clearRanges(context, current, asked(current));
  const wanted = (found: Mapping): Mapping => ({ ...asked(found), ...ranges });
  // The file can hold the logins of proxies and log servers, hence 0600.
  const settings = editJson({ path: DAEMON_JSON, mode: '0600', maskedDiff }, wanted);
  const guards = [accepts(DOCKER, jsonText(wanted(current)))];
  const hasNote = noted !== undefined || Object.keys(overlay).length > 0;
  const inherited = hasNote && !noted && (await readWatched(context, 'docker.service', watch)).atStart !== undefined;
  const { during, after } = ownKeys(current, overlay, noted ?? [], inherited);
  const outdated = disagrees ? `it runs with the ${live.cgroupDriver} cgroup driver, not ${driver}` : undefined;
  const disruptive = joined || (live?.runningContainers ?? 0) > 0;
  const startWith = startOrPutBack(DOCKER);
  return [
    hasNote && guarded(guards, noteOf(during)),
    guarded(guards, withStartRecorded('docker.service', watch, keepingWhatWorks(DOCKER, settings))),
    guarded(
      guards,
      service({ name: 'docker', state: 'running', enabled: true, watch, outdated, disruptive, startWith }),
    ),
    hasNote && noteOf(after),
  ];
});

function noteOf(keys: readonly OwnKey[]): Resource {
  const note = file({ path: OWN_KEYS, content: ownKeysText(keys), secret: true });
  return quietly(`note which keys of ${DAEMON_JSON} come from the inventory`, note);
}

function maskedDiff(...sides: [Buffer | undefined, Buffer]): Promise<string | undefined> {
  const [before, after] = sides.map((bytes) => bytes && parseObject(DAEMON_JSON, bytes));
  return settingsDiff(DAEMON_JSON, 'runtime', before, after, jsonText);
}

interface DaemonSpec {
  /** Undefined where no kubelet has to agree with it. */
  readonly driver: CgroupDriver | undefined;
  readonly cgroups: 1 | 2;
  readonly overlay: Mapping;
}

/** daemon.json with our keys set and all others kept. */
export function daemonSettings(current: Mapping, { driver, cgroups, overlay }: DaemonSpec): Mapping {
  const settings = merge(current, overlay) as Mapping;
  const options = Array.isArray(settings['exec-opts']) ? settings['exec-opts'].map(String) : [];
  const written = options.findLast((option) => option.startsWith(DRIVER_OPTION))?.slice(DRIVER_OPTION.length);
  if (!driver || driver === (written ?? (cgroups === 2 ? 'systemd' : 'cgroupfs'))) return settings;
  const others = options.filter((option) => !option.startsWith(DRIVER_OPTION));
  return { ...settings, 'exec-opts': [...others, DRIVER_OPTION + driver] };
}
