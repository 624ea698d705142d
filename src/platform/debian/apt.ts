// The shell that every use of apt starts with.
import { sh, type Script } from '../../ssh/script.js';
import { useProxy } from '../proxy.js';

/** unattended-upgrades can hold the locks for many minutes after a first boot. */
export const LOCK_SECONDS = 1200;
const WAITING = 'Waiting for the lock, which another package manager holds';
const LOCKED = 'Could not get lock|locked by another process';

const serverUrls = sh`{
  echo "\${https_proxy:-}"; grep -sho '[a-z]*://[^][[:space:]]*' /etc/apt/sources.list /etc/apt/sources.list.d/*
}`;

// Where no_proxy exempts the proxy's own machine, apt still sends CONNECT to a mirror on it. DIRECT lacks that fault.
const reachProxysMachine = sh`
  machine=\${https_proxy:-}; machine=\${machine#*://}; machine=\${machine##*@}; machine=\${machine%%[:/]*}
  IFS=, read -ra exempt <<<"\${no_proxy:-}"
  for ending in "\${exempt[@]}"; do
    [[ $ending && $machine == *"$ending" ]] || continue
    export APT_CONFIG=$scratch/direct.conf
    printf 'Acquire::https::Proxy::%s "DIRECT";\n' "$machine" >"$APT_CONFIG"
  done`;

export const KEEP_CONFIGS = ['--force-confdef', '--force-confold'];

/**
 * Sets up an apt that asks nothing and lets needrestart restart nothing, and defines `patiently COMMAND`. That waits
 * for the locks, as apt's own DPkg::Lock::Timeout does not for `update`, apt-mark or dpkg.
 */
export const aptShell: Script = sh`
  export DEBIAN_FRONTEND=noninteractive APT_LISTCHANGES_FRONTEND=none APT_LISTBUGS_FRONTEND=none UCF_FORCE_CONFFOLD=1
  export NEEDRESTART_SUSPEND=1 NEEDRESTART_MODE=l
  ${useProxy(serverUrls)}
  scratch=$(mktemp -d /run/provision-apt.XXXXXX) || exit
  trap 'rm -rf "$scratch"' EXIT
  ${reachProxysMachine}
  patiently() {
    local code
    while :; do
      code=0
      (set -o pipefail; "$@" </dev/null 2>&1 | tee "$scratch/said") || code=$?
      [ "$code" != 0 ] && ((SECONDS < ${LOCK_SECONDS})) && grep -qE ${LOCKED} "$scratch/said" || return "$code"
      echo ${WAITING}
      sleep 2
    done
  }`;

/** Without Pattern-Only, apt takes a name that it does not know for a regular expression. */
export const APT_GET: Script = sh`apt-get -q -y ${[
  'APT::Cmd::Pattern-Only=true',
  'APT::Get::AutomaticRemove=false',
  'Dpkg::Use-Pty=false',
  ...KEEP_CONFIGS.map((flag) => `Dpkg::Options::=${flag}`),
].flatMap((option) => ['-o', option])}`;

/** Fails if any source does, as apt otherwise only warns of one that does not answer. */
export const updateLists: Script = sh`patiently apt-get -q -o APT::Update::Error-Mode=any update`;

/** What a command said once it had the locks. */
export function afterWaiting(output: string): string {
  return output.split(`${WAITING}\n`).at(-1) ?? '';
}

export function isLockedOut(output: string): boolean {
  return new RegExp(LOCKED).test(afterWaiting(output));
}

/** The packages of a simulation's lines of one kind. */
export function simulated(output: string, kind: 'Conf' | 'Remv'): string[] {
  return [...output.matchAll(new RegExp(`^${kind} (\\S+)`, 'gm'))].map(([, name = '']) => name);
}
