// An API server looks at its key file once a minute, and tells in its metrics what it has loaded.
import { setTimeout as sleep } from 'node:timers/promises';
import { KEY_FILE, KEY_FLAG } from '../../cluster/encryption/keys.js';
import { containerFunctions } from '../../cluster/pod-programs.js';
import type { ApplyContext } from '../../engine/context.js';
import { namedFact, type Fact } from '../../engine/fact.js';
import { kubectl } from '../../facts/kubectl.js';
import type { Host } from '../../inventory/model.js';
import { sh } from '../../ssh/script.js';

const METRIC = 'apiserver_encryption_config_controller';
const RELOAD_SECONDS = 300;
/** The metrics are some megabytes long. */
const PAUSE_MS = 3000;

/** `unused`: the process that runs was started without the flag. */
export type Loading = 'loaded' | 'pending' | 'unused';

/** From 1.34 on an API server names the digest of its file. Before that, it only tells when it last loaded one. */
export function parseLoading(output: string): Loading {
  const find = (pattern: string): string | undefined => new RegExp(pattern, 'm').exec(output)?.[1];
  // One that does not run will start with the file as it is.
  if (output === 'stopped\n') return 'loaded';
  if (output === 'unused\n') return 'unused';
  const [digest, loaded] = [find('^digest ([0-9a-f]{64})'), find(`^${METRIC}_last_config_info\\{.*\\bhash="([^"]+)"`)];
  if (digest && loaded) return loaded.endsWith(digest) ? 'loaded' : 'pending';
  const reloaded = find(`^${METRIC}_automatic_reload_last_timestamp_seconds\\{.*status="success".*\\} (\\S+)`);
  const latest = Math.max(Number(reloaded ?? 0), Number(find('^started (\\S+)')));
  return latest > Number(find('^written (\\S+)')) ? 'loaded' : 'pending';
}

export const keyLoading: Fact<Loading> = namedFact(
  'whether the API server has loaded its keys',
  sh`${containerFunctions('kube-apiserver')}
    running=$(process) || exit 1
    [ -n "$running" ] || { echo stopped; exit; }
    grep -qszxF -e ${`--${KEY_FLAG.name}=${KEY_FILE}`} "/proc/\${running#* }/cmdline"
    case $? in 0) ;; 1) echo unused; exit ;; *) exit 0 ;; esac
    started=$(ctr -n k8s.io containers info "\${running% *}" | sed -n 's/^ *"CreatedAt": "\([^"]*\)".*/\1/p')
    echo "started $(date -d "\${started:-@0}" +%s.%N)"
    find -L ${KEY_FILE} -printf 'written %C@\n' || exit 1
    echo "digest $(sha256sum <${KEY_FILE})"
    timeout 30 ${kubectl} get --raw /metrics 2>/dev/null | grep ${`^${METRIC}_`}
    exit 0`,
  ({ stdout }) => parseLoading(stdout),
  { slow: true },
);

/** An API server without the flag stores plain text, which is good enough only where that is the goal. */
export function awaitLoaded(
  context: ApplyContext,
  hosts: readonly Host[],
  what: string,
  enough: readonly Loading[],
): Promise<void> {
  let waiting = hosts;
  const probe = async (): Promise<true | string> => {
    const states = await Promise.all(waiting.map((host) => context.on(host).read(keyLoading)));
    waiting = waiting.filter((_, at) => !enough.includes(states[at] ?? 'pending'));
    return waiting.length === 0 || `${waiting.map(({ name }) => name).join(', ')} has yet to load ${KEY_FILE}`;
  };
  return context.waitFor(`every API server to ${what}, which takes up to a minute`, RELOAD_SECONDS, probe, () =>
    sleep(PAUSE_MS),
  );
}
