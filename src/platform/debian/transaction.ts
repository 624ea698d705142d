import type { HostWriter } from '../../engine/context.js';
import { sh, type Script, type ScriptPart } from '../../ssh/script.js';
import { APT_GET, aptShell, KEEP_CONFIGS } from './apt.js';
import { PASSING_FAULT } from './failures.js';
import { explained, tryJob } from './job.js';

export interface Transaction {
  /** The arguments of apt-get. */
  readonly words: ScriptPart;
  /** Runs first, and may leave files in `$scratch`. */
  readonly prepare?: Script;
  /** These are free to move meanwhile, and are held afterwards even if apt fails. */
  readonly held?: readonly string[];
  /** The packages may not start these units, unless they run already. */
  readonly unstarted?: readonly string[];
  /** The only packages that apt may remove, where it is not asked to remove any. */
  readonly mayRemove?: readonly string[];
  /** Those of the named packages that are only dependencies, which apt would take for the owner's choice. */
  readonly pulledIn?: readonly string[];
  readonly hint?: string;
  /** What else went wrong, and may explain a failure. */
  readonly notes?: readonly string[];
}

const RETRY = { on: new RegExp(`(?<=Failed to fetch .*)(${PASSING_FAULT.source})`), seconds: 120 };

export function holdInstalled(names: readonly string[]): Script {
  return sh`
    mapfile -t present < <(dpkg-query -W -f '\${db:Status-Status} \${Package}\n' ${names} 2>/dev/null |
      sed -E '/^(not-installed|config-files) /d; s/.* //')
    [ "\${#present[@]}" = 0 ] || patiently apt-mark hold "\${present[@]}"`;
}

/**
 * Debian's packages start their services, and Docker would take its default networks before it has its settings. A
 * condition in /run holds only while this shell lives, whereas a policy-rc.d could be left behind, or be the owner's.
 */
function keepFromStarting(units: readonly string[]): Script {
  return sh`
    for unit in ${units}; do
      ! systemctl is-active --quiet "$unit" || continue
      mkdir -p "/run/systemd/system/$unit.d"
      printf '[Unit]\nConditionPathExists=!/proc/%s\n' $$ >"/run/systemd/system/$unit.d/provision-install.conf"
    done
    systemctl daemon-reload`;
}

const allowStarting = sh`rm -f /run/systemd/system/*.d/provision-install.conf; systemctl daemon-reload`;

/** apt's --no-remove knows no exceptions, so it is lifted only if a simulation shows that nothing else would go. */
function limitRemovals(words: ScriptPart, allowed: readonly string[]): Script {
  if (allowed.length === 0) return sh`limit=--no-remove`;
  return sh`
    limit=--no-remove
    going=$(${APT_GET} -s ${words} | sed -nE 's/^Remv ([^ ]+).*/\1/p' || true)
    grep -qvxF ${allowed.flatMap((name) => ['-e', name])} <<<"$going" || limit=--remove`;
}

/** One run of apt-get. It first finishes what an interrupted dpkg has left, as apt refuses to start before that. */
export async function transaction(host: HostWriter, spec: Transaction): Promise<void> {
  const { words, prepare = [], held = [], unstarted = [], mayRemove = [], pulledIn = [], hint, notes } = spec;
  const script = sh`# apt-get
    ${aptShell}
    finish() {
      code=$?
      ${held.length > 0 ? holdInstalled(held) : []}
      ${unstarted.length > 0 ? allowStarting : []}
      rm -rf "$scratch"
      exit "$code"
    }
    trap finish EXIT
    ${prepare}
    ${unstarted.length > 0 ? keepFromStarting(unstarted) : []}
    # What lacks a dependency stays unconfigured here, until --fix-broken has brought that.
    patiently dpkg ${KEEP_CONFIGS} --configure -a || true
    ${held.length > 0 ? unhold(held) : []}
    ${limitRemovals(words, mayRemove)}
    ${pulledIn.length > 0 ? noteAutomatic(pulledIn) : []}
    patiently ${APT_GET} "$limit" ${words}
    ${pulledIn.length > 0 ? markAutomatic : []}`;
  const failed = await tryJob(host, 'apt', script, { retry: RETRY, hint });
  if (failed) throw explained(failed, notes);
}

/** Fills apt's cache with what a transaction would download. */
export async function download(host: HostWriter, { words, prepare = sh``, hint, notes }: Transaction): Promise<void> {
  const script = sh`# apt-get --download-only
    ${aptShell}
    ${prepare}
    patiently ${APT_GET} --download-only --allow-change-held-packages ${words}`;
  const failed = await tryJob(host, 'apt', script, { retry: RETRY, hint });
  if (failed) throw explained(failed, notes);
}

function noteAutomatic(names: readonly string[]): Script {
  return sh`apt-mark showmanual >"$scratch/manual"
    printf '%s\n' ${names} | { grep -vxFf "$scratch/manual" || true; } >"$scratch/automatic"`;
}

const markAutomatic = sh`xargs -r apt-mark auto <"$scratch/automatic"`;

function unhold(names: readonly string[]): Script {
  return sh`
    mapfile -t ours < <(apt-mark showhold | grep -xF ${names.flatMap((name) => ['-e', name])})
    [ "\${#ours[@]}" = 0 ] || patiently apt-mark unhold "\${ours[@]}"`;
}
