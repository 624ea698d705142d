import { sh, type Script } from '../../ssh/script.js';

/** The exit code of a script that has stopped for lack of room. It is ENOSPC's number. */
export const NO_ROOM = 28;
const SPARE_BYTES = 2 ** 28;

/**
 * Defines `room FOLDER`, the bytes that may be written there, and `no_room FOLDER`, which ends the script. A twentieth
 * of the disk, or 256 MB, stays free. Nor may the kubelet's disk fall below 15% or 10%, where it evicts pods.
 */
export const roomFunctions: Script = sh`
  room() {
    local figures unit free size floor line
    figures=$(stat -f -c '%S %a %b' -- "$1") || return
    read -r unit free size <<<"$figures"
    # Some network file systems give no figures.
    ((size > 0)) || { echo $((1 << 50)); return; }
    free=$((free * unit)) size=$((size * unit))
    floor=$((size / 20 < ${SPARE_BYTES} ? size / 20 : ${SPARE_BYTES}))
    if grep -qxF "$(stat -L -c %d -- "$1")" <<<"$(stat -L -c %d /var/lib/kubelet /var/lib/containerd 2>/dev/null)"; then
      for line in $((size / 10)) $((size * 15 / 100)); do ((free <= line)) || floor=$line; done
    fi
    echo $((free > floor ? free - floor : 0))
  }
  no_room() {
    echo "there is no room for a snapshot in $1, which can spare $(($(room "$1") >> 20)) MB" >&2
    exit ${NO_ROOM}
  }`;
