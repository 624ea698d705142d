import { sh, type Script } from '../ssh/script.js';

const UNIT_PREFIX = 'provision-job-';
const LOCK = '/run/provision/lock';
const WORK_FOLDER = '/run/provision/jobs';

export function jobLog(name: string): string {
  return `/var/log/provision/${name}.log`;
}

/** Prints the names of the jobs that are still running, as after an interrupted run. */
export const runningJobs = sh`
  for marker in ${WORK_FOLDER}/*.sh; do
    [ -e "$marker" ] || continue
    name=$(basename "$marker" .sh)
    systemctl is-active --quiet ${UNIT_PREFIX}"$name"
    case $? in 0) echo "$name" ;; 3 | 4) rm -f "$marker" ;; *) exit 1 ;; esac
  done`;

/**
 * For a script that a timer starts on a host. The command fails if a run holds the host's lock. Otherwise the script
 * counts as a job from then on, so that any run waits for its end.
 */
export function holdOffRuns(name: string): Script {
  return sh`(umask 077; mkdir -p ${WORK_FOLDER}) && {
    flock -n 8 &&
      systemd-run --quiet --unit=${UNIT_PREFIX + name} /usr/bin/env tail --pid=$$ -f /dev/null &&
      : >${WORK_FOLDER}/${name}.sh
  } 8>>${LOCK}`;
}

/**
 * A command that starts `script` as a transient unit, follows its log and exits as it did. The script travels on
 * stdin into a root-only file, so it is in no process list. The unit itself always succeeds, because systemd 219
 * keeps failed units under their name.
 */
export function jobCommand(name: string, script: Script, seconds: number): { script: Script; stdin: string } {
  const unit = UNIT_PREFIX + name;
  const file = `${WORK_FOLDER}/${name}.sh`;
  const exitFile = `${WORK_FOLDER}/${name}.exit`;
  const log = jobLog(name);
  const wrapper = sh`timeout ${seconds} bash -euo pipefail ${file} >>${log} 2>&1; echo $? >${exitFile}; rm -f ${file}`;
  return {
    stdin: script.source,
    script: sh`
      set -e
      install -d -m 700 ${WORK_FOLDER} /var/log/provision
      (umask 077; cat >${file}; rm -f ${exitFile}; : >${log})
      systemctl reset-failed ${unit} 2>/dev/null || true
      systemd-run --quiet --unit=${unit} /usr/bin/env PATH="$PATH" LC_ALL=C HOME=/root bash -c ${wrapper.source}
      pid=$(systemctl show -p MainPID ${unit}); pid=\${pid#MainPID=}
      if [ "$pid" = 0 ]; then cat ${log}; else tail -n +1 -s 0.05 --pid="$pid" -f ${log}; fi
      [ -s ${exitFile} ] || { echo 'the job was killed, or the disk is full' >&2; exit 1; }
      exit "$(cat ${exitFile})"`,
  };
}
